"""Bluesky. The client names the record, so a post's id is known before it is sent and a repeat cannot double it."""

import hashlib
import logging
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import Field

from newsposts_dagster.channels.base import Channel, Delivery, Session, Tokens
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.platforms.bluesky.record import (
    COLLECTION,
    Record,
    graphemes,
    make_record,
    record_key,
    says_the_same,
    without_thumb,
)
from newsposts_dagster.channels.toolkit.responses import (
    counts,
    describe,
    dig,
    epoch_time,
    fields_of,
    rate_limited,
    unreadable,
)
from newsposts_dagster.channels.toolkit.timeline_search import Candidate, Paging, Rows, paged, search_timeline
from newsposts_dagster.clients.http.wire import Response, WireError
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.images import load_image
from newsposts_dagster.core.clock import now, parse_time
from newsposts_dagster.core.settings import Name, Secret, ServiceUrl
from newsposts_dagster.core.text import explain

log = logging.getLogger(__name__)

COUNTS = {"likes": "likeCount", "reposts": "repostCount", "replies": "replyCount", "quotes": "quoteCount"}


class Bluesky(Channel):
    url: ServiceUrl = Field("https://bsky.social", description="The server that the account signs in to.")
    handle: Name = Field(description="The account's handle, such as `desk.example.com`.")
    password: Secret = Field(description="An app password.")

    limit = 300
    utm_source = "bluesky"
    most_bytes = 3000
    shows_card = True
    card_holds_link = True
    cannot_correct = (
        "Bluesky has no editing: its apps can go on showing the first text of a rewritten record; retract the post"
    )
    cannot_retract = None
    cannot_read = None

    @classmethod
    def length(cls, text: str) -> int:
        return graphemes(text)

    @property
    def destination(self) -> str:
        return f"bluesky {self.url.lower()}"

    @property
    def has_global_account_ids(self) -> bool:
        return True

    def identify(self, session: Session) -> str:
        response = self._call(session, "GET", "com.atproto.server.getSession")
        if refusal := _channel_refusal(response):
            raise Blocked(refusal)
        return str(self._tokens(session)["did"])

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        # The server deletes a blob that no record uses, so a repeat uploads it again. Equal bytes keep their name.
        thumb = self._upload_thumb(session, post)
        if post.handle.get("record", {}).get("text") == post.draft.text:
            return post.handle
        return {
            "rkey": post.handle.get("rkey") or record_key(post.key),
            "record": make_record(post.draft, now(), thumb),
        }

    def send(self, session: Session, post: Delivery) -> Outcome:
        rkey, record = post.handle["rkey"], post.handle["record"]
        try:
            response = self._put(session, rkey, record)
            if response.status_code == 400 and "blob" in response.text.lower() and without_thumb(record) != record:
                log.warning("Posting to %s without the link preview's image: %s", session.name, describe(response))
                response = self._put(session, rkey, without_thumb(record))
        except Blocked as blocked:  # signing in again failed, after a write that was refused
            return blocked.outcome
        if refusal := _channel_refusal(response):
            return refusal
        if fields_of(response).get("error") == "InvalidSwap":
            return Unknown("a record already has this post's key")
        if response.status_code == 400:
            return NotWritten(describe(response), "fail")
        if response.status_code != 200 or not fields_of(response).get("uri"):
            return Unknown(describe(response))
        return _posted(session, rkey)

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        sent = post.handle.get("record") or make_record(post.draft, now(), None)
        for rkey in dict.fromkeys(filter(None, (post.handle.get("rkey"), record_key(post.key)))):
            if (stored := self._get(session, rkey)) is None:
                continue
            if says_the_same(stored, sent):
                return LookUp((_posted(session, rkey),))
            conflict = f"{_posted(session, rkey).id} exists, but is not the record that was sent"
            return LookUp(conflict=conflict, own_conflict=True)
        if not post.handle:  # an earlier release, whose keys were times, may have sent it since the backup
            seen = search_timeline(post, paged(partial(self._records, session)), partial(_compare, session))
            if seen.matches:
                return seen
        return LookUp.safe_to_repeat()  # the key guards for ever

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        rkey = _key_of(post_id)
        if (stored := self._get(session, rkey)) is None:
            return None
        # Counts come from another service, which can lag or be down while the record is fine.
        response = self._call(session, "GET", "app.bsky.feed.getPosts", params={"uris": _posted(session, rkey).id})
        if response.status_code == 429:
            raise Blocked(_rate_limited(response))
        view = dig(fields_of(response), "posts", 0)
        engagement = counts(**{name: dig(view, field) for name, field in COUNTS.items()})
        return LivePost(stored.get("text") == post.draft.text, engagement)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        place = _place(session, _key_of(post_id))
        _require_ok(self._call(session, "POST", "com.atproto.repo.deleteRecord", json=place))

    def _put(self, session: Session, rkey: str, record: Record) -> Response:
        # Without the explicit null, a repeat would overwrite whatever has the key.
        write = _place(session, rkey) | {"record": record, "swapRecord": None}
        return self._call(session, "POST", "com.atproto.repo.putRecord", json=write)

    def _get(self, session: Session, rkey: str) -> Record | None:
        response = self._request(session, "GET", "com.atproto.repo.getRecord", params=_place(session, rkey))
        if fields_of(response).get("error") == "RecordNotFound":
            return None
        _require_ok(response)
        if not isinstance(value := fields_of(response).get("value"), dict):
            raise unreadable(response)
        return value

    def _records(self, session: Session, paging: Paging) -> tuple[Rows, Paging | None]:
        """A page of the account's posts, highest key first."""
        query = {"repo": session.account, "collection": COLLECTION, "limit": 100, **paging}
        _require_ok(response := self._request(session, "GET", "com.atproto.repo.listRecords", params=query))
        if not isinstance(records := fields_of(response).get("records"), list):
            raise unreadable(response)
        cursor = records and fields_of(response).get("cursor")
        return [record["value"] | {"id": record["uri"]} for record in records], {"cursor": cursor} if cursor else None

    def _upload_thumb(self, session: Session, post: Delivery) -> Record | None:
        image = post.draft.card and load_image(session.db, post.draft.card.image)
        if not image or len(image.content) > self.largest_image:
            return None
        sent = {"headers": {"Content-Type": image.media_type}, "content": image.content}
        try:
            response = self._call(session, "POST", "com.atproto.repo.uploadBlob", **sent)
        except WireError as error:
            log.warning("Could not upload a link preview's image to %s: %s", session.name, explain(error))
            return None
        if response.status_code == 429:
            raise Blocked(_rate_limited(response))
        if not isinstance(blob := fields_of(response).get("blob"), dict):
            log.warning("Could not upload a link preview's image to %s: %s", session.name, describe(response))
            return None
        return blob

    # Logins are limited to a few hundred a day, so the session is stored and refreshed.

    @property
    def _login_digest(self) -> str:
        return hashlib.sha256(f"{self.handle}\n{self.password.get_secret_value()}".encode()).hexdigest()

    def _tokens(self, session: Session) -> Tokens:
        try:
            stored = session.vault.load()
        except Blocked:  # sealed under another secret key; the password can simply get new ones
            session.vault.save(stored := self._new_tokens(session, None))
        if stored and stored.get("login") == self._login_digest:
            return stored
        return session.vault.renew(stored, lambda _: self._new_tokens(session, None))

    def _new_tokens(self, session: Session, old: Tokens | None) -> Tokens:
        try:
            response = None
            if old and old.get("login") == self._login_digest and old["refreshJwt"]:
                response = self._request(session, "POST", "com.atproto.server.refreshSession", old["refreshJwt"])
            if response is None or response.status_code in (400, 401):
                login = {"identifier": self.handle.removeprefix("@"), "password": self.password.get_secret_value()}
                response = self._request(session, "POST", "com.atproto.server.createSession", json=login)
        except WireError as error:
            raise Blocked(NotWritten(f"could not sign in: {error}", "retry")) from None
        if response.status_code == 400:
            raise Blocked(_refused(response))
        _require_ok(response)
        tokens = {name: fields_of(response).get(name) for name in ("accessJwt", "refreshJwt", "did")}
        tokens["did"] = tokens["did"] or (old or {}).get("did")
        if not (tokens["accessJwt"] and tokens["did"]):
            raise Blocked(NotWritten("could not sign in: the server's answer holds no session", "retry"))
        return tokens | {"login": self._login_digest}

    def _call(self, session: Session, method: str, name: str, **options: Any) -> Response:
        """A refused token wrote nothing, so the request is made once more with a new one."""
        tokens = self._tokens(session)
        response = self._request(session, method, name, tokens["accessJwt"], **options)
        if _token_refused(response):
            tokens = session.vault.renew(tokens, lambda old: self._new_tokens(session, old))
            response = self._request(session, method, name, tokens["accessJwt"], **options)
        return response

    def _request(self, session: Session, method: str, name: str, token: str = "", **options: Any) -> Response:
        headers = options.pop("headers", {}) | ({"Authorization": f"Bearer {token}"} if token else {})
        return session.wire.request(method, f"{self.url}/xrpc/{name}", headers=headers, **options)


