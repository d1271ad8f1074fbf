"""Finds the changes that editors make to one story after another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import Literal, NamedTuple, Protocol

import regex

from newsposts_dagster.rules.story_words import names_in, stems_of, with_hashtags_apart, words_of

LEAST_STORIES = 2
LONGEST_SWAP = 3  # tokens
LONGEST_LABEL = 8  # tokens of an opening label or a sign-off

_TOKEN = regex.compile(r"[#@]?\w+(?:['’-]\w+)*|(?=\S)\X")
_LABEL = regex.compile(r"(?<=[.!?…\n]\s*)\w[^.!?…:\n]{0,40}:(?=\s)")  # opens a later sentence
_EXPRESSIVE = regex.compile(r"[!?…\p{So}]")


class Edit(Protocol):
    @property
    def event(self) -> str: ...  # two edits of one event's stories are no habit
    @property
    def story(self) -> str: ...
    @property
    def drafted(self) -> str | None: ...
    @property
    def approved(self) -> str: ...


class Change(NamedTuple):
    kind: Literal["replace", "delete", "start", "label", "end", "hashtag"]
    old: str = ""
    new: str = ""

    @property
    def rule(self) -> str:
        """As a rule of house style."""
        return {
            "replace": f'Write "{self.new}", not "{self.old}".',
            "delete": f'Leave out "{self.old}".',
            "start": f'Start with "{self.new}".',
            "label": f'Use the label "{self.new}".',
            "end": f'End with "{self.new}".',
            "hashtag": f"Add the hashtag {self.new}.",
        }[self.kind]


def _edits_by_change(edits: Iterable[Edit]) -> dict[Change, list[Edit]]:
    """Only the changes that were made to several events' stories."""
    made = defaultdict(list)
    for edit in edits:
        for change in _changes(edit.story, edit.drafted, edit.approved) if edit.drafted else ():
            made[change].append(edit)
    return {change: each for change, each in made.items() if _events(each) >= LEAST_STORIES}


def _events(edits: Iterable[Edit]) -> int:
    return len({edit.event for edit in edits})


def house_style(edits: Iterable[Edit]) -> list[Change]:
    """The repeated changes whose new words were taken from none of their stories, and so are no fact of one."""
    made = _edits_by_change(edits)
    return [change for change in made if change.new and not any(_is_from(change, edit) for edit in made[change])]


def _is_from(change: Change, edit: Edit) -> bool:
    told, words = f"{edit.story}\n{edit.drafted}", words_of(with_hashtags_apart(change.new))
    is_its_words = change.kind == "hashtag" and "".join(words) in "".join(words_of(told))
    return is_its_words or not names_in(told).isdisjoint(words)


def repeated_changes(edits: Iterable[Edit]) -> dict[Change, int]:
    """Each with the number of stories that got it, most first."""
    repeated = {change: _events(each) for change, each in _edits_by_change(edits).items()}

    def is_part_of_another(change: Change) -> bool:
        return change.kind in ("start", "end") and any(
            other.kind == change.kind and change.new in other.new and other != change and stories == repeated[change]
            for other, stories in repeated.items()
        )

    kept = [change for change in repeated if not is_part_of_another(change)]
    return {change: repeated[change] for change in sorted(kept, key=lambda change: (-repeated[change], change))}


def _changes(story: str, before: str, after: str) -> Iterator[Change]:
    old, new = list(_TOKEN.finditer(before)), list(_TOKEN.finditer(after))
    steps = SequenceMatcher(None, [t[0] for t in old], [t[0] for t in new], autojunk=False).get_opcodes()
    for step, a, b, c, d in steps:
        was, now = _phrase(old[a:b]), _phrase(new[c:d])
        if step in ("replace", "delete") and max(b - a, d - c) <= LONGEST_SWAP and _says_something(was):
            yield Change("replace", was, now) if now else Change("delete", was)
    had, facts = {token[0] for token in old}, stems_of(story) | stems_of(before)
    yield from (Change("hashtag", new=t[0]) for t in new if t[0][0] == "#" and t[0][1:] and t[0] not in had)
    labels = [Change("label", new=label) for label in _LABEL.findall(after)]
    for length in range(1, min(LONGEST_LABEL, len(new)) + 1):
        opening, closing = _phrase(new[:length]), _phrase(new[-length:])
        # A label is set off by a mark. A first word that was merely changed is not.
        labels += [] if opening[-1].isalnum() and steps[0][0] != "insert" else [Change("start", new=opening)]
        labels += [] if closing[0] in ".,;:!?" else [Change("end", new=closing)]
    for change in labels:
        is_added = change.new not in before and "#" not in change.new and not stems_of(change.new) & facts
        if is_added and _says_something(change.new):
            yield change


def _phrase(tokens: list[regex.Match[str]]) -> str:
    return " ".join(tokens[0].string[tokens[0].start() : tokens[-1].end()].split()) if tokens else ""


def _says_something(phrase: str) -> bool:
    """Commas and small words come and go with any rewording."""
    return bool(stems_of(phrase) or _EXPRESSIVE.search(phrase))
