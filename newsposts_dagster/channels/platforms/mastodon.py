"""Mastodon, and servers that speak its API."""

import html
import re
from datetime import timedelta
from functools import partial
from typing import Any, Literal
from urllib.parse import quote

import regex
from pydantic import Field

from newsposts_dagster.channels.base import Channel, Delivery, Session
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.toolkit.images import UploadState, as_file, upload_ids, upload_images
from newsposts_dagster.channels.toolkit.responses import (
    body_of,
    counts,
    describe,
    dig,
    fields_of,
    rate_limited,
    unreadable,
)
from newsposts_dagster.channels.toolkit.timeline_search import (
    Candidate,
    Paging,
    Rows,
    earliest,
    paged,
    plain,
    search_timeline,
)
from newsposts_dagster.clients.http.wire import Response
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.images import Image
from newsposts_dagster.content.post_parts import LARGEST_POST_IMAGE
from newsposts_dagster.core.clock import parse_time
from newsposts_dagster.core.settings import Secret, ServiceUrl
from newsposts_dagster.rules.links import find_links

LINK_LENGTH = 23
KEY_WINDOW = timedelta(minutes=50)  # the server keeps an idempotency key for an hour
SCOPES = "write:statuses, write:media, read:statuses and profile"
GONE = "the post is no longer on the server"
ENGAGEMENT = {
    "likes": "favourites_count",
    "reposts": "reblogs_count",
    "replies": "replies_count",
    "quotes": "quotes_count",
}

_MENTION = re.compile(r"(?<![\w/=])(@\w+(?:[.-]+\w+)*)(@[\w.-]*\w)?")
_OWN_VERSION = re.compile(r"(?![012]\.)\d+\.\d+\S*")  # other software adds its name, after a space


def _letters(text: str) -> str:
    """What survives the server's HTML. It shortens remote mentions, so those lose their host."""
    return re.sub(r"\W", "", _MENTION.sub(r"\1", text)).casefold()


def _shows(status: dict[str, Any], text: str) -> bool:
    return _letters(html.unescape(re.sub(r"<[^>]*>", "", status.get("content") or ""))) == _letters(text)


def _has_warning(status: dict[str, Any], draft: Draft) -> bool:
    return plain(status.get("spoiler_text") or "") == plain(draft.warning or "")


def _has_warning_and_images(status: dict[str, Any], draft: Draft) -> bool:
    alts = [plain(media.get("description") or "") for media in status.get("media_attachments") or ()]
    return _has_warning(status, draft) and alts == [plain(image.alt) for image in draft.images]


def _fields(draft: Draft, media_ids: list[str]) -> dict[str, Any]:
    """An edit clears the warning and the images unless it names them again."""
    fields = {
        "status": draft.text,
        "language": (draft.rules.language or "").partition("-")[0].lower(),
        "spoiler_text": draft.warning,
        "sensitive": bool(draft.warning),
        "media_ids": media_ids,
    }
    return {name: value for name, value in fields.items() if value}


def _path(post_id: str) -> str:
    return f"v1/statuses/{quote(post_id, safe='')}"  # an editor may have typed the id


