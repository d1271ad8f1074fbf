"""The results as Markdown, for docs/guarantees.md."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from benchmarks.campaign.guards import GUARDS
from benchmarks.campaign.rounds import Results

_ALWAYS_SHOWN = (
    *("deliveries", "replies", "with images", "in doubt", "adopted", "repeated safely", "settled by a person"),
    *("duplicates", "out of order", "unapproved", "early", "lost"),
)


def _table(head: Sequence[str], rows: Iterable[Sequence[str | int]]) -> str:
    rows = list(rows)
    rule = "|" + "".join("--:|" if isinstance(cell, int) else "---|" for cell in rows[0])
    lines = [" | ".join(f"{cell:,}" if isinstance(cell, int) else cell for cell in row) for row in (head, *rows)]
    return "\n".join([f"| {lines[0]} |", rule, *(f"| {line} |" for line in lines[1:])])


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {number:,}" for name, number in Counter(counts).most_common()) or "none"


def campaign_table(results: Results) -> str:
    """A rarer kind of breach gets a column only when it has occurred."""
    columns = list(dict.fromkeys([*_ALWAYS_SHOWN, *results.breaches]))
    kinds = (*sorted(results.kinds.items()), ("**All**", results.total))
    rows = ([kind, *(counts[column] for column in columns)] for kind, counts in kinds)
    table = _table(["Platform", *map(str.capitalize, columns)], rows)
    changes = {name: results.total[name] for name in ("corrected", "retracted", "deleted by hand")}
    spared = [route for route, faults in results.struck.items() if not faults]
    lines = (
        f"Changes: {_listed(changes)}",
        f"Faults: {_listed(results.faults)}",
        f"Routes that met a fault: {len(results.struck) - len(spared)}. Routes that met none: {', '.join(spared) or 0}",
        f"The operator's steps: {_listed(results.steps)}",
    )
    return "\n\n".join([table, *(f"{line}." for line in lines)])


def guards_table(breaches: Mapping[str, Mapping[str, int]]) -> str:
    """`breaches` holds those of the round without each guard."""
    rows = (
        [f"`{name}`", GUARDS[name].without_it, GUARDS[name].breach.capitalize(), found.get(GUARDS[name].breach, 0)]
        for name, found in breaches.items()
    )
    return _table(["Guard", "Without it", "Breach", "Posts"], rows)
