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
from newsposts_dagster.channels.toolkit.responses import body_of, counts, describe, fields_of, rate_limited, unreadable
from newsposts_dagster.channels.toolkit.timeline_search import Candidate, Paging, Rows, earliest, paged, search_timeline
from newsposts_dagster.clients.http.wire import Response
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.clock import parse_time
from newsposts_dagster.core.settings import Secret, ServiceUrl
from newsposts_dagster.rules.links import find_links

LINK_LENGTH = 23
KEY_WINDOW = timedelta(minutes=50)  # the server keeps an idempotency key for an hour
SCOPES = "write:statuses, read:statuses and profile"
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


def _fields(draft: Draft) -> dict[str, str]:
    language = draft.rules.language
    return {"status": draft.text} | ({"language": language.partition("-")[0].lower()} if language else {})


def _path(post_id: str) -> str:
    return f"v1/statuses/{quote(post_id, safe='')}"  # an editor may have typed the id


class Mastodon(Channel):
    url: ServiceUrl = Field(description="The server's address.")
    token: Secret = Field(description="An application's access token.")
    visibility: Literal["public", "unlisted", "private"] = Field("public", description="Who sees the posts.")

    limit = 500
    utm_source = "mastodon"
    limit_varies = True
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

    def send(self, session: Session, post: Delivery) -> Outcome:
        status = _fields(post.draft) | {"visibility": self.visibility}
        response = self._request(session, "POST", "v1/statuses", {"Idempotency-Key": str(post.key)}, json=status)
        if refusal := _refusal(response):
            return refusal
        created = fields_of(response)
        if response.status_code != 200 or not created.get("id"):
            return Unknown(describe(response))
        # The spam filter answers 200 with an id that it never saved, but only to posts that mention someone.
        if self.notified(post.draft.text) and self._request(session, "GET", f"v1/statuses/{created['id']}").is_error:
            return Unknown("the server accepted the post, but it cannot be read back")
        # A key that was used before, by a copy of this database, is answered with that post, whatever it said.
        if "content" in created and not self._says(session, created, post.draft.text):
            return Unknown(f"the server answered with an earlier post, {created['id']}, which has other words")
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
        return LivePost(self._says(session, status, post.draft.text), engagement)

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: Draft) -> None:
        response = self._request(session, "PUT", _path(post_id), json=_fields(corrected))
        if _is_missing(response):
            raise Blocked.for_good("the post is no longer on the server")
        if refusal := _refusal(response):
            raise Blocked(refusal)
        _answer(response, dict)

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
        if not _honours_keys(instance):
            found.append("this server may ignore idempotency keys, so a post that is not found will need a person")
        return found

    def _statuses(self, session: Session, paging: Paging) -> tuple[Rows, Paging | None]:
        path = f"v1/accounts/{session.account}/statuses"
        statuses = self._read(session, path, list, limit=40, exclude_reblogs="true", **paging)
        return statuses, {"max_id": statuses[-1]["id"]} if statuses else None

    def _compare(self, session: Session, post: Delivery, status: dict[str, Any]) -> Candidate:
        posted, text = Posted(status["id"], status.get("url"), parse_time(status.get("created_at"))), post.draft.text
        content, href = status.get("content") or "", f'href="{post.draft.link}"'
        alike = href in content or href in html.unescape(content) or _shows(status, text)  # snac escapes no link
        if not alike or (posted.at and posted.at < earliest(post)):
            return Candidate(posted, False)
        if self._has_text(session, posted.id, text):
            return Candidate(posted, True)
        return Candidate(posted, False, f"post {posted.id} has the same link or words, but not the same text")

    def _says(self, session: Session, status: dict[str, Any], text: str) -> bool:
        """An untouched post that looks right saves a call from the account's allowance."""
        untouched = not status.get("edited_at") and _shows(status, text)
        return untouched or self._has_text(session, str(status["id"]), text)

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
