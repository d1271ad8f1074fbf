"""What is taken from a story's page."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class OfferedImage(NamedTuple):
    url: str
    alt: str = ""


@dataclass(frozen=True)
class SourcePage:
    """What the page does not give is empty. A page that is not the story gives a draft only its `problem`."""

    text: str = ""
    problem: str | None = None  # why there is no text
    is_story: bool = False
    title: str = ""  # the one it offers for link previews
    heading: str = ""  # the one above its text, or else in the browser's tab
    description: str = ""
    images: tuple[OfferedImage, ...] = ()  # in the page's order of preference
    canonical_url: str | None = None  # as the page claims it: absolute, but it may name any site
    link: str | None = None  # the publisher's own address, if the link that was asked for only stands for it
    landed: str | None = None  # where the link's redirects end, whatever is there

    status: int | None = None  # None if no answer came
    dead: bool = False  # the site says that there is no such page, or sends it to its front page
    detour: bool = False  # the link is sent elsewhere for the time being, as it is to a wall
    stand_in: str = ""  # the headline, or else the first words, of what it shows in the story's place
    headlines: Mapping[str, str] = field(default_factory=dict)  # by the tag that holds each
    other_headlines: Mapping[str, str] = field(default_factory=dict)  # those that do not seem to be the story's
    notes: tuple[str, ...] = ()  # corrections and editors' notes
    validators: Mapping[str, str] = field(default_factory=dict)  # the headers that ask whether it has changed


UNREAD = SourcePage()
