"""Lays a digest out as HTML, as plain text and for Slack. Outside text stays text in each."""

import json
from functools import cache, partial

from newsposts_dagster.clients.slack.blocks import Block, line, rich, words
from newsposts_dagster.core.templates import load_templates
from newsposts_dagster.core.text import count, one_line, shorten
from newsposts_dagster.digest.content import Digest, DigestEntry

MOST_SOURCES_NAMED = 20
SLACK_ROOM = 11_000  # bytes of blocks as JSON; Slack states no limit, and has refused messages a little longer
LONGEST_SLACK_LINK = 1000
NOTHING = "No new stories were found."


def _date(digest: Digest) -> str:
    return f"{digest.day:%A} {digest.day.day} {digest.day:%B %Y}{', so far' if digest.partial else ''}"


def _scope(digest: Digest) -> str:
    chosen_from = count(digest.stories, "story", "stories")
    return f"{count(len(digest.entries), 'event')} from {chosen_from}" if digest.entries else NOTHING


def _footnote(digest: Digest) -> list[str]:
    named = [one_line(f"{shorten(bad.source, 80)} {bad.trouble}") for bad in digest.bad_sources[:MOST_SOURCES_NAMED]]
    more = len(digest.bad_sources) - len(named)
    return named + [f"and {more:,} more"] * (more > 0)


def _facts(entry: DigestEntry) -> str:
    outlets = count(entry.outlets, "source") if entry.outlets > 1 else None
    confidence = None if entry.confidence is None else f"confidence {entry.confidence:.0%}"
    return " · ".join(filter(None, (entry.category, outlets, confidence)))


def _caution(entry: DigestEntry) -> str:
    if not entry.needs_review:
        return ""
    if not entry.key_points:
        return "Needs review: the model gave no usable summary, so this is the source's own headline."
    return shorten(f"Needs review: {'; '.join(entry.problems)}", 400)


_templates = cache(
    partial(load_templates, "newsposts_dagster.digest", one_line=one_line, facts=_facts, caution=_caution)
)


def _render(name: str, digest: Digest) -> str:
    by_model = any(entry.key_points for entry in digest.entries)
    parts = {"date": _date(digest), "scope": _scope(digest), "footnote": _footnote(digest), "by_model": by_model}
    return _templates().get_template(name).render(digest=digest, **parts)


def subject(digest: Digest) -> str:
    lead = f": {shorten(digest.entries[0].title, 90)}" if digest.entries else ""
    return one_line(f"{digest.title}, {digest.day.day} {digest.day:%b}{lead}")


def as_html(digest: Digest) -> str:
    return _render("digest.html", digest)


def as_text(digest: Digest) -> str:
    return _render("digest.txt", digest)


def _slack_entry(number: int, entry: DigestEntry, *, brief: bool) -> list[Block]:
    lines = [] if brief else [entry.summary, *(f"• {point.text}" for point in entry.key_points), _facts(entry)]
    parts = [words(f"{number}. {one_line(entry.title)}\n", bold=True)]
    parts += [words(f"{text}\n") for text in (*lines, _caution(entry)) if text]
    for item in entry.inputs[: 1 if brief else None]:
        if len(item.link) <= LONGEST_SLACK_LINK:
            parts += [{"type": "link", "url": item.link, "text": item.outlet}, words(" ")]
    return parts


def _slack_message(digest: Digest, entries: list[list[Block]]) -> list[Block]:
    notes = [f"{left} more did not fit here."] if (left := len(digest.entries) - len(entries)) else []
    notes += [f"Sources that had a bad day: {'; '.join(footnote)}."] if (footnote := _footnote(digest)) else []
    return [
        rich(line(words(shorten(digest.title, 150), bold=True), words(f" · {_date(digest)} · {_scope(digest)}"))),
        *(rich(line(*parts)) for parts in entries),
        *(rich(line(words(shorten(note, 1500), italic=True))) for note in notes),
    ]


def as_slack_blocks(digest: Digest) -> list[Block]:
    """Rich text only, which Slack shows literally. To fit, the lower entries shrink to headlines, and then go."""
    entries = [_slack_entry(number, entry, brief=False) for number, entry in enumerate(digest.entries, 1)]

    def too_long() -> bool:
        return len(json.dumps(_slack_message(digest, entries), ensure_ascii=False).encode()) > SLACK_ROOM

    for place in reversed(range(len(entries))):
        if too_long():
            entries[place] = _slack_entry(place + 1, digest.entries[place], brief=True)
    while entries and too_long():
        entries.pop()
    return _slack_message(digest, entries)
