"""Counts what the platforms hold, and only then asks the ledger about it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from benchmarks.campaign.editor import Editor
from benchmarks.campaign.stories import Part
from benchmarks.campaign.witness import Witness

MUST_BE_ZERO = ("duplicates", "unapproved", "missing from ledger", "not on platform", "unsettled")  # of `audit`
BREACHES = (*MUST_BE_ZERO, "out of order", "early", "lost", "not corrected", "not retracted", "held for nothing")


def audit(live: Mapping[str, str], approved: Mapping[Part, str], rows: Sequence[Any], asked: set[int]) -> Counter[str]:
    """`live` maps the platform's ids to texts, and `approved` each part to the text that was approved.

    `asked` holds the posts that an editor settled.
    """
    copies = Counter(map(Part.of, live.values()))
    published = {row.platform_post_id for row in rows if row.state == "published"}
    doubted = [row for row in rows if row.doubted]
    return Counter(
        {
            "deliveries": sum(not part.number for part in approved),
            "replies": sum(bool(part.number) for part in approved),
            "in doubt": len(doubted),
            "adopted": sum(row.state == "published" and not row.repeated and row.id not in asked for row in doubted),
            "repeated safely": sum(
                row.state == "published" and row.repeated and row.id not in asked for row in doubted
            ),
            "settled by a person": sum(row.state == "published" and row.id in asked for row in rows),
            "to a person": sum(row.state in ("needs_person", "failed") for row in rows),
            "duplicates": copies.total() - len(copies),
            "unapproved": sum(approved.get(Part.of(text)) != text for text in live.values()),
            "missing from ledger": len(live.keys() - published) + abs(len(approved) - len(rows)),
            "not on platform": len(published - live.keys()),
            "unsettled": sum(row.state not in ("published", "needs_person", "failed") for row in rows),
        }
    )


def judge(account: str, witness: Witness, editor: Editor, rows: Sequence[Any]) -> tuple[Counter[str], list[str]]:
    """One account's counts, and what the ledger says of each thread that went wrong."""
    approved, live = editor.approved[account], witness.look()
    changed = {story: change for (name, story), change in editor.changes.made.items() if name == account}
    retracted = {story for story, change in changed.items() if change == "retract"}
    shown = {Part.of(form): form for form in live.values()}
    wanted = {part: forms[-1] for part, forms in approved.items() if part.story not in retracted}
    wrong = {
        "lost": wanted.keys() - shown.keys(),
        "not corrected": {part for part in wanted if shown.get(part) in approved[part][:-1]},
        "not retracted": {part for part in shown if part.story in retracted},
        "early": {Part(story, 0) for story in witness.early(editor.not_before)},
        **witness.breaches(approved),
    }
    standing = {post_id: form for post_id, form in live.items() if Part.of(form).story not in retracted}
    own = [row for row in rows if Part.of(row.final_text).story not in retracted]
    counts = audit(standing, wanted, own, {row.id for row in own if row.resent})
    for name, parts in wrong.items():  # the witness has also seen what is no longer live
        counts[name] = len(parts)
    unsettled = [row for row in rows if row.state not in (("published",) if row in own else ("retracted", "dropped"))]
    counts["unsettled"] += sum(row not in own for row in unsettled)
    counts["deliveries"] += len(retracted)
    counts["with images"] = len(witness.with_images)
    counts.update(f"{change}ed" for change in changed.values())
    counts["deleted by hand"] = editor.changes.deleted_by_hand[account]

    faults = {part.story: f"{name} {part.number}" for name, parts in wrong.items() for part in parts}
    faults = {Part.of(row.final_text).story: "unsettled" for row in unsettled} | faults
    trails = [
        f"{row.channel}, story {story} ({faults[story]}), part {row.part}: {row.state}; {row.trail}; {row.requests}"
        for row in rows
        if (story := Part.of(row.final_text).story) in faults
    ]
    return counts, trails
