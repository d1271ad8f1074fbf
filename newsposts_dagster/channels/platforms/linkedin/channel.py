"""LinkedIn's Posts API, for an organisation or a member."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import chain
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from pydantic import Field, field_validator

from newsposts_dagster.channels.base import Delivery, Session, Tokens
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.platforms.linkedin import markup
from newsposts_dagster.channels.toolkit.oauth import OAuthChannel
from newsposts_dagster.channels.toolkit.responses import (
    counts,
    describe,
    dig,
    epoch_time,
    fields_of,
    rate_limited,
    unreadable,
)
from newsposts_dagster.channels.toolkit.timeline_search import Candidate, Paging, Rows, earliest, paged, search_timeline
from newsposts_dagster.clients.http.wire import Response, WireError
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.images import Image, load_image
from newsposts_dagster.core.clock import now, parse_time
from newsposts_dagster.core.settings import ServiceUrl, Words
from newsposts_dagster.core.text import explain, utf16_length

log = logging.getLogger(__name__)

VERSION_WARNING_AGE = timedelta(days=305)  # a version is retired after about a year
IMAGE_WAITS = (0, 0.5, 1, 2, 4)  # seconds
RETRY_THROTTLED = timedelta(hours=1)
OPENID = ("openid", "profile", "email")  # an app with the Community Management API cannot have these

_DUPLICATE_OF = re.compile(r"duplicate of (urn:li:\w+:\d+)")
_ABOUT_IMAGE = re.compile(r"image|thumbnail|media", re.IGNORECASE)


class LinkedIn(OAuthChannel):
    author: str = Field(description="`urn:li:organization:ID` or `urn:li:person:ID`.")
    api_url: ServiceUrl = Field("https://api.linkedin.com", description="The API's address.")
    sign_in_url: ServiceUrl = Field("https://www.linkedin.com", description="Where `connect` signs in.")
    api_version: str = Field("202610", coerce_numbers_to_str=True, description="YYYYMM. Each lasts about a year.")
    extra_scopes: Words = Field([], description="More for `connect` to ask for, such as `r_member_social`.")
    token_expires: date | None = Field(None, description="When a fixed `token` ends, for a warning ahead.")

    consent_path = "oauth/v2/authorization"
    limit = 3000
    utm_source = "linkedin"
    shows_card = True
    card_holds_link = True
    largest_image = 5_000_000
    cannot_correct = None
    cannot_retract = None

    @field_validator("author")
    @classmethod
    def _urn(cls, author: str) -> str:
        if not re.fullmatch(r"urn:li:(organization:\d+|person:[\w-]+)", author):
            raise ValueError("write it like urn:li:organization:42 or urn:li:person:Ab3dE")
        return author

    @field_validator("api_version")
    @classmethod
    def _month(cls, version: str) -> str:
        if not re.fullmatch(r"20\d\d(0[1-9]|1[0-2])", version):
            raise ValueError("write it as a year and month, like 202610")
        return version

    @classmethod
    def length(cls, text: str) -> int:
        return utf16_length(markup.escape(text))

    @property
    def destination(self) -> str:
        return f"linkedin {self.api_url.lower()} {self.author}"

    @property
    def _is_member(self) -> bool:
        return self.author.startswith("urn:li:person:")

    @property
    def cannot_read(self) -> str | None:  # type: ignore[override]
        if self._is_member and "r_member_social" not in self.extra_scopes:
            return "a member's posts cannot be read without r_member_social"
        return None

    @property
    def _scope(self) -> str:
        return "member_social" if self._is_member else "organization_social"

    @property
    def scopes(self) -> list[str]:
        # LinkedIn refuses the whole sign-in for one scope that the app lacks, and few apps have r_member_social.
        if self._has_openid:
            return [f"w_{self._scope}", "openid", "profile", *self.extra_scopes]
        reading = [] if self._is_member else [f"r_{self._scope}"]
        return [f"w_{self._scope}", *reading, *(scope for scope in self.extra_scopes if scope not in OPENID)]

    @property
    def _has_openid(self) -> bool:
        """A member may sign in through a Community Management app too, which names them by r_basicprofile."""
        return self._is_member and "r_basicprofile" not in self.extra_scopes

    @property
    def sign_in_advice(self) -> str:
        if self._has_openid:
            return (
                "The app needs Share on LinkedIn and Sign In with OpenID Connect. "
                "If it has the Community Management API instead, add r_basicprofile to `extra_scopes`."
            )
        return "The app needs the Community Management API, which LinkedIn gives only to an app with no other product."

    def _ask_for_tokens(self, session: Session, form: dict[str, str]) -> Response:
        return session.wire.request("POST", f"{self.sign_in_url}/oauth/v2/accessToken", data=form | self._app)

    def _headers(self, tokens: Tokens) -> dict[str, str]:
        return super()._headers(tokens) | {"X-Restli-Protocol-Version": "2.0.0", "LinkedIn-Version": self.api_version}

    def identify(self, session: Session) -> str:
        """A token that may only write is told 403 here. LinkedIn itself refuses it any author that is not its own."""
        own = "v2/me" if self._is_member else f"rest/organizations/{self.author.rpartition(':')[2]}"
        response = self._call(session, "GET", "v2/userinfo" if self._has_openid else own)
        if response.status_code == 401:
            raise Blocked(self._token_refused(session, response))
        member = fields_of(response).get("sub" if self._has_openid else "id")
        if self._is_member and member and self.author != f"urn:li:person:{member}":
            raise Blocked(NotWritten(f"the token belongs to urn:li:person:{member}, not to {self.author}", "hold"))
        return self.author

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        super().prepare(session, post)
        digest = post.draft.card and post.draft.card.image
        if digest and post.handle.get("image") == digest:
            return post.handle
        if digest and (image := load_image(session.db, digest)):
            try:
                return {"image": digest, "thumbnail": self._upload(session, image)}
            except (Blocked, WireError) as error:
                log.warning('The link preview on "%s" goes without its image: %s', session.name, explain(error))
        return {}

    def send(self, session: Session, post: Delivery) -> Outcome:
        tokens = self._stored(session)
        response = self._request(session, tokens, "POST", "rest/posts", json=self._body(post))
        if response.is_success and (urn := response.headers.get("x-restli-id")):
            return _posted({"id": urn.replace("%3A", ":")})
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
            case 400 | 422 if post.handle.get("thumbnail") and _ABOUT_IMAGE.search(response.text):
                return self.send(session, replace(post, handle={}))
            case 400 | 422:
                return NotWritten(describe(response), "fail")
        return self._refusal(session, response) or Unknown(describe(response))

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        return search_timeline(post, self._pages(session), _compare)

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        found = self._fetch(session, post_id)
        seen = _compare(found, post.draft) if found else self._listed(session, post, post_id)
        return None if seen is None else LivePost(seen.same, self._figures(session, post_id))

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: Draft) -> None:
        patch = {"patch": {"$set": {"commentary": markup.escape(corrected.text)}}}
        response = self._call(
            session, "POST", _path(post_id), headers={"X-RestLi-Method": "PARTIAL_UPDATE"}, json=patch
        )
        if response.status_code in (400, 403, 404, 422):
            raise Blocked.for_good(f"LinkedIn refused the change: {describe(response)}")
        self._accepted(session, response)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        response = self._call(session, "DELETE", _path(post_id), headers={"X-RestLi-Method": "DELETE"})
        if response.status_code == 403:
            raise Blocked.for_good(f"LinkedIn refused to delete it: {describe(response)}")
        if response.status_code != 404:
            self._accepted(session, response)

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

    def _body(self, post: Delivery) -> dict[str, Any]:
        body: dict[str, Any] = {
            "author": self.author,
            "commentary": markup.escape(post.draft.text),
            "visibility": "PUBLIC",
            "distribution": {"feedDistribution": "MAIN_FEED"},
            "lifecycleState": "PUBLISHED",
        }
        if card := post.draft.card:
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
        for seconds in IMAGE_WAITS:
            time.sleep(seconds)
            polled = self._call(session, "GET", f"rest/images/{quote(urn, safe='')}")
            status = fields_of(polled).get("status")
            if polled.is_error or status == "AVAILABLE":  # a member's token may not ask
                return str(urn)
            if status == "PROCESSING_FAILED":
                break
        raise Blocked(NotWritten(f"LinkedIn left the image at {status}", "retry"))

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
        def fetch(paging: Paging) -> tuple[Rows, Paging | None]:
            response = self._list(session, **{"count": "100"} | paging)
            if response.status_code == 403:
                raise Blocked(NotWritten(f"the token lacks r_{self._scope}", "hold"))
            if "elements" not in (reply := self._accepted(session, response)):
                raise unreadable(response)
            # A short page need not be the last.
            links = [link["href"] for link in dig(reply, "paging", "links") or () if link.get("rel", "next") == "next"]
            return reply["elements"], dict(parse_qsl(urlsplit(links[0]).query)) if links else None

        return paged(fetch)

    def _accepted(self, session: Session, response: Response) -> dict[str, Any]:
        """A success may have no body here."""
        return fields_of(response) if response.is_success else super()._accepted(session, response)

    def _refusal(self, session: Session, response: Response) -> NotWritten | None:
        match response.status_code:
            case 401:
                return self._token_refused(session, response)
            case 426:
                reason = f"LinkedIn has retired API version {self.api_version} (HTTP 426); set a newer `api_version`"
                return NotWritten(reason, "hold")
            case 429:
                # Quotas reset at midnight UTC, and no header says which was met.
                midnight = now().replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
                told = rate_limited(response)
                return replace(told, until=told.until or min(midnight, now() + RETRY_THROTTLED))
        return None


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
    if same_words and draft.card and source is None and "lnkd.in/" in found["commentary"]:
        return Candidate(
            _posted(found), False, f"post {found['id']} has the same words, but a short link and no preview"
        )
    if same_words and source is None and draft.link_is_only_in_card:
        return Candidate(_posted(found), False, f"post {found['id']} has the same words, but no link")
    if same_words and source in (None, draft.link):
        live = state in ("PUBLISHED", "PUBLISHED_EDITED")
        return Candidate(_posted(found), live, None if live else f"LinkedIn has it as {found['id']}, but in {state}")
    doubt = f"post {found['id']} has the same link, but not the same text" if source == draft.link else None
    return Candidate(_posted(found), False, doubt)
