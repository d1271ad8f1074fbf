"""A Facebook Page, through the Graph API."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import parse_qsl, urlsplit

from pydantic import Field, field_validator

from newsposts_dagster.channels.base import Delivery, Session, Tokens
from newsposts_dagster.channels.oauth import OAuthChannel
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.responses import counts, describe, dig, epoch_time, fields_of, rate_limited, unreadable
from newsposts_dagster.channels.timeline import Sighting, earliest, page_numbers, plain, search_timeline, utf16_length
from newsposts_dagster.core.clock import LONGEST_RETRY_AFTER, now, parse_time
from newsposts_dagster.core.settings import ServiceUrl

if TYPE_CHECKING:
    from httpx import Response

    from newsposts_dagster.channels.draft import Draft

# Errors are told apart by code, since even a server's fault can arrive as HTTP 400.
DEAD_TOKEN = {102, 190}
NOT_PERMITTED = {10, *range(200, 300)}
THROTTLED = {4, 17, 32, 341, 613, 80001, 80002}
BLOCKED_BY_POLICY = 368
BAD_LINK = 1609005
NO_SUCH_OBJECT = {10, 100}  # also said of a post that exists, during an outage

_MENTION = re.compile(r"@\[\d+[^\]]*\]")
_VERSION = re.compile(r"/(v\d+\.\d+)$")


class Facebook(OAuthChannel):
    page: str = Field(coerce_numbers_to_str=True, description="The Page's numeric id.")
    api_url: ServiceUrl = Field("https://graph.facebook.com/v25.0", description="The API's address and version.")
    sign_in_url: ServiceUrl = Field("https://www.facebook.com", description="Where `connect` sends the browser.")

    limit: ClassVar[int] = 63_206
    cannot_correct: ClassVar[str | None] = None
    cannot_retract: ClassVar[str | None] = None
    cannot_read: ClassVar[str | None] = None

    @field_validator("page")
    @classmethod
    def _numeric(cls, page: str) -> str:
        if not re.fullmatch(r"[0-9]+", page):
            raise ValueError("must be the Page's numeric id, not its name or address")
        return page

    @classmethod
    def length(cls, text: str) -> int:
        return utf16_length(text)

    @classmethod
    def mentions(cls, text: str) -> list[str]:
        return _MENTION.findall(text)

    @property
    def destination(self) -> str:
        return f"facebook {_VERSION.sub('', self.api_url.lower())} {self.page}"

    @property
    def scopes(self) -> list[str]:
        return ["pages_manage_posts", "pages_read_engagement", "pages_show_list", "read_insights"]

    @property
    def consent_page(self) -> str:
        return f"{self.sign_in_url}/dialog/oauth"

    def _ask_for_tokens(self, session: Session, form: dict[str, str]) -> "Response":
        return session.wire.request("POST", f"{self.api_url}/oauth/access_token", data=form | self._app)

    def exchange(self, session: Session, code: str, verifier: str) -> Tokens:
        """Only a Page token that comes from a long-lived user token has no expiry."""
        brief = super().exchange(session, code, verifier)["access_token"]
        user = self._grant(session, {"grant_type": "fb_exchange_token", "fb_exchange_token": brief})
        for pages in self._listing(session, user, "me/accounts", fields="id,access_token"):
            for page in pages:
                if str(page["id"]) == self.page and page.get("access_token"):
                    return {"access_token": page["access_token"]}
        raise Blocked(NotWritten(f"that sign-in gives no access to Page {self.page}", "hold"))

    def identify(self, session: Session) -> str:
        """Where `me` is not answered, Facebook itself still refuses a token that is not the Page's."""
        response = self._call(session, "GET", "me", params={"fields": "id"})
        if _is_unknown(response):
            return self.page
        if (owner := str(self._accepted(session, response).get("id", self.page))) != self.page:
            raise Blocked(NotWritten(f"the token belongs to {owner}; it must be Page {self.page}'s own", "hold"))
        if any(_number(share) >= 100 for usage in _usages(response) for share in _shares(usage)):
            raise Blocked(_throttled(response))
        return owner

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        """A create that is throttled may still publish, so the limit is met here, by a read."""
        self.identify(session)
        return post.handle

    def send(self, session: Session, post: Delivery) -> Outcome:
        form = {"message": post.draft.text} | ({"link": post.draft.link} if post.draft.rules.include_link else {})
        response = self._request(session, self._stored(session), "POST", f"{self.page}/feed", data=form)
        if response.is_success and (created := fields_of(response)).get("id"):
            return _posted(created)
        if response.is_server_error:
            return Unknown(describe(response))
        if _code(response) == BAD_LINK:
            return NotWritten(f"Facebook refused the link: {describe(response)}", "fail")
        return self._refusal(session, response) or Unknown(describe(response))

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        pages = self._published(session, post)
        return search_timeline(post, ([_sighting(found, post.draft) for found in page] for page in pages))

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        fields = "id,message,shares,reactions.limit(0).summary(true),comments.limit(0).summary(true)"
        response = self._call(session, "GET", post_id, params={"fields": fields})
        if _is_unknown(response):
            listed = self._listed(session, post, post_id)
            return None if listed is None else LivePost(_sighting(listed, post.draft).same)
        found = {"id": post_id} | self._accepted(session, response)
        metrics = {"metric": "post_total_media_view_unique,post_clicks"}
        insights = fields_of(self._call(session, "GET", f"{post_id}/insights", params=metrics)).get("data") or ()
        figures = {figure.get("name"): dig(figure, "values", 0, "value") for figure in insights}
        engagement = counts(
            likes=dig(found, "reactions", "summary", "total_count"),
            replies=dig(found, "comments", "summary", "total_count"),
            reposts=dig(found, "shares", "count"),
            views=figures.get("post_total_media_view_unique"),
            clicks=figures.get("post_clicks"),
        )
        return LivePost(_sighting(found, post.draft).same, engagement)

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: "Draft") -> None:
        response = self._call(session, "POST", post_id, data={"message": corrected.text})
        if self._is_gone(session, post, post_id, response):
            raise Blocked(NotWritten("the post has been deleted on Facebook", "fail"))
        if not self._accepted(session, response).get("success", True):
            raise unreadable(response)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        response = self._call(session, "DELETE", post_id)
        if not self._is_gone(session, post, post_id, response) and not self._accepted(session, response).get("success"):
            raise unreadable(response)

    def warnings(self, session: Session) -> list[str]:
        asking = {"input_token": self._stored(session)["access_token"]}
        token = fields_of(self._call(session, "GET", "debug_token", params=asking)).get("data") or {}
        found = self._expiry_warnings(session, epoch_time(token.get("expires_at") or None))  # 0 is never
        if "scopes" in token and "pages_manage_posts" not in token["scopes"]:
            found.append(f"the token lacks pages_manage_posts, so it cannot post; {self._mend(session)}")
        response = self._call(session, "GET", f"{self.page}/published_posts", params={"fields": "id", "limit": 1})
        if _code(response) in DEAD_TOKEN:
            raise Blocked(self._token_refused(session, response))
        if _code(response) in NOT_PERMITTED:
            found.append("the token lacks pages_read_engagement, so a post whose reply is lost goes to a person")
        asked, served = _VERSION.search(self.api_url), response.headers.get("facebook-api-version")
        if asked and served and served != asked[1]:
            found.append(f"Facebook has retired {asked[1]} and answers as {served}; change the version in `api_url`")
        return found

    def _is_gone(self, session: Session, post: Delivery, post_id: str, response: "Response") -> bool:
        return _is_unknown(response) and self._listed(session, post, post_id) is None

    def _listed(self, session: Session, post: Delivery, post_id: str) -> dict[str, Any] | None:
        return next(
            (found for page in self._published(session, post) for found in page if found["id"] == post_id), None
        )

    def _published(self, session: Session, post: Delivery) -> Iterator[list[dict[str, Any]]]:
        query = {"fields": "id,message,created_time,permalink_url,attachments{unshimmed_url}"}
        if post.first_sent_at:
            query["since"] = str(int(earliest(post).timestamp()))
        return self._listing(session, self._stored(session), f"{self.page}/published_posts", **query)

    def _listing(self, session: Session, tokens: Tokens, path: str, **query: str) -> Iterator[list[dict[str, Any]]]:
        for _ in page_numbers():
            response = self._request(session, tokens, "GET", path, params={"limit": "100", **query})
            if "data" not in (reply := self._accepted(session, response)):
                raise unreadable(response)
            yield reply["data"]
            if not (following := dig(reply, "paging", "next")):
                return
            query |= dict(parse_qsl(urlsplit(following).query))
            query.pop("access_token", None)  # it goes in a header

    def _accepted(self, session: Session, response: "Response") -> dict[str, Any]:
        if response.status_code == 429 or _code(response) in THROTTLED:
            raise Blocked(_throttled(response))
        if refusal := self._refusal(session, response):
            raise Blocked(refusal)
        if not response.is_success or not (reply := fields_of(response)) or "error" in reply:
            raise unreadable(response)
        return reply

    def _refusal(self, session: Session, response: "Response") -> NotWritten | None:
        if (code := _code(response)) in DEAD_TOKEN:
            return self._token_refused(session, response)
        if code in NOT_PERMITTED:
            return NotWritten(f"the token lacks a permission ({describe(response)}); {self._mend(session)}", "hold")
        if code == BLOCKED_BY_POLICY:
            return NotWritten(f"Facebook has blocked the Page from posting for now ({describe(response)})", "hold")
        return None


