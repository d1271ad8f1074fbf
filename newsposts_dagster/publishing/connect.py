"""Signs a channel in to its account, by OAuth's authorisation code flow."""

import secrets
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, urlsplit

from newsposts_dagster.channels.base import Channel, ConsentPage, Tokens
from newsposts_dagster.channels.outcomes import Blocked, NotWritten
from newsposts_dagster.channels.private_accounts import shown, shown_destination
from newsposts_dagster.clients.http.wire import Wire
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.secrets import remember
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing.credentials import StoredTokens, open_session
from newsposts_dagster.publishing.sign_in import OwnedElsewhere, pin, read_only, require_pin


@dataclass(frozen=True)
class SignIn:
    """One visit to a platform's consent page."""

    channel: Channel
    state: str = field(default_factory=secrets.token_urlsafe, repr=False)
    verifier: str = field(default_factory=secrets.token_urlsafe, repr=False)

    @property
    def page(self) -> ConsentPage:
        return self.channel.consent(self.state, self.verifier)

    def is_answered_by(self, address: str) -> bool:
        return secrets.compare_digest(_query(address).get("state", "").encode(), self.state.encode())

    def code_in(self, address: str) -> str:
        if not self.is_answered_by(address):
            raise Refused("that address is not the answer to this sign-in; start again, and paste all of it")
        answer = _query(address)
        if "code" not in answer:
            why = answer.get("error_description") or answer.get("error") or "the address holds no code"
            raise Refused(f"the sign-in was not granted: {explain(why)}")
        remember(answer["code"])
        return answer["code"]


def _query(address: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit("?" + address.strip().partition("?")[2]).query))


@dataclass(frozen=True)
class _UnsavedTokens(StoredTokens):
    """Keeps new tokens in memory, since they must not replace the stored ones until their account is known."""

    tokens: Tokens

    def load(self) -> Tokens:
        return dict(self.tokens)

    def save(self, tokens: Tokens) -> None:
        self.tokens.clear()
        self.tokens.update(tokens)


def connect(store: Store, db: Db, name: str, channel: Channel, visit: Callable[[SignIn], str]) -> None:
    """`visit` takes the user to the consent page, and returns the address that the browser was sent back to."""
    if isinstance(moved := read_only(lambda: require_pin(db, name, channel)), NotWritten):
        raise Refused(f'channel "{name}": {moved.reason}')
    sign_in = SignIn(channel)
    code = sign_in.code_in(visit(sign_in))
    with closing(Wire(channel.timeout)) as wire:
        session = open_session(store, db, name, channel, wire)

        def keep_tokens() -> None:
            where = store, db, name, shown_destination(channel)
            unsaved = _UnsavedTokens(*where, channel.exchange(session, code, sign_in.verifier))
            account = channel.identify(replace(session, vault=unsaved))
            try:
                pin(db, name, channel, account)
            except OwnedElsewhere:
                pass  # the channel is held, and `claim` needs the tokens
            except Blocked:
                advice = "sign in as that one, or add a new channel beside this one"
                raise Refused(f"account {shown(channel, account)} is not the one it posts as; {advice}") from None
            StoredTokens(*where).overwrite(unsaved.tokens)

        if isinstance(failure := read_only(keep_tokens), NotWritten):
            raise Refused(f'channel "{name}": {explain(failure.reason, 500)}. Nothing was stored')