class Mastodon(Channel):
    url: ServiceUrl = Field(description="The server's address.")
    token: Secret = Field(description="An application's access token.")
    visibility: Literal["public", "unlisted", "private"] = Field("public", description="Who sees the posts.")

    limit = 500
    utm_source = "mastodon"
    limit_varies = True
    longest_alt = 1500
    after_lost_reply = (
        "the account's posts are searched; one that is missing is sent again within 50 minutes, "
        "while Mastodon would refuse a second copy, and later goes to a person"
    )
    repeat_rule = "Mastodon takes the same text again, though a server's own rules may count that as spam"
    cannot_attach = None
    cannot_reply = None
    cannot_warn = None
    cannot_correct = None
    cannot_retract = None
    cannot_read = None

    @classmethod
    def length(cls, text: str) -> int:
        for start, end in reversed(find_links(text)):
            text = text[:start] + "x" * LINK_LENGTH + text[end:]
        return len(regex.findall(r"\X", _MENTION.sub(r"\1", text)))

    @classmethod
    def notified(cls, text: str) -> list[str]:
        return [match[0] for match in _MENTION.finditer(text)]

    @property
    def destination(self) -> str:
        return f"mastodon {self.url.lower()}"

    @property
    def audience(self) -> str:
        return self.visibility

    def identify(self, session: Session) -> str:
        response = self._request(session, "GET", "v1/accounts/verify_credentials")
        if response.status_code == 422:  # Mastodon's answer to a token with no user, and snac's to any bad one
            raise Blocked(_token_refused(response))
        return str(_answer(response, dict)["id"])

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        return upload_images(session, post, partial(self._upload, session), partial(self._upload_state, session))

    def send(self, session: Session, post: Delivery) -> Outcome:
        status = _fields(post.draft, upload_ids(post)) | {"visibility": self.visibility}  # a reply inherits nothing
        if post.reply_to:
            status["in_reply_to_id"] = post.reply_to.parent
        response = self._request(session, "POST", "v1/statuses", {"Idempotency-Key": str(post.key)}, json=status)
        if post.reply_to and _is_missing(response):
            return NotWritten(f"it, or the post that it answers, has been deleted ({describe(response)})", "fail")
        if refusal := _refusal(response):
            return refusal
        created = fields_of(response)
        if response.status_code != 200 or not created.get("id"):
            return Unknown(describe(response))
        # The spam filter answers 200 with an id that it never saved, but only to replies and mentions.
        may_be_filtered = post.reply_to or self.notified(post.draft.text)
        if may_be_filtered and self._request(session, "GET", _path(str(created["id"]))).is_error:
            return Unknown("the server accepted the post, but it cannot be read back")
        # A key that was used before, by a copy of this database, is answered with that post, whatever it said.
        if "content" in created and not self._is_as_approved(session, created, post.draft):
            return Unknown(f"the server answered with post {created['id']}, which has other words or images")
        return Posted(str(created["id"]), created.get("url"))

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        pages = paged(partial(self._statuses, session))
        seen = search_timeline(post, pages, lambda status, _: self._compare(session, post, status))
        if seen.matches or seen.conflict or not post.first_sent_at or not _honours_keys(self._instance(session)):
            return seen
        return LookUp(repeat_until=post.first_sent_at + KEY_WINDOW)

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        response = self._request(session, "GET", _path(post_id))
        if _is_missing(response):
            return None
        status = {"id": post_id} | _answer(response, dict)
        engagement = counts(**{name: status.get(key) for name, key in ENGAGEMENT.items()})
        return LivePost(self._is_as_approved(session, status, post.draft), engagement)

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: Draft) -> None:
        fields = _fields(corrected, self._attached(session, post, post_id) if post.draft.images else [])
        if post.draft.warning and not corrected.warning:
            fields |= {"spoiler_text": "", "sensitive": False}
        response = self._request(session, "PUT", _path(post_id), json=fields)
        if _is_missing(response):
            raise Blocked.for_good(GONE)
        if refusal := _refusal(response):
            raise Blocked(refusal)
        if not _has_warning(_answer(response, dict), corrected):  # snac edits only the text
            raise Blocked.for_good("this server cannot change a post's content warning")

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        delete = partial(self._request, session, "DELETE", _path(post_id))
        # A proxy's brief fault would break the read too, so two failures around a good read are final.
        if _has_no_route(response := delete()) and self._request(session, "GET", _path(post_id)).is_success:
            response = delete()
            if _has_no_route(response):
                raise Blocked.for_good("this server cannot delete a post through its API")
        if not _is_missing(response):
            _answer(response, dict)

    def warnings(self, session: Session) -> list[str]:
        found, instance = [], self._instance(session)
        try:
            self._read(session, f"v1/accounts/{session.account}/statuses", list, limit=1)
        except Blocked:
            found.append("the token cannot read posts, so a lost reply will need a person; add the read:statuses scope")
        allowed = instance.get("configuration", {}).get("statuses", {}).get("max_characters", self.limit)
        if allowed < (self.max_length or self.limit):
            found.append(f"this server allows {allowed} characters; set max_length: {allowed}")
        if self._request(session, "GET", "v1/media/0").status_code == 403:  # with the scope, it is merely not found
            found.append("the token cannot upload, so a post with images will fail; add the write:media scope")
        for name, ours, what in (
            ("image_size_limit", LARGEST_POST_IMAGE, "bytes in an image"),
            ("description_limit", self.longest_alt, "characters of alt text"),
        ):
            if (theirs := dig(instance, "configuration", "media_attachments", name) or ours) < ours:
                found.append(f"this server allows {theirs:,} {what}, so a post with more will fail")
        if not _honours_keys(instance):
            found.append("this server may ignore idempotency keys, so a post that is not found will need a person")
        return found

    def _upload(self, session: Session, image: Image, alt: str) -> tuple[str, UploadState]:
        response = self._request(session, "POST", "v2/media", files={"file": as_file(image)}, data={"description": alt})
        if response.status_code == 403:  # not a hold: the channel can still post text
            raise Blocked.for_good(f"the token cannot upload ({describe(response)}); make one with {SCOPES}")
        if refusal := _refusal(response):
            raise Blocked(refusal)
        if not response.is_success or not (media_id := fields_of(response).get("id")):
            raise unreadable(response)
        return str(media_id), "processing" if response.status_code == 202 else "ready"

    def _upload_state(self, session: Session, media_id: str) -> UploadState:
        response = self._request(session, "GET", f"v1/media/{quote(media_id, safe='')}")
        if response.status_code == 206:
            return "processing"
        if response.status_code == 422 or _is_missing(response):
            return "failed"
        _answer(response, dict)
        return "ready"

    def _attached(self, session: Session, post: Delivery, post_id: str) -> list[str]:
        """The live post's own ids, since one that was adopted may have been made from other uploads."""
        response = self._request(session, "GET", _path(post_id))
        if response.status_code == 403 and post.handle:  # the token cannot read
            return upload_ids(post)
        if _is_missing(response):
            raise Blocked.for_good(GONE)
        return [str(media["id"]) for media in _answer(response, dict)["media_attachments"]]

    def _statuses(self, session: Session, paging: Paging) -> tuple[Rows, Paging | None]:
        path = f"v1/accounts/{session.account}/statuses"
        statuses = self._read(session, path, list, limit=40, exclude_reblogs="true", **paging)
        return statuses, {"max_id": statuses[-1]["id"]} if statuses else None

    def _compare(self, session: Session, post: Delivery, status: dict[str, Any]) -> Candidate:
        posted, text = Posted(status["id"], status.get("url"), parse_time(status.get("created_at"))), post.draft.text
        content, href = status.get("content") or "", f'href="{post.draft.link}"'
        alike = href in content or href in html.unescape(content) or _shows(status, text)  # snac escapes no link
        same_parent = (status.get("in_reply_to_id") or None) == (post.reply_to and post.reply_to.parent)
        if not (alike and same_parent) or (posted.at and posted.at < earliest(post)):
            return Candidate(posted, False)
        if not self._has_text(session, posted.id, text):
            return Candidate(posted, False, f"post {posted.id} has the same link or words, but not the same text")
        if not _has_warning_and_images(status, post.draft):
            return Candidate(posted, False, f"post {posted.id} has the same text, but another warning or other images")
        return Candidate(posted, True)

    def _is_as_approved(self, session: Session, status: dict[str, Any], draft: Draft) -> bool:
        """An untouched post that looks right saves a call from the account's allowance."""
        if not _has_warning_and_images(status, draft):
            return False
        untouched = not status.get("edited_at") and _shows(status, draft.text)
        return untouched or self._has_text(session, str(status["id"]), draft.text)

    def _instance(self, session: Session) -> dict[str, Any]:
        return fields_of(self._request(session, "GET", "v2/instance"))

    def _read(self, session: Session, path: str, shape: type, **params: Any) -> Any:
        return _answer(self._request(session, "GET", path, params=params), shape)

    def _has_text(self, session: Session, post_id: str, text: str) -> bool:
        return bool(self._read(session, f"{_path(post_id)}/source", dict)["text"].strip() == text.strip())

    def _request(
        self, session: Session, method: str, path: str, headers: dict[str, str] | None = None, **options: Any
    ) -> Response:
        headers = {"Authorization": f"Bearer {self.token.get_secret_value()}", **(headers or {})}
        return session.wire.request(method, f"{self.url}/api/{path}", headers=headers, **options)


