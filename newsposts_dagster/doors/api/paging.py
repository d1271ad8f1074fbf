"""Pages over one newsroom or several. A cursor holds the key of the last row given from each."""

import base64
import heapq
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, Field, TypeAdapter

from newsposts_dagster.core.database import Db
from newsposts_dagster.doors.api.caller import Caller
from newsposts_dagster.doors.api.errors import ApiError
from newsposts_dagster.runtime.home import Home

Key = TypeVar("Key")
Row = TypeVar("Row")

USUAL_ROWS = 50
MOST_ROWS = 200


class Page(BaseModel, Generic[Row]):
    data: list[Row]
    next: str | None = Field(description="Send it as `cursor` for the next page. Null on the last.")


@dataclass
class _Wanted:
    limit: Annotated[int, Query(ge=1, le=MOST_ROWS)] = USUAL_ROWS
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None


Wanted = Annotated[_Wanted, Depends()]


class Keyed(NamedTuple, Generic[Key]):
    key: Key  # where its newsroom's next page starts after
    rank: Any  # among other newsrooms' rows, the lowest first
    row: dict[str, Any]


def labelled(home: Home, row: dict[str, Any]) -> dict[str, Any]:
    return {"newsroom": home.name, **row} if home.has_newsrooms else row


class Listing(Generic[Key]):
    def __init__(self, name: str, key: Any) -> None:
        self._name = name
        self._cursors: TypeAdapter[tuple[str, dict[str, Key]]] = TypeAdapter(tuple[str, dict[str, key]])

    def page(
        self, caller: Caller, wanted: _Wanted, read: Callable[[Home, Db, int, Key | None], Iterable[Keyed[Key]]]
    ) -> dict[str, Any]:
        """`read` gives up to so many of one newsroom's rows, in order, from after a key."""
        keys = self._read(wanted.cursor) if wanted.cursor else {}
        each = caller.from_each(
            lambda home, db: [(home, row) for row in read(home, db, wanted.limit + 1, keys.get(home.name))]
        )
        found: Sequence[tuple[Home, Keyed[Key]]] = list(
            heapq.merge(*(rows for _, rows in each), key=lambda pair: pair[1].rank)
        )
        given = found[: wanted.limit]
        cursor = self._cursors.dump_json((self._name, keys | {home.name: keyed.key for home, keyed in given}))
        return {
            "data": [labelled(home, keyed.row) for home, keyed in given],
            "next": base64.urlsafe_b64encode(cursor).decode().rstrip("=") if len(found) > len(given) else None,
        }

    def _read(self, cursor: str) -> dict[str, Key]:
        try:
            name, keys = self._cursors.validate_json(base64.urlsafe_b64decode(cursor + "=="))
        except ValueError:
            name, keys = "", {}
        if name != self._name:
            why = f"is not the `next` of a page of {self._name}"
            raise ApiError(422, "invalid", f"cursor: {why}", {"cursor": why})
        return keys