def _place(session: Session, rkey: str) -> dict[str, Any]:
    return {"repo": session.account, "collection": COLLECTION, "rkey": rkey}


def _key_of(post_id: str) -> str:
    """Of an `at://` URI, or of the web address that an editor gave to `resolve`."""
    return post_id.rstrip("/").rpartition("/")[2]


def _posted(session: Session, rkey: str) -> Posted:
    return Posted(
        f"at://{session.account}/{COLLECTION}/{rkey}", f"https://bsky.app/profile/{session.account}/post/{rkey}"
    )


def _compare(session: Session, record: Record, draft: Draft) -> Candidate:
    posted = replace(_posted(session, _key_of(record["id"])), at=parse_time(record.get("createdAt")))
    return Candidate(posted, record.get("text") == draft.text)


def _token_refused(response: Response) -> bool:
    """Expiry is a 400 here."""
    status = response.status_code
    return status == 401 or (status == 400 and fields_of(response).get("error") in ("ExpiredToken", "InvalidToken"))


def _refused(response: Response) -> NotWritten:
    return NotWritten(f"the account was refused ({describe(response)}); check the handle and the app password", "hold")


def _rate_limited(response: Response) -> NotWritten:
    return rate_limited(response, epoch_time(response.headers.get("ratelimit-reset")))


def _channel_refusal(response: Response) -> NotWritten | None:
    if response.status_code == 429:
        return _rate_limited(response)
    closed = fields_of(response).get("error") in ("AccountTakedown", "AccountDeactivated")
    return _refused(response) if closed or response.status_code == 403 or _token_refused(response) else None


def _require_ok(response: Response) -> None:
    if refusal := _channel_refusal(response):
        raise Blocked(refusal)
    if response.status_code != 200:
        raise unreadable(response)
