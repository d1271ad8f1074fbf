"""What has changed between two readings of a story's page, as far as a post about it is concerned."""

from collections.abc import Mapping, Sequence

from newsposts_dagster.rules.meaning import changes_meaning
from newsposts_dagster.rules.page_match import RELATED, covers, segments, share

# Keys among a page's headlines.
HEADING = "h1"
TAB = "title"

TEXT_STANDS = 0.7  # share of the text's length
LONGEST_NOTICE = 600  # characters


def _core(headline: str, announced: str) -> list[str]:
    """The segments that are the headline itself, without the site's name or a label."""
    parts = segments(headline)
    return [part for part in parts if covers(announced, part)] or sorted(parts, key=len)[-1:]


def still_says(old: str, new: str, announced: str, story: str = "") -> bool:
    """Whether the new title holds the old headline, whatever stands beside it."""
    offered = segments(new)
    return not changes_meaning(old, new, story) or all(
        any(not changes_meaning(part, other, story) for other in offered) for part in _core(old, announced)
    )


def changed_headline(
    old: Mapping[str, str], new: Mapping[str, str], announced: str, story: str, *, text_stands: bool
) -> tuple[str, str] | None:
    """The old and the new words. Each mapping has a page's headlines by their tag, and like is compared with like.

    Sites try out their <title> on search engines, so it counts only where it is all there is. A new headline that
    has nothing to do with the story is a banner's or a wall's, unless the text stands and no old headline is left.
    """

    def differs(tag: str) -> bool:
        if tag == HEADING:  # nothing stands beside it, so an added label such as "[Corrected]" counts
            return changes_meaning(old[tag], new[tag], story)
        return not still_says(old[tag], new[tag], announced, story)

    shared = sorted(old.keys() & new.keys(), key=lambda tag: (tag != HEADING, tag))
    changed = [(old[tag], new[tag]) for tag in [tag for tag in shared if tag != TAB] or shared if differs(tag)]
    if not (text_stands and all(map(differs, shared))):
        changed = [(was, now) for was, now in changed if share(now, f"{was} {story}") >= RELATED]
    return next(iter(changed), None)


def notice_in_place_of(opening: str, length: int, text: str) -> str:
    """The new text, if it is a short one that is not the start of the old."""
    is_short = len(text) < min(length * TEXT_STANDS, LONGEST_NOTICE)
    return text if is_short and not covers(opening, text) else ""


def added_notes(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """A note whose time or figures have moved on, as in "Updated: 14:05", is not a new one."""

    def words(note: str) -> str:
        return "".join(character for character in note if not character.isdigit())

    return [note for note in new if all(changes_meaning(words(known), words(note)) for known in old)]
