"""Counts what the platforms hold, and only then asks the ledger about it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from benchmarks.campaign.faults import matches
from newsposts_dagster.core.clock import now
from newsposts_dagster_tests.fakes.platform import FakePlatform
from newsposts_dagster_tests.fakes.server import Request, Response

MUST_BE_ZERO = ("duplicates", "unapproved", "missing from ledger", "not on platform", "unsettled")  # of `audit`
BREACHES = (*MUST_BE_ZERO, "early", "lost", "held for nothing")

_STORY = re.compile(r"story.number.(\d+)", re.IGNORECASE)  # also in a slug


def story_number(text: str) -> str:
    return _STORY.search(text)[1]


def with_file(text: str, digest: str | None) -> str:
    return f"{text} {digest}" if digest else text


class Witness:
    """Notes, on the platform's side, when each story first became public."""

    def __init__(self, fake: FakePlatform) -> None:
        self.public_at: dict[str, datetime] = {}
        work = fake._work

        def watched(request: Request) -> Response:
            with fake.lock:
                response = work(request)
                if matches(request, fake.publishing):
                    # A repository's commits are far quicker to list than its pages.
                    for number in _STORY.findall("\n".join(fake.subjects if hasattr(fake, "subjects") else fake.texts)):
                        self.public_at.setdefault(number, now())
                return response

        fake._work = watched

    def early(self, not_before: Mapping[str, datetime]) -> dict[str, timedelta]:
        """By how much, for each story that was."""
        ahead = {number: not_before.get(number, time) - time for number, time in self.public_at.items()}
        return {number: by for number, by in ahead.items() if by > timedelta(0)}


def audit(live: Mapping[str, str], approved: Mapping[str, str], rows: Sequence[Any], asked: set[int]) -> Counter[str]:
    """`live` maps the platform's ids to texts, and `approved` story numbers to the text that was approved.

    `asked` holds the posts that an editor settled.
    """
    copies = Counter(story_number(text) for text in live.values())
    published = {row.platform_post_id for row in rows if row.state == "published"}
    doubted = [row for row in rows if row.doubted]
    return Counter(
        {
            "deliveries": len(approved),
            "in doubt": len(doubted),
            "adopted": sum(row.state == "published" and not row.repeated and row.id not in asked for row in doubted),
            "repeated safely": sum(
                row.state == "published" and row.repeated and row.id not in asked for row in doubted
            ),
            "settled by a person": sum(row.state == "published" and row.id in asked for row in rows),
            "to a person": sum(row.state in ("needs_person", "failed") for row in rows),
            "duplicates": copies.total() - len(copies),
            "unapproved": sum(approved.get(story_number(text)) != text for text in live.values()),
            "missing from ledger": len(live.keys() - published) + abs(len(approved) - len(rows)),
            "not on platform": len(published - live.keys()),
            "unsettled": sum(row.state not in ("published", "needs_person", "failed") for row in rows),
        }
    )
