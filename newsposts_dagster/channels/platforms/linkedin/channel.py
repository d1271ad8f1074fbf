"""LinkedIn's Posts API, for an organisation or a member."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from newsposts_dagster.channels.base import Delivery, ReplyTo, Session
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.platforms.linkedin import comments, markup
from newsposts_dagster.channels.platforms.linkedin.account import LinkedInAccount
from newsposts_dagster.channels.toolkit.images import (
    NO_PREVIEW_IMAGE,
    UploadState,
    may_lose_preview_image,
    noting_preview_image,
    stored_image,
    upload_ids,
    upload_images,
)
from newsposts_dagster.channels.toolkit.responses import (
    counts,
    describe,
    dig,
    epoch_time,
    fields_of,
    unreadable,
)
from newsposts_dagster.channels.toolkit.timeline_search import (
    Candidate,
    Paging,
    Rows,
    earliest,
    paged,
    search_comments,
    search_timeline,
)
from newsposts_dagster.clients.http.wire import Response, WireError
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.images import Image
from newsposts_dagster.core.clock import now, parse_time
from newsposts_dagster.core.text import explain, utf16_length

log = logging.getLogger(__name__)

VERSION_WARNING_AGE = timedelta(days=305)  # a version is retired after about a year
IMAGE_WAITS = (0, 0.5, 1, 2, 4)  # seconds

_DUPLICATE_OF = re.compile(r"duplicate of (urn:li:\w+:\d+)")
_ABOUT_IMAGE = re.compile(r"image|thumbnail|media", re.IGNORECASE)


class LinkedIn(LinkedInAccount):
    limit = 3000
    utm_source = "linkedin"
    shows_card = True
    card_holds_link = True
    largest_image = 5_000_000
    reply_limit = 1250
    longest_alt = 4086
    after_lost_reply = (
        "the author's posts, or the post's comments, are searched; one that is not found goes to a person"
    )
    repeat_rule = "LinkedIn refuses a text that the author has posted lately, even if that post was deleted"
    cannot_attach = None
    cannot_reply = None
    cannot_warn = "LinkedIn has no content warnings"
    cannot_correct = None
    cannot_retract = None

    @classmethod
    def length(cls, text: str) -> int:
        return utf16_length(markup.escape(text))

    @classmethod
    def mention_text(cls, name: str, account: str) -> str:
        return name

    @property
    def cannot_read(self) -> str | None:  # type: ignore[override]
        if self._is_member and "r_member_social" not in self.extra_scopes:
            return "a member's posts cannot be read without r_member_social"
        return None

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        super().prepare(session, post)
        if post.draft.images:
            return upload_images(
                session,
                post,
                lambda image, _: (self._upload(session, image), "processing"),
                partial(self._upload_state, session),
            )
        digest = post.draft.card and post.draft.card.image
        if digest and post.handle.get("image") == digest:
            return post.handle
        if digest:
            try:
                return {"image": digest, "thumbnail": self._upload_thumbnail(session, stored_image(session, digest))}
            except (Blocked, WireError) as error:
                if not may_lose_preview_image(post.draft):
                    raise
                log.warning('The link preview on "%s" goes without its image: %s', session.name, explain(error))
        return {}

    def send(self, session: Session, post: Delivery) -> Outcome:
        if post.reply_to:
            return self._send_comment(session, post.draft, post.reply_to)
        tokens = self._stored(session)
        response = self._request(session, tokens, "POST", "rest/posts", json=self._body(post))
        if response.is_success and (urn := response.headers.get("x-restli-id")):
            return noting_preview_image(
                _posted({"id": urn.replace("%3A", ":")}), post.draft, "thumbnail" in post.handle
            )
        match response.status_code:
            case 401:
                return self._after_401(session, tokens, response)
            case status if status == 403 or (status == 400 and "permissions must be used" in response.text):
                needs = f"w_{self._scope}" + ("" if self._is_member else ", from a Community Management app")
                return NotWritten(
                    f"the token may not post as {self.author}; it needs {needs} ({describe(response)})", "hold"
                )
            case 400 | 422 if "duplicate" in response.text.lower():
                return self._original(session, post, response) or Unknown(describe(response))
            case 400 | 422 if (
                may_lose_preview_image(post.draft)
                and post.handle.get("thumbnail")
                and _ABOUT_IMAGE.search(response.text)
            ):
                return self.send(session, replace(post, handle={}))
            case 400 | 422:
                return NotWritten(describe(response), "fail")
        return self._refusal(session, response) or Unknown(describe(response))

    def _send_comment(self, session: Session, draft: Draft, reply_to: ReplyTo) -> Outcome:
        tokens = self._stored(session)
        comment = {"actor": self.author, "object": reply_to.root, "message": comments.message(draft)}
        response = self._request(session, tokens, "POST", comments.path(reply_to), json=comment)
        if response.is_success and (comment_id := fields_of(response).get("id") or response.headers.get("x-restli-id")):
            return comments.posted(reply_to, {"id": comment_id})
        match response.status_code:
            case 401:
                return self._after_401(session, tokens, response)
            case 403:  # not a hold: the channel can still post
                advice = f"if the app has w_{self._scope}_feed, add it to `extra_scopes`, and {self._remedy(session)}"
                return NotWritten(f"the token may not comment ({describe(response)}); {advice}", "fail")
            case 404:  # a new post can take a while to be found
                return NotWritten(f"LinkedIn does not find the post that it answers ({describe(response)})", "retry")
            case 400 | 422:
                return NotWritten(describe(response), "fail")
        return self._refusal(session, response) or Unknown(describe(response))

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        if reply_to := post.reply_to:
            compare = partial(comments.compare, self.author, reply_to)
            return search_comments(post, self._comments(session, reply_to), compare)
        return search_timeline(post, self._pages(session), _compare)

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        if post.reply_to:
            comment = self._fetch_comment(session, post.reply_to, post_id)
            return None if comment is None else LivePost(comments.says(comment, post.draft))
        found = self._fetch(session, post_id)
        seen = _compare(found, post.draft) if found else self._listed(session, post, post_id)
        return None if seen is None else LivePost(seen.same, self._figures(session, post_id))

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: Draft) -> None:
        patch: dict[str, Any] = {"$set": {"commentary": markup.escape(corrected.text, corrected.mentions)}}
        if post.reply_to:
            patch = {"message": {"$set": comments.message(corrected)}}
        method = {"X-RestLi-Method": "PARTIAL_UPDATE"}
        response = self._call(session, "POST", self._own_path(post, post_id), headers=method, json={"patch": patch})
        if response.status_code in (400, 403, 404, 422):
            raise Blocked.for_good(f"LinkedIn refused the change: {describe(response)}")
        self._accepted(session, response)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        response = self._call(session, "DELETE", self._own_path(post, post_id), headers={"X-RestLi-Method": "DELETE"})
        if response.status_code == 403:
            raise Blocked.for_good(f"LinkedIn refused to delete it: {describe(response)}")
        if response.status_code != 404:
            self._accepted(session, response)

    def complete(self, session: Session, post: Delivery, post_id: str) -> None:
        raise Blocked.for_good(NO_PREVIEW_IMAGE)

    def warnings(self, session: Session) -> list[str]:
        stated = parse_time(self.token_expires.isoformat()) if self.token and self.token_expires else None
        found = self._expiry_warnings(session, stated) if stated else super().warnings(session)
        released = datetime(int(self.api_version[:4]), int(self.api_version[4:]), 1, tzinfo=UTC)
        if now() - released > VERSION_WARNING_AGE:
            found.append(f"LinkedIn retires version {self.api_version} after about a year; set a newer `api_version`")
        response = self._list(session, start="0", count="1")
        if response.status_code == 403:
            return [*found, f"the token lacks r_{self._scope}, so a post whose reply is lost goes to a person"]
        self._accepted(session, response)
        return found

    def _own_path(self, post: Delivery, post_id: str) -> str:
        """Where a post or a comment is changed."""
        if post.reply_to:
            return f"{comments.path(post.reply_to, post_id)}?actor={quote(self.author, safe='')}"
        return _path(post_id)

    def _body(self, post: Delivery) -> dict[str, Any]:
        body: dict[str, Any] = {
            "author": self.author,
            "commentary": markup.escape(post.draft.text, post.draft.mentions),
            "visibility": "PUBLIC",
            "distribution": {"feedDistribution": "MAIN_FEED"},
            "lifecycleState": "PUBLISHED",
        }
        if post.draft.images:
            uploads = zip(upload_ids(post), post.draft.images, strict=True)
            images = [{"id": urn} | ({"altText": image.alt} if image.alt else {}) for urn, image in uploads]
            body["content"] = {"multiImage": {"images": images}} if images[1:] else {"media": images[0]}
        elif card := post.draft.card:
            article = {"source": post.draft.link, "title": card.title, "description": card.description}
            if thumbnail := post.handle.get("thumbnail"):
                article |= {"thumbnail": thumbnail, "thumbnailAltText": card.alt}
            body["content"] = {"article": {name: value for name, value in article.items() if value}}
        return body

    def _upload(self, session: Session, image: Image) -> str:
        asking = {"initializeUploadRequest": {"owner": self.author}}
        response = self._call(session, "POST", "rest/images?action=initializeUpload", json=asking)
        url, urn = (dig(self._accepted(session, response), "value", name) for name in ("uploadUrl", "image"))
        ours = isinstance(url, str) and (url.startswith(f"{self.api_url}/") or _is_linkedin(url))
        if not urn or not ours:  # the upload carries the token
            raise unreadable(response)
        headers = self._headers(self._stored(session)) | {"Content-Type": image.media_type}
        self._accepted(session, session.wire.request("PUT", url, headers=headers, content=image.content))
        return str(urn)

    def _upload_state(self, session: Session, urn: str) -> UploadState:
        response = self._call(session, "GET", f"rest/images/{quote(urn, safe='')}")
        if response.status_code in (403, 404):  # a token that may only write cannot ask
            return "ready"
        status = self._accepted(session, response).get("status")
        return "ready" if status == "AVAILABLE" else "failed" if status == "PROCESSING_FAILED" else "processing"

    def _upload_thumbnail(self, session: Session, image: Image) -> str:
        urn = self._upload(session, image)
        for seconds in IMAGE_WAITS:
            time.sleep(seconds)
            if (state := self._upload_state(session, urn)) != "processing":
                break
        if state != "ready":
            raise Blocked(NotWritten("LinkedIn did not process the image", "retry"))
        return urn

    def _original(self, session: Session, post: Delivery, refusal: Response) -> Posted | None:
        """The post that a duplicate error names. That can be one which is gone, so it is read back."""
        with suppress(Blocked, WireError):
            found = (named := _DUPLICATE_OF.search(refusal.text)) and self._fetch(session, named[1])
            if found and found.get("author", self.author) == self.author and _compare(found, post.draft).same:
                return _posted(found)
        return None

    def _fetch(self, session: Session, urn: str) -> dict[str, Any] | None:
        response = self._call(session, "GET", _path(urn), params={"viewContext": "AUTHOR"})
        if response.status_code == 404:
            return None
        if response.status_code == 403:  # not a hold: the channel can still post
            raise Blocked.for_good(f"the token lacks r_{self._scope}, so the post cannot be read")
        if "commentary" not in (found := self._accepted(session, response)):
            raise unreadable(response)
        return {"id": urn} | found

    def _fetch_comment(self, session: Session, reply_to: ReplyTo, comment_id: str) -> dict[str, Any] | None:
        response = self._call(session, "GET", comments.path(reply_to, comment_id))
        if response.status_code in (403, 404):
            listed = chain.from_iterable(self._comments(session, reply_to))
            return next((comment for comment in listed if str(comment["id"]) == comment_id), None)
        if "message" not in (found := self._accepted(session, response)):
            raise unreadable(response)
        return found

    def _listed(self, session: Session, post: Delivery, urn: str) -> Candidate | None:
        """A 404 alone does not make a post gone, since an editor may then send it again."""
        for found in chain.from_iterable(self._pages(session)):
            if (seen := _compare(found, post.draft)).post.id == urn:
                return seen
            if seen.post.at and seen.post.at < earliest(post):
                break
        return None

    def _figures(self, session: Session, urn: str) -> dict[str, int]:
        """Only an organisation has them, and only with rw_organization_admin."""
        if self._is_member:
            return {}
        kind = "ugcPosts" if ":ugcPost:" in urn else "shares"
        query = f"organizationalEntity={quote(self.author, safe='')}&{kind}=List({quote(urn, safe='')})"
        response = self._call(
            session, "GET", f"rest/organizationalEntityShareStatistics?q=organizationalEntity&{query}"
        )
        total = dig(fields_of(response), "elements", 0, "totalShareStatistics") or {}
        names = {"likes": "like", "reposts": "share", "replies": "comment", "views": "impression", "clicks": "click"}
        return counts(**{ours: total.get(f"{theirs}Count") for ours, theirs in names.items()})

    def _list(self, session: Session, **paging: str) -> Response:
        query = {"q": "author", "author": self.author, "sortBy": "CREATED", "viewContext": "AUTHOR", **paging}
        return self._call(session, "GET", "rest/posts", headers={"X-RestLi-Method": "FINDER"}, params=query)

    def _pages(self, session: Session) -> Iterator[Rows]:
        return self._listing(session, lambda paging: self._list(session, **paging))

    def _comments(self, session: Session, reply_to: ReplyTo) -> Iterator[Rows]:
        path = comments.path(reply_to)
        return self._listing(session, lambda paging: self._call(session, "GET", path, params=paging), may_be_gone=True)

    def _listing(
        self, session: Session, ask: Callable[[Paging], Response], may_be_gone: bool = False
    ) -> Iterator[Rows]:
        def fetch(paging: Paging) -> tuple[Rows, Paging | None]:
            response = ask({"count": "100"} | paging)
            if may_be_gone and response.status_code == 404 and fields_of(response):
                return [], None
            if response.status_code == 403:
                raise Blocked(NotWritten(f"the token lacks r_{self._scope}", "hold"))
            if "elements" not in (reply := self._accepted(session, response)):
                raise unreadable(response)
            # A short page need not be the last.
            links = [link["href"] for link in dig(reply, "paging", "links") or () if link.get("rel", "next") == "next"]
            return reply["elements"], dict(parse_qsl(urlsplit(links[0]).query)) if links else None

        return paged(fetch)


def _is_linkedin(url: str) -> bool:
    return re.match(r"https://([\w-]+\.)+linkedin\.com/", url) is not None


def _path(urn: str) -> str:
    return f"rest/posts/{quote(urn, safe='')}"


def _posted(found: dict[str, Any]) -> Posted:
    created = found.get("createdAt") and epoch_time(int(found["createdAt"]) / 1000)
    return Posted(found["id"], f"https://www.linkedin.com/feed/update/{found['id']}/", created or None)


def _compare(found: dict[str, Any], draft: Draft) -> Candidate:
    source, state = dig(found, "content", "article", "source"), found.get("lifecycleState", "PUBLISHED")
    same_words = markup.says(found.get("commentary") or "", draft.text)
    images = dig(found, "content", "multiImage", "images") or filter(None, [dig(found, "content", "media")])
    if same_words and draft.images and len(list(images)) != len(draft.images):
        return Candidate(_posted(found), False, f"post {found['id']} has the same words, but other images")
    if same_words and draft.card and source is None and "lnkd.in/" in found["commentary"]:
        return Candidate(
            _posted(found), False, f"post {found['id']} has the same words, but a short link and no preview"
        )
    if same_words and source is None and draft.link_is_only_in_card:
        return Candidate(_posted(found), False, f"post {found['id']} has the same words, but no link")
    if same_words and source in (None, draft.link):
        live = state in ("PUBLISHED", "PUBLISHED_EDITED")
        posted = noting_preview_image(_posted(found), draft, bool(dig(found, "content", "article", "thumbnail")))
        return Candidate(posted, live, None if live else f"LinkedIn has it as {found['id']}, but in {state}")
    doubt = f"post {found['id']} has the same link, but not the same text" if source == draft.link else None
    return Candidate(_posted(found), False, doubt)
