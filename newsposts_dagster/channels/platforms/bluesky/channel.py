"""Bluesky. The client names the record, so a post's id is known before it is sent and a repeat cannot double it."""

import hashlib
import logging
import re
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import Field

from newsposts_dagster.channels.base import Channel, Delivery, Session, Tokens
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.platforms.bluesky.record import (
    COLLECTION,
    Record,
    blob_name,
    graphemes,
    has_thumb,
    make_record,
    record_key,
    says_the_same,
    shows,
    without_thumb,
)
from newsposts_dagster.channels.toolkit.images import (
    NO_PREVIEW_IMAGE,
    may_lose_preview_image,
    noting_preview_image,
    stored_image,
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
from newsposts_dagster.clients.http.wire import Response, Wire, WireError
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.clock import now, parse_time
from newsposts_dagster.core.settings import Name, Secret, ServiceUrl
from newsposts_dagster.core.text import explain

log = logging.getLogger(__name__)

COUNTS = {"likes": "likeCount", "reposts": "repostCount", "replies": "replyCount", "quotes": "quoteCount"}

_HANDLE = re.compile(r"@?([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z]([a-z0-9-]*[a-z0-9])?", re.IGNORECASE | re.ASCII)


class Bluesky(Channel):
    url: ServiceUrl = Field("https://bsky.social", description="The server that the account signs in to.")
    handle: Name = Field(description="The account's handle, such as `desk.example.com`.")
    password: Secret = Field(description="An app password.")

    limit = 300
    utm_source = "bluesky"
    most_bytes = 3000
    shows_card = True
    card_holds_link = True
    longest_alt = 2000  # the app's limit; the server has none
    after_lost_reply = (
        "the post is looked up by its key, and sent again if it is missing; Bluesky refuses a second copy"
    )
    repeat_rule = "Bluesky takes the same text again, though its guidelines count repetitive posts as spam"
    cannot_attach = None
    cannot_reply = None
    cannot_warn = "Bluesky has no content warnings in your own words"
    cannot_correct = (
        "Bluesky has no editing: its apps can go on showing the first text of a rewritten record; retract the post"
    )
    cannot_retract = None
    cannot_read = None

    @classmethod
    def length(cls, text: str) -> int:
        return graphemes(text)

    @classmethod
    def account_fault(cls, account: str) -> str | None:
        return None if _HANDLE.fullmatch(account) else 'must be a handle, such as "@port.example.com"'

    @classmethod
    def mention_text(cls, name: str, account: str) -> str:
        return "@" + account.removeprefix("@")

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

    def resolve_account(self, wire: Wire, account: str) -> str:
        handle = {"handle": account.removeprefix("@").lower()}
        response = wire.request("GET", f"{self.url}/xrpc/com.atproto.identity.resolveHandle", params=handle)
        if response.status_code != 200 or not str(did := fields_of(response).get("did")).startswith("did:"):
            raise Blocked.for_good(f"Bluesky could not find {account} ({describe(response)})")
        return str(did)

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        # The server deletes a blob that no record uses, so a repeat uploads it again. Equal bytes keep their name.
        reply = {place: self._reference(session, above) for place, above in _above(post).items()}
        blobs = [self._upload(session, image.digest) for image in post.draft.images]
        record = make_record(post.draft, now(), self._upload_thumb(session, post.draft), blobs, reply)
        thumb = post.draft.card and post.draft.card.image
        if says_the_same(post.handle.get("record", {}), record) and post.handle.get("thumb", thumb) == thumb:
            return post.handle
        return {"rkey": post.handle.get("rkey") or record_key(post.key), "record": record, "thumb": thumb}

    def send(self, session: Session, post: Delivery) -> Outcome:
        rkey, record = post.handle["rkey"], post.handle["record"]
        try:
            response = self._put(session, rkey, record)
            refused_blob = response.status_code == 400 and "blob" in response.text.lower()
            if refused_blob and has_thumb(record) and may_lose_preview_image(post.draft):
                log.warning("Posting to %s without the link preview's image: %s", session.name, describe(response))
                response = self._put(session, rkey, record := without_thumb(record))
        except Blocked as blocked:  # signing in again failed, after a write that was refused
            return blocked.outcome
        if refusal := _channel_refusal(response):
            return refusal
        if fields_of(response).get("error") == "InvalidSwap":
            return Unknown("a record already has this post's key")
        if response.status_code == 400:  # the next try uploads an image that the server has lost
            return NotWritten(describe(response), "retry" if "could not find blob" in response.text.lower() else "fail")
        if response.status_code != 200 or not fields_of(response).get("uri"):
            return Unknown(describe(response))
        return noting_preview_image(_posted(session, rkey), post.draft, has_thumb(record))

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        sent = post.handle.get("record") or _expected_record(session, post)
        for rkey in dict.fromkeys(filter(None, (post.handle.get("rkey"), record_key(post.key)))):
            if (stored := self._get(session, rkey)) is None:
                continue
            if says_the_same(stored, sent):
                return LookUp((noting_preview_image(_posted(session, rkey), post.draft, has_thumb(stored)),))
            conflict = f"{_posted(session, rkey).id} exists, but is not the record that was sent"
            return LookUp(conflict=conflict, own_conflict=True)
        # An earlier release, whose keys were times, may have sent it since the backup. It sent no replies.
        if not post.handle and not post.reply_to:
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
        return LivePost(shows(stored, post.draft), engagement)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        place = _place(session, _key_of(post_id))
        _require_ok(self._call(session, "POST", "com.atproto.repo.deleteRecord", json=place))

    def complete(self, session: Session, post: Delivery, post_id: str) -> None:
        raise Blocked.for_good(NO_PREVIEW_IMAGE)

    def _put(self, session: Session, rkey: str, record: Record) -> Response:
        # Without the explicit null, a repeat would overwrite whatever has the key.
        write = _place(session, rkey) | {"record": record, "swapRecord": None}
        return self._call(session, "POST", "com.atproto.repo.putRecord", json=write)

    def _get(self, session: Session, rkey: str) -> Record | None:
        return (found := self._fetch(session, rkey)) and found["value"]

    def _reference(self, session: Session, post_id: str) -> Record:
        if (found := self._fetch(session, rkey := _key_of(post_id))) is None:  # a server that forwards reads can lag
            raise Blocked(NotWritten(f"the post that it answers, {post_id}, is not on Bluesky", "retry"))
        return {"uri": _posted(session, rkey).id, "cid": found["cid"]}

    def _fetch(self, session: Session, rkey: str) -> dict[str, Any] | None:
        response = self._request(session, "GET", "com.atproto.repo.getRecord", params=_place(session, rkey))
        if fields_of(response).get("error") == "RecordNotFound":
            return None
        _require_ok(response)
        if not isinstance(fields_of(response).get("value"), dict):
            raise unreadable(response)
        return fields_of(response)

    def _records(self, session: Session, paging: Paging) -> tuple[Rows, Paging | None]:
        """A page of the account's posts, highest key first."""
        query = {"repo": session.account, "collection": COLLECTION, "limit": 100, **paging}
        _require_ok(response := self._request(session, "GET", "com.atproto.repo.listRecords", params=query))
        if not isinstance(records := fields_of(response).get("records"), list):
            raise unreadable(response)
        cursor = records and fields_of(response).get("cursor")
        return [record["value"] | {"id": record["uri"]} for record in records], {"cursor": cursor} if cursor else None

    def _upload(self, session: Session, digest: str) -> Record:
        image = stored_image(session, digest)
        sent = {"headers": {"Content-Type": image.media_type}, "content": image.content}
        _require_ok(response := self._call(session, "POST", "com.atproto.repo.uploadBlob", **sent))
        blob: Record = fields_of(response).get("blob") or {}
        if dig(blob, "ref", "$link") != blob_name(digest):
            raise unreadable(response)
        return blob

    def _upload_thumb(self, session: Session, draft: Draft) -> Record | None:
        if not (draft.card and draft.card.image):
            return None
        try:
            return self._upload(session, draft.card.image)
        except (Blocked, WireError) as error:
            if not may_lose_preview_image(draft) or (isinstance(error, Blocked) and error.outcome.then == "wait"):
                raise
            log.warning("Could not upload a link preview's image to %s: %s", session.name, explain(error))
            return None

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


def _above(post: Delivery) -> dict[str, str]:
    return {"root": post.reply_to.root, "parent": post.reply_to.parent} if post.reply_to else {}


def _expected_record(session: Session, post: Delivery) -> Record:
    """As much of it as `says_the_same` compares, for a post that another copy of the database may have sent."""
    blobs = [{"ref": {"$link": blob_name(image.digest)}} for image in post.draft.images]
    reply = {place: {"uri": _posted(session, _key_of(above)).id} for place, above in _above(post).items()}
    return make_record(post.draft, now(), None, blobs, reply)


def _compare(session: Session, record: Record, draft: Draft) -> Candidate:
    posted = replace(_posted(session, _key_of(record["id"])), at=parse_time(record.get("createdAt")))
    return Candidate(posted, shows(record, draft) and "reply" not in record)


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
