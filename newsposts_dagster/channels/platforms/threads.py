"""A Threads profile. Each post is first made as a container, which is not public and can be published once."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import Any
from urllib.parse import quote

import regex
from pydantic import Field

from newsposts_dagster.channels.base import Delivery, Session
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.toolkit.images import approved_image
from newsposts_dagster.channels.toolkit.meta_containers import ContainerChannel
from newsposts_dagster.channels.toolkit.meta_graph import (
    NOT_PERMITTED,
    error_code,
    error_subcode,
    is_unknown,
    require_allowance,
)
from newsposts_dagster.channels.toolkit.responses import counts, describe, dig, unreadable
from newsposts_dagster.channels.toolkit.timeline_search import Candidate, Rows, plain, search_timeline
from newsposts_dagster.channels.toolkit.uploads import UploadLog
from newsposts_dagster.clients.http.wire import Response
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.post_parts import PostImage
from newsposts_dagster.core.clock import now, parse_time
from newsposts_dagster.core.settings import ServiceUrl, WebUrl
from newsposts_dagster.core.text import utf16_length
from newsposts_dagster.rules.links import find_links, links_to
from newsposts_dagster.rules.links_and_mentions import blank

MOST_LINKS = 5  # distinct ones, the card's included
WIDEST = 10  # of an image, as its longer side over its shorter
TOO_EARLY = 4279009  # the subcode for a container that is not ready to publish, whatever its status says
READY_AFTER = timedelta(seconds=30)
FIELDS = "id,text,timestamp,permalink,link_attachment_url"
WITHOUT_SCOPE = {
    "threads_content_publish": "it cannot post",
    "threads_manage_replies": "it cannot post a reply",
    "threads_read_replies": "a reply whose outcome is unknown will need a person",
    "threads_manage_insights": "no engagement is collected",
    "threads_delete": "a retracted post has to be deleted in the app",
}

_EMOJI = regex.compile(r"[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}\u20e3]")
_MENTION = re.compile(r"(?<!\w)@[A-Za-z0-9_](?:[A-Za-z0-9_.]*[A-Za-z0-9_])?(?:@[\w.-]*\w)?")


class Threads(ContainerChannel):
    client_id: str | None = Field(
        None, coerce_numbers_to_str=True, description="The Threads app's id, not the Meta app's, for `connect`."
    )
    # Threads refuses localhost. No one can own a name under `.invalid`, so the code reaches nobody.
    redirect_url: WebUrl = Field("https://newsposts.invalid/callback", description="As registered with your app.")
    api_url: ServiceUrl = Field("https://graph.threads.net/v1.0", description="The API's address and version.")
    sign_in_url: ServiceUrl = Field("https://threads.net", description="Where `connect` sends the browser.")

    platform = "Threads"
    consent_path = "oauth/authorize"
    scope_separator = ","
    grant_prefix = "th"
    state_field = "status"
    error_field = "error_message"
    limit = 500
    utm_source = "threads"
    card_holds_link = True
    fetches_images = True
    after_lost_reply = "it is searched for, and the same container is published again if it is still unpublished"
    repeat_rule = "Meta's rules count repetitive posts as spam"
    cannot_attach = None
    cannot_reply = None
    cannot_correct = "Threads' API cannot change a post"
    cannot_retract = None
    cannot_read = None

    @classmethod
    def length(cls, text: str) -> int:
        return sum(
            len(each.encode(errors="replace")) if _EMOJI.search(each) else utf16_length(each)
            for each in regex.findall(r"\X", text)
        )

    @classmethod
    def faults(cls, text: str) -> list[str]:
        links = len(_links_in(text))
        return [f"has {links} links, and the limit is {MOST_LINKS}"] if links > MOST_LINKS else []

    @classmethod
    def cured(cls, text: str) -> str:
        """It leaves room for the story's own link."""
        kept = _links_in(text)[: MOST_LINKS - 1]
        for start, end in reversed(find_links(text)):
            text = text if text[start:end] in kept else f"{text[:start]}…{text[end:]}"
        return text

    @classmethod
    def notified(cls, text: str) -> list[str]:
        return _MENTION.findall(blank(text, find_links(text)))

    def image_faults(self, images: Sequence[PostImage]) -> list[str]:
        return [
            f"image {number} is {image.width} by {image.height}, and Threads takes none narrower than 1:{WIDEST}"
            for number, image in enumerate(images, 1)
            if max(image.width, image.height) > WIDEST * min(image.width, image.height)
        ]

    @property
    def destination(self) -> str:
        return f"threads {self._host.lower()}"

    @property
    def has_global_account_ids(self) -> bool:
        return self._host.lower() in ("https://graph.threads.net", "https://graph.threads.com")

    @property
    def scopes(self) -> list[str]:
        return ["threads_basic", *WITHOUT_SCOPE]

    @property
    def sign_in_advice(self) -> str:
        return (
            "`client_id` and `client_secret` are the Threads app's, not those of the Meta app that holds it. "
            "Until the app is reviewed, the account must be one of its Threads testers."
        )

    @property
    def _code_url(self) -> str:
        return f"{self._host}/oauth/access_token"

    def identify(self, session: Session) -> str:
        response = self._call(session, "GET", "me", params={"fields": "id,username"})
        account = str(self._accepted(session, response)["id"])
        require_allowance(response)
        self._keep_token_alive(session)
        return account

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        progress, images = UploadLog(post), post.draft.images
        # A container is marked as published on its way to a look-up. Only an editor's resend brings it back here.
        if progress.get("published") or not (progress.get("container") or progress.get("children")):
            if len(images) > 1:
                items = (self._image(session, image) | {"is_carousel_item": "true"} for image in images)
                children = [self._create(session, item) for item in items]
                raise progress.begin("Threads is fetching the images", children=children)
            content = self._image(session, images[0]) if images else _text_alone(post.draft)
            raise progress.begin("Threads is preparing it", container=self._create(session, _words(post) | content))
        if not progress.get("container"):
            for child in progress.get("children"):
                self._is_publishable(session, post, progress, child)
            content = {"media_type": "CAROUSEL", "children": ",".join(progress.get("children"))}
            raise progress.begin("Threads is preparing it", container=self._create(session, _words(post) | content))
        if self._is_publishable(session, post, progress, progress.get("container")):
            quota = ("replies", "reply_quota_usage", "reply_config") if post.reply_to else ("posts",)
            self._require_quota(session, "me/threads_publishing_limit", *quota)
        return progress.handle

    def send(self, session: Session, post: Delivery) -> Outcome:
        return self._publish(session, post, "me/threads_publish")

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        response = self._call(session, "GET", path := quote(post_id, safe=""), params={"fields": FIELDS})
        if is_unknown(response):
            listed = self._listed(session, post, post_id)
            return None if listed is None else LivePost(_has_text(listed, post.draft))
        found, names = self._accepted(session, response), ("views", "likes", "replies", "reposts", "quotes")
        figures = self._insights(session, path, ",".join(names))
        return LivePost(_has_text(found, post.draft), counts(**{name: figures.get(name) for name in names}))

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        response = self._call(session, "DELETE", quote(post_id, safe=""))
        if is_unknown(response) or error_code(response) in NOT_PERMITTED:
            if self._listed(session, post, post_id) is not None:
                reason = "Threads deletes only for a token with threads_delete, and 100 posts a day"
                raise Blocked.for_good(f"{reason}; delete it in the app ({describe(response)})")
        elif not self._accepted(session, response).get("success"):
            raise unreadable(response)

    def warnings(self, session: Session) -> list[str]:
        granted = self._token_facts(session).get("scopes", WITHOUT_SCOPE)
        found = [f"the token lacks {scope}, so {loss}" for scope, loss in WITHOUT_SCOPE.items() if scope not in granted]
        if isinstance(self.hashtags, list) and len(self.hashtags) > 1:
            found.append("Threads makes a topic of a post's first hashtag, and shows the others as plain text")
        return [*super().warnings(session), *found]

    def _image(self, session: Session, image: PostImage) -> dict[str, str]:
        assert session.sign_media
        link = session.sign_media(approved_image(session, image).digest)
        return {"media_type": "IMAGE", "image_url": link} | ({"alt_text": image.alt} if image.alt else {})

    def _create(self, session: Session, form: dict[str, str]) -> str:
        """A container is not public, so a spare is harmless."""
        response = self._call(session, "POST", "me/threads", data=form)
        if "reply_to_id" in form and error_code(response) in NOT_PERMITTED:  # which need not stop other posts
            reason = f"a reply needs a token with threads_manage_replies ({describe(response)})"
            raise Blocked.for_good(f"{reason}; {self._remedy(session)}")
        return str(self._accepted(session, response)["id"])

    def _not_created(self, session: Session, response: Response) -> NotWritten | Unknown:
        if error_subcode(response) == TOO_EARLY and not response.is_server_error:
            return NotWritten("Threads is not ready to publish it yet", "retry", now() + READY_AFTER)
        return super()._not_created(session, response)

    def _search(self, session: Session, post: Delivery) -> LookUp:
        return search_timeline(post, self._published(session, post), partial(_compare, post))

    def _published(self, session: Session, post: Delivery) -> Iterator[Rows]:
        path, fields = ("me/replies", f"{FIELDS},replied_to") if post.reply_to else ("me/threads", FIELDS)
        return self._listing_since(session, post, path, fields)