def _code(response: "Response") -> Any:
    return dig(fields_of(response), "error", "code")


def _is_unknown(response: "Response") -> bool:
    """The object, or the route, is not there."""
    return _code(response) in NO_SUCH_OBJECT or response.status_code in (404, 405, 501)


def _number(value: Any) -> float:
    return value if isinstance(value, int | float) else 0


def _usages(response: "Response") -> list[dict[str, Any]]:
    found = []
    with suppress(ValueError):
        found.append(json.loads(response.headers.get("x-app-usage", "")))
    with suppress(ValueError, AttributeError, TypeError):
        for usages in json.loads(response.headers.get("x-business-use-case-usage", "")).values():
            found.extend(usages)
    return [usage for usage in found if isinstance(usage, dict)]


def _shares(usage: dict[str, Any]) -> list[Any]:
    """Percentages of the allowance."""
    return [usage.get(name) for name in ("call_count", "total_cputime", "total_time")]


def _throttled(response: "Response") -> NotWritten:
    minutes = max((_number(usage.get("estimated_time_to_regain_access")) for usage in _usages(response)), default=0)
    wait = timedelta(seconds=min(minutes * 60, LONGEST_RETRY_AFTER.total_seconds()))
    return rate_limited(response, now() + wait if wait else None)


def _posted(found: dict[str, Any]) -> Posted:
    url = found.get("permalink_url") or f"https://www.facebook.com/{found['id']}"
    return Posted(str(found["id"]), url, parse_time(found.get("created_time")))


def _sighting(found: dict[str, Any], draft: "Draft") -> Sighting:
    """By the text alone, which holds the link: Facebook may rewrite the card's."""
    same = plain(found.get("message") or "") == plain(draft.text)
    alike = not same and dig(found, "attachments", "data", 0, "unshimmed_url") == draft.link
    doubt = f"post {found['id']} has the same link, but not the same text"
    return Sighting(_posted(found), same, doubt if alike else None)
