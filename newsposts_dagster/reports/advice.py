"""Turns the health figures into things to fix. Pure: the views' rows go in."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from newsposts_dagster.core.clock import spell
from newsposts_dagster.core.text import count, shorten
from newsposts_dagster.reports.sections import Row, percent

Tables = Mapping[str, Sequence[Row]]

ENOUGH = 10  # cases, before a rate means anything
NOT_POLLED = timedelta(days=1)

_RUNNING = "Check that newsposts up is running."
_STUCK = {
    "needs a person": ("post", "posts", "left for a person", "Settle each on the Schedule, or with newsposts resolve."),
    "post in doubt": ("post", "posts", "with an unknown outcome", f"{_RUNNING} Then run newsposts doctor."),
    "post overdue": ("post", "posts", "overdue", "Run newsposts status to see what holds the channel."),
    "draft failed": ("story", "stories", "whose draft failed", "Run newsposts doctor, then newsposts review reopen."),
    "not drafted": ("story", "stories", "not drafted after an hour", "Run newsposts status to see what holds it."),
    "not asked": ("draft", "drafts", "that no editor was asked about", "Run newsposts doctor to test Slack and mail."),
    "not timed out": ("review", "reviews", "still open past the deadline", _RUNNING),
}


@dataclass(frozen=True)
class Fix:
    section: str  # where its figures are
    problem: str
    step: str
    urgent: bool = False  # something is broken now, as against a rate that could be better


def advise(tables: Tables, at: datetime) -> list[Fix]:
    """The urgent ones first."""
    fixes = [*_stuck(tables), *_sources(tables, at), *_publishing(tables), *_reviews(tables), *_duplicates(tables)]
    if unpriced := [row for row in tables["spend"] if row["unpriced_calls"]]:
        calls = count(sum(row["unpriced_calls"] for row in unpriced), "call")
        problem = f"The cost of {calls} to {_named([row['model'] for row in unpriced])} is unknown."
        fixes.append(Fix("spend", problem, "Set model.price, so that spend and the daily cap count such calls."))
    return sorted(fixes, key=lambda fix: not fix.urgent)


def _named(names: Sequence[str], most: int = 3) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f'"{shorten(name, 60)}"' for name in names[:most]) + more


def _stuck(tables: Tables) -> Iterator[Fix]:
    found = Counter(row["problem"] for row in tables["stuck"])
    for problem, (one, many, words, step) in _STUCK.items():
        if found[problem]:
            yield Fix("stuck", f"{count(found[problem], one, many)} {words}.", step, urgent=True)


def _sources(tables: Tables, at: datetime) -> Iterator[Fix]:
    rows = tables["sources"]
    if rows and (idle := at - max(row["polled_at"] for row in rows)) > NOT_POLLED:
        yield Fix("sources", f"Nothing has been polled for {spell(idle)}.", _RUNNING, urgent=True)
    if failing := [row["source"] for row in rows if row["outcome"] in ("failed", "unauthorised")]:
        step = "Run newsposts doctor, then correct or remove what it cannot read."
        yield Fix("sources", f"The last poll of {_named(failing)} failed.", step, urgent=True)
    shaky = [r["source"] for r in rows if r["polls"] >= ENOUGH and r["failed_polls"] >= r["polls"] / 4]
    if shaky := [name for name in shaky if name not in failing]:
        problem = f"A quarter or more of the last day's polls of {_named(shaky)} failed or were throttled."
        yield Fix("sources", problem, "Poll less often, with the source's `every`.")
    if poor := [r["source"] for r in rows if r["approved"] + r["rejected"] >= ENOUGH and r["approval_rate"] <= 0.2]:
        problem = f"Editors rejected at least four in five stories from {_named(poor)}."
        yield Fix("sources", problem, "Narrow the source with `include` or `exclude`, or lower its `weight`.")


def _publishing(tables: Tables) -> Iterator[Fix]:
    for row in tables["publishing"]:
        name, ended = row["channel"], row["published"] + row["failed"] + row["expired"]
        if row["expired"] and row["expired"] >= ended / 10:
            problem = f'{count(row["expired"], "approved post")} for "{name}" expired unsent.'
            yield Fix("publishing", problem, "Loosen the channel's pacing, approve fewer, or raise max_age.")
        if ended >= ENOUGH and row["failed"] >= ended / 10:
            problem = f'{row["failed"]:,} of {ended:,} posts for "{name}" failed.'
            yield Fix("publishing", problem, "Read their errors in newsposts posts, and run newsposts doctor.")
        elif ended >= ENOUGH and row["retried"] >= ended / 4:
            problem = f'{count(row["retried"], "post")} for "{name}" took more than one attempt.'
            yield Fix("publishing", problem, "Check the server, or raise the channel's min_gap.")


def _reviews(tables: Tables) -> Iterator[Fix]:
    answered = [(row, row["drafts"] - row["timed_out"] - row["lapsed"]) for row in tables["reviews"]]
    for row, seen in answered:
        name = row["name"]
        if row["per"] == "all" and row["drafts"] >= ENOUGH and row["timeout_rate"] >= 0.25:
            step = "Set review.hours to when editors work, lower review.max_per_day, or raise review.timeout."
            yield Fix("reviews", f"{percent(row['timeout_rate'])} of drafts timed out undecided.", step)
        if seen < ENOUGH:
            continue
        if row["per"] == "all" and row["rejected"] >= seen / 2:
            problem = f"Editors rejected {row['rejected']:,} of the {seen:,} drafts that they answered."
            yield Fix("reviews", problem, "Write a `relevance` brief, or filter the sources.")
        if row["per"] == "channel" and (rewritten := row["edited"] + row["redrafted"]) >= seen * 0.3:
            problem = (
                f'Editors edited or sent back {rewritten:,} of the {seen:,} drafts for "{name}" that they answered.'
            )
            yield Fix("reviews", problem, "Put what they keep changing into the channel's `tone`, or the prompt.")
    for per in ("model", "prompt"):
        kept = sorted((r["unchanged"] / seen, r["name"]) for r, seen in answered if r["per"] == per and seen >= ENOUGH)
        if kept and kept[-1][0] - kept[0][0] >= 0.2:
            (low, worst), (high, best) = kept[0], kept[-1]
            problem = (
                f'Editors took {percent(low)} of drafts unchanged from {per} "{worst}", '
                f'and {percent(high)} from "{best}".'
            )
            yield Fix("reviews", problem, "Keep to the better one; newsposts preview shows drafts side by side.")


def _duplicates(tables: Tables) -> Iterator[Fix]:
    for row in tables["duplicates"]:
        if row["decided"] >= ENOUGH and row["agreement_rate"] < 0.5:
            approved = f"Editors approved {row['decided'] - row['agreed']:,} of {row['decided']:,} stories"
            if row["caller"] == "flag":
                yield Fix("duplicates", f"{approved} flagged as duplicates.", "Raise duplicates.threshold.")
            elif row["called"] == "rehash":
                step = "Keep duplicates.judge at `shadow`, or try another model."
                yield Fix("duplicates", f"{approved} that the judge called a rehash.", step)