def _links_in(text: str) -> list[str]:
    return list(dict.fromkeys(text[start:end] for start, end in find_links(text)))


def _card_link(draft: Draft) -> str:
    return draft.link if draft.rules.include_link and not draft.images else ""


def _words(post: Delivery) -> dict[str, str]:
    return {"text": post.draft.text} | ({"reply_to_id": post.reply_to.parent} if post.reply_to else {})


def _text_alone(draft: Draft) -> dict[str, str]:
    link = _card_link(draft)
    if link and len({link, *_links_in(draft.text)}) > MOST_LINKS:
        raise Blocked.for_good(f"with its card it has more than Threads' {MOST_LINKS} links; take one out")
    return {"media_type": "TEXT"} | ({"link_attachment": link} if link else {})


def _has_text(found: dict[str, Any], draft: Draft) -> bool:
    """The hashtag that becomes the post's topic may lose its sign."""
    return plain((found.get("text") or "").replace("#", "")) == plain(draft.text.replace("#", ""))


def _compare(post: Delivery, found: dict[str, Any], draft: Draft) -> Candidate:
    posted = Posted(found["id"], found.get("permalink"), parse_time(found.get("timestamp")))
    if not _has_text(found, draft) or (post.reply_to and dig(found, "replied_to", "id") != post.reply_to.parent):
        return Candidate(posted, False)
    link = _card_link(draft)
    if not link or links_to(f"{draft.text} {found.get('link_attachment_url') or ''}", link):
        return Candidate(posted, True)
    return Candidate(posted, False, f"post {posted.id} has the same words, but not the same link")
