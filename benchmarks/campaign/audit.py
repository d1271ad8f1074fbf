"""Counts what the platforms hold, and only then asks the ledger about it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

COLUMNS = (
    "deliveries",
    "in doubt",
    "adopted",
    "repeated safely",
    "found late",
    "to a person",
    "duplicates",
    "unapproved",
    "missing from ledger",
    "not on platform",
    "unsettled",
)
MUST_BE_ZERO = COLUMNS[6:]

_STORY = re.compile(r"Story number (\d+)")


def audit(live: Mapping[str, str], approved: Mapping[str, str], rows: Sequence[Any], asked: set[int]) -> Counter[str]:
    """`live` maps the platform's ids to texts, and `approved` story numbers to the text that was approved.

    `asked` holds the posts that were waiting for a person before the last look-up.
    """
    copies = Counter(_STORY.search(text)[1] for text in live.values())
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
            "found late": sum(row.state == "published" and row.id in asked for row in rows),
            "to a person": sum(row.state in ("needs_person", "failed") for row in rows),
            "duplicates": copies.total() - len(copies),
            "unapproved": sum(approved.get(_STORY.search(text)[1]) != text for text in live.values()),
            "missing from ledger": len(live.keys() - published) + len(approved) - len(rows),
            "not on platform": len(published - live.keys()),
            "unsettled": sum(row.state not in ("published", "needs_person", "failed") for row in rows),
        }
    )
