"""Items, reviews, posts and sources, by the queries of the matching commands."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import AwareDatetime, Field

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.doors.api import rows
from newsposts_dagster.doors.api.caller import HASH, ItemName, Reader, connected
from newsposts_dagster.doors.api.errors import ApiError, documented
from newsposts_dagster.doors.api.paging import Keyed, Listing, Page, Wanted, labelled
from newsposts_dagster.ingest.listing import source_rows
from newsposts_dagster.reports import status as status_reports
from newsposts_dagster.reports.status import ListedItem, page_of_items
from newsposts_dagster.review.needs import refresh_needs
from newsposts_dagster.review.rows import review_row
from newsposts_dagster.review.view import load_reviews, waiting_revisions
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.item_reasons import ItemStatus

router = APIRouter()

_Id = Annotated[int, Field(ge=0, lt=2**63)]
_ItemKey = tuple[datetime, str]

_ITEMS = Listing[_ItemKey]("items", tuple[AwareDatetime, Annotated[str, Field(pattern=HASH)]])
_REVIEWS = Listing[int]("reviews", _Id)
_POSTS = Listing[int]("posts", _Id)
_SOURCES = Listing[str]("sources", str)


@router.get("/items", response_model=Page[rows.Item])
def list_items(caller: Reader, wanted: Wanted, status: ItemStatus | None = None) -> Any:
    """Every story seen, newest first."""

    def read(_: Home, db: Db, limit: int, after: _ItemKey | None) -> Iterator[Keyed[_ItemKey]]:
        for item in page_of_items(db, limit, status, after):
            yield Keyed((item.first_seen_at, item.item_hash), -item.first_seen_at.timestamp(), item._asdict())

    return _ITEMS.page(caller, wanted, read)


@router.get("/items/{item}", response_model=rows.Item, responses=documented(400, 404))
def get_item(caller: Reader, item: ItemName) -> Any:
    """One story, with its status and the reason for it."""
    home, found = caller.find(item)
    return labelled(home, {field: getattr(found, field) for field in ListedItem._fields})


def _reviews(home: Home, db: Db, revision_ids: list[int]) -> Iterator[Keyed[int]]:
    if revision_ids:
        refresh_needs(db, home.config, revision_ids)
        for review in load_reviews(db, revision_ids):
            yield Keyed(review.revision_id, review.fresh_from, review_row(review))


@router.get("/reviews", response_model=Page[rows.Review])
def list_reviews(caller: Reader, wanted: Wanted) -> Any:
    """The drafts that wait for a decision, oldest first."""
    return _REVIEWS.page(
        caller, wanted, lambda home, db, limit, after: _reviews(home, db, waiting_revisions(db, limit, after))
    )


@router.get("/reviews/{item}", response_model=rows.Review, responses=documented(400, 404))
def get_review(caller: Reader, item: ItemName) -> Any:
    """One story's drafts, while they wait for a decision."""
    home, found = caller.find(item)
    with connected(home.store) as db:
        for review in _reviews(home, db, waiting_revisions(db, item_hash=found.item_hash)):
            return labelled(home, review.row)
    raise ApiError(404, "not_waiting", f"no draft of this story waits for a decision; its status is {found.status}")


@router.get("/posts", response_model=Page[rows.Post])
def list_posts(
    caller: Reader,
    wanted: Wanted,
    item: Annotated[str | None, Query(pattern="^[0-9a-f]{64}$", description="Only this `item_hash`.")] = None,
) -> Any:
    """One row for each story and channel that was approved, the latest approval first."""

    def read(_: Home, db: Db, limit: int, after: int | None) -> Iterator[Keyed[int]]:
        for post in status_reports.list_posts(db, limit, after, item):
            yield Keyed(post.id, -(post.published_at or post.due_at or now()).timestamp(), post._asdict())

    return _POSTS.page(caller, wanted, read)


@router.get("/sources", response_model=Page[rows.Source])
def list_sources(caller: Reader, wanted: Wanted) -> Any:
    """Each source's health, by name."""

    def read(home: Home, db: Db, limit: int, after: str | None) -> Iterator[Keyed[str]]:
        named = home.config.named_sources
        names = sorted(name for name in named if after is None or name > after)[:limit]
        page = home.config.model_copy(update={"sources": [named[name] for name in names]})
        return (Keyed(row["name"], row["name"], row) for row in source_rows(db, page))

    return _SOURCES.page(caller, wanted, read)
