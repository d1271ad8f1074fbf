"""What `review.senior_for` reserves for a senior, in a story and in the text that would go out."""

import html
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import regex
from pydantic import Field

from newsposts_dagster.core.settings import Settings, Words
from newsposts_dagster.rules.phrases import fold, has_phrase

Cause = Literal["word", "category", "source", "channel"]

_JOINS = regex.compile(r"_|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})|(?<=\p{L})(?=\d)|(?<=\d)(?=\p{L})")
_MARKUP = regex.compile(r"[*_`\\\[]|\](?:\([^)\s]{0,2000}\))?")


class Reservation(NamedTuple):
    cause: Cause
    subject: str  # as `senior_for` has it
    channel: str | None = None  # None if it is in the story, and so holds on every channel

    def __str__(self) -> str:
        match self.cause:
            case "word":
                return f"{f'the text for {self.channel}' if self.channel else 'the story'} says “{self.subject}”"
            case "category":
                return f"it is filed under {self.subject}"
            case "source":
                return f"it is from {self.subject}"
        return f"it goes to {self.channel}"


@dataclass(frozen=True)
class Material:
    """What a story is, or what one channel would show."""

    texts: Collection[str]
    categories: Collection[str] = ()
    sources: Collection[str] = ()


class SeniorFor(Settings):
    words: Words = Field([], description="Words or phrases, in the story or in any text that would go out.")
    categories: Words = Field([], description="Categories that a feed gives the story, or an article's tags.")
    sources: Words = Field([], description="Stories that any of these sources has carried.")
    channels: Words = Field([], description="Every post on these channels.")

    @property
    def is_set(self) -> bool:
        return bool(self.words or self.categories or self.sources or self.channels)

    def reservations(self, story: Material, drafts: Mapping[str, Material]) -> set[Reservation]:
        """What the story itself has is not listed again for each channel."""
        of_story = self._found(story)
        found = {Reservation(*each) for each in of_story}
        for name, draft in drafts.items():
            found |= {Reservation(*each, name) for each in self._found(draft) - of_story}
        return found | {Reservation("channel", name, name) for name in drafts if name in self.channels}

    def _found(self, material: Material) -> set[tuple[Cause, str]]:
        said = fold(_readings([*material.texts, *material.categories])) if self.words else ""
        filed = fold(_readings(material.categories))
        found: set[tuple[Cause, str]] = {("source", name) for name in self.sources if name in material.sources}
        found |= {("word", word) for word in self.words if has_phrase(said, word)}
        return found | {("category", name) for name in self.categories if has_phrase(filed, name)}


def _readings(texts: Iterable[str]) -> str:
    """A line for each way in which a reader would see a text: as typed, as Markdown shows it, and #WordByWord."""
    readings = (each for text in texts for each in (text, html.unescape(_MARKUP.sub("", text)), _JOINS.sub(" ", text)))
    return "\n".join(" ".join(reading.split()) for reading in dict.fromkeys(readings))
