"""The editor behind a request: the scopes of their token, their newsrooms, and the item that they name."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Path, Query, Request, Security
from fastapi.security import HTTPBearer

from newsposts_dagster.actions.access import Actor, listed_as
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.token_scopes import TokenScope
from newsposts_dagster.doors.api.errors import ApiError
from newsposts_dagster.reports.trail import matching_items
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.runtime.rota import kept_connection
from newsposts_dagster.store.api_tokens import Token
from newsposts_dagster.store.items import Item

T = TypeVar("T")

_SLOT = -1  # of the kept connections

HASH = "^[0-9a-f]{1,64}$"
ItemName = Annotated[str, Path(pattern=HASH, description="An `item_hash`, or a unique prefix of one.")]


@contextmanager
def connected(store: Store) -> Iterator[Db]:
    """A new connection would take longer than most requests do."""
    with kept_connection(store, _SLOT) as db:
        if not db.first(str, "SELECT current_schema::text"):
            store.connect().close()  # a new newsroom gets its schema
        yield db


def newsrooms_of(home: Home, token: Token) -> dict[str, Home]:
    """By the config as it is now."""
    return {
        name: each
        for name, each in home.newsrooms.items()
        if token.newsroom in (None, name) and listed_as(each.config, Actor("api", token.editor))
    }


@dataclass(frozen=True)
class Caller:
    actor: Actor
    homes: Mapping[str, Home]  # the newsroom that the request names, or else all that the token reaches

    def from_each(self, read: Callable[[Home, Db], T]) -> list[tuple[Home, T]]:
        found = []
        for home in self.homes.values():
            with connected(home.store) as db:
                found.append((home, read(home, db)))
        return found

    @property
    def home(self) -> Home:
        """For a request that needs one newsroom."""
        return _only(list(self.homes.values()))

    def find(self, given: str) -> tuple[Home, Item]:
        found = [
            (home, item) for home, items in self.from_each(lambda _, db: matching_items(db, given)) for item in items
        ]
        if not found:
            raise ApiError(404, "not_found", f'there is no item "{given}"')
        _only(list({home.name: home for home, _ in found}.values()))
        if len(found) > 1:
            raise ApiError(400, "which_item", f"more than one item starts with {given}; give more of its hash")
        return found[0]


def _only(homes: list[Home]) -> Home:
    if len(homes) > 1:
        names = ", ".join(home.name for home in homes)
        raise ApiError(400, "which_newsroom", f"this could mean several newsrooms: {names}; add ?newsroom=NAME")
    return homes[0]


_bearer = HTTPBearer(description="From `newsposts token EDITOR`.", scheme_name="token", auto_error=False)


def _with_scope(scope: TokenScope) -> Any:
    async def caller(
        request: Request,
        _: Annotated[object, Security(_bearer, scopes=[scope])],  # for the document; the gate has checked the token
        newsroom: Annotated[str | None, Query(max_length=100, description="Default: all of the token's.")] = None,
    ) -> Caller:
        token: Token = request.state.token
        if scope not in token.scopes:
            raise ApiError(403, "missing_scope", f"this needs a token that was made with --scope {scope}")
        homes = newsrooms_of(request.state.home, token)
        if not (chosen := {name: home for name, home in homes.items() if newsroom in (None, name)}):
            # One that is not the editor's looks the same as one that does not exist.
            raise ApiError(403, "wrong_newsroom", f"this token is for: {', '.join(homes) or 'no newsroom'}")
        return Caller(Actor("api", token.editor), chosen)

    return Depends(caller)


Reader = Annotated[Caller, _with_scope(TokenScope.READ)]
Submitter = Annotated[Caller, _with_scope(TokenScope.SUBMIT)]
Decider = Annotated[Caller, _with_scope(TokenScope.DECIDE)]
