"""Turns the health figures into things to fix. Pure: the views' rows go in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

from newsposts_dagster.core.text import count, shorten
from newsposts_dagster.reports.health_views import (
    DuplicateFigures,
    PublishingFigures,
    ReviewFigures,
    SourceFigures,
    SpendFigures,
)
from newsposts_dagster.reports.problem_list import RUNNING
from newsposts_dagster.reports.problems import Code, Problem
from newsposts_dagster.reports.sections import percent

Figures = TypeVar("Figures")

ENOUGH = 10  # cases, before a rate means anything

# These are counted, since the section `stuck` lists their rows.
_STUCK = {
    Code.POST_NEEDS_PERSON: ("left for a person", "Settle each on the Schedule, or with newsposts resolve."),
    Code.POST_IN_DOUBT: ("with an unknown outcome", f"{RUNNING} Then run newsposts doctor."),
    Code.POST_OVERDUE: ("overdue", "Run newsposts status to see what holds the channel."),
    Code.DRAFT_FAILED: ("whose draft failed", "Run newsposts doctor, then newsposts review reopen."),
    Code.NOT_DRAFTED: ("not drafted after an hour", "Run newsposts status to see what holds it."),
    Code.NOT_ASKED: ("that no editor was asked about", "Run newsposts doctor to test Slack and mail."),
    Code.NOT_TIMED_OUT: ("still open past the deadline", RUNNING),
}
_NOUNS = {  # the rest are posts
    Code.DRAFT_FAILED: ("story", "stories"),
    Code.NOT_DRAFTED: ("story", "stories"),
    Code.NOT_ASKED: ("draft", "drafts"),
    Code.NOT_TIMED_OUT: ("review", "reviews"),
}
_OF_SOURCES = (Code.SOURCE_FAULT, Code.POLL_FAILED, Code.POLLS_OVERDUE, Code.NOT_POLLED)


@dataclass(frozen=True)
class Fix:
    section: str  # where its figures are
    problem: str
    step: str
    urgent: bool = False  # a problem now, as against a rate that could be better


def advise(rows: Sequence[object], problems: Sequence[Problem]) -> list[Fix]:
    """The problems, and then the rates that could be better. `rows` are those of all the health views."""

    def only(view: type[Figures]) -> list[Figures]:
        return [row for row in rows if isinstance(row, view)]

    fixes = [*_urgent(problems), *_sources(only(SourceFigures)), *_publishing(only(PublishingFigures))]
    fixes += [*_reviews(only(ReviewFigures)), *_duplicates(only(DuplicateFigures))]
    if unpriced := [row for row in only(SpendFigures) if row.unpriced_calls]:
        calls = count(sum(row.unpriced_calls for row in unpriced), "call")
        problem = f"The cost of {calls} to {_named([row.model for row in unpriced])} is unknown."
        fixes.append(Fix("spend", problem, "Set model.price, so that spend and the daily cap count such calls."))
    return fixes


def _named(names: Sequence[str], most: int = 3) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f'"{shorten(name, 60)}"' for name in names[:most]) + more


def _urgent(problems: Sequence[Problem]) -> Iterator[Fix]:
    for code, alike in groupby(problems, lambda problem: problem.code):
        if code in _STUCK:
            (words, step), (one, many) = _STUCK[code], _NOUNS.get(code, ("post", "posts"))
            yield Fix("stuck", f"{count(sum(p.cases for p in alike), one, many)} {words}.", step, urgent=True)
            continue
        for problem in alike:
            section = "sources" if code in _OF_SOURCES else "publishing" if problem.channel else "stuck"
            yield Fix(section, problem.summary, problem.step, urgent=True)


def _sources(rows: list[SourceFigures]) -> Iterator[Fix]:
    failing = [row.source for row in rows if row.outcome in ("failed", "unauthorised")]
    shaky = [r.source for r in rows if r.polls >= ENOUGH and r.failed_polls >= r.polls / 4]
    if shaky := [name for name in shaky if name not in failing]:
        problem = f"A quarter or more of the last day's polls of {_named(shaky)} failed or were throttled."
        yield Fix("sources", problem, "Poll less often, with the source's `every`.")
    if poor := [r.source for r in rows if r.approved + r.rejected >= ENOUGH and (r.approval_rate or 0) <= 0.2]:
        problem = f"Editors rejected at least four in five stories from {_named(poor)}."
        yield Fix("sources", problem, "Narrow the source with `include` or `exclude`, or lower its `weight`.")


def _publishing(rows: list[PublishingFigures]) -> Iterator[Fix]:
    for row in rows:
        name, ended = row.channel, row.published + row.failed + row.expired
        if row.expired and row.expired >= ended / 10:
            problem = f'{count(row.expired, "approved post")} for "{name}" expired unsent.'
            yield Fix("publishing", problem, "Loosen the channel's pacing, approve fewer, or raise max_age.")
        if ended >= ENOUGH and row.failed >= ended / 10:
            problem = f'{row.failed:,} of {ended:,} posts for "{name}" failed.'
            yield Fix("publishing", problem, "Read their errors in newsposts posts, and run newsposts doctor.")
        elif ended >= ENOUGH and row.retried >= ended / 4:
            problem = f'{count(row.retried, "post")} for "{name}" took more than one attempt.'
            yield Fix("publishing", problem, "Check the server, or raise the channel's min_gap.")


def _reviews(rows: list[ReviewFigures]) -> Iterator[Fix]:
    answered = [(row, row.drafts - row.timed_out - row.lapsed) for row in rows]
    for row, seen in answered:
        name = row.name
        if row.per == "all" and row.drafts >= ENOUGH and row.timeout_rate >= 0.25:
            step = "Set review.hours to when editors work, lower review.max_per_day, or raise review.timeout."
            yield Fix("reviews", f"{percent(row.timeout_rate)} of drafts timed out undecided.", step)
        if seen < ENOUGH:
            continue
        if row.per == "all" and row.rejected >= seen / 2:
            problem = f"Editors rejected {row.rejected:,} of the {seen:,} drafts that they answered."
            yield Fix("reviews", problem, "Write a `relevance` brief, or filter the sources.")
        if row.per == "channel" and (rewritten := row.edited + row.redrafted) >= seen * 0.3:
            problem = (
                f'Editors edited or sent back {rewritten:,} of the {seen:,} drafts for "{name}" that they answered.'
            )
            yield Fix("reviews", problem, "Put what they keep changing into the channel's `tone`, or the prompt.")
    for per in ("model", "prompt"):
        kept = sorted((r.unchanged / seen, r.name) for r, seen in answered if r.per == per and seen >= ENOUGH)
        if kept and kept[-1][0] - kept[0][0] >= 0.2:
            (low, worst), (high, best) = kept[0], kept[-1]
            took = f'Editors took {percent(low)} of drafts unchanged from {per} "{worst}"'
            problem = f'{took}, and {percent(high)} from "{best}".'
            yield Fix("reviews", problem, "Keep to the better one; newsposts preview shows drafts side by side.")


def _duplicates(rows: list[DuplicateFigures]) -> Iterator[Fix]:
    for row in rows:
        if row.decided >= ENOUGH and row.agreement_rate < 0.5:
            approved = f"Editors approved {row.decided - row.agreed:,} of {row.decided:,} stories"
            if row.caller == "flag":
                yield Fix("duplicates", f"{approved} flagged as duplicates.", "Raise duplicates.threshold.")
            elif row.called == "rehash":
                step = "Keep duplicates.judge at `shadow`, or try another model."
                yield Fix("duplicates", f"{approved} that the judge called a rehash.", step)