def _answer(response: Response, shape: type) -> Any:
    if (refusal := _refusal(response)) and refusal.then != "fail":
        raise Blocked(refusal)
    if response.status_code != 200 or not isinstance(body := body_of(response), shape):
        raise unreadable(response)
    return body


def _is_missing(response: Response) -> bool:
    """A proxy's own 404 page says nothing about the post."""
    return response.status_code in (404, 410) and isinstance(body_of(response), dict)


def _has_no_route(response: Response) -> bool:
    return response.status_code in (404, 405, 501) and not _is_missing(response)


def _token_refused(response: Response) -> NotWritten:
    return NotWritten(f"the token was refused ({describe(response)}); make one with {SCOPES}", "hold")


def _refusal(response: Response) -> NotWritten | None:
    match response.status_code:
        case 401 | 403:
            return _token_refused(response)
        case 429:
            return rate_limited(response, parse_time(response.headers.get("x-ratelimit-reset")))
        case 400 | 404 | 422:
            return NotWritten(describe(response), "fail")
    return None


def _honours_keys(instance: dict[str, Any]) -> bool:
    version = instance.get("version")
    borrowed = "gotosocial" in str(instance.get("source_url")).lower()  # it can be set to give Mastodon's version
    return bool(_OWN_VERSION.fullmatch(str(version))) and not borrowed
