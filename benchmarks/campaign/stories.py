"""The campaign's stories: what each post holds, and how to tell from its text which part of which story it is."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from newsposts_dagster.actions.revise import edit
from newsposts_dagster.channels.kinds import channel_class
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.post_parts import Edit
from newsposts_dagster_tests.channels.wired import stored_images
from newsposts_dagster_tests.fakes.platform import Details, FakePlatform
from newsposts_dagster_tests.newsroom import EDITOR, Newsroom

STORY = re.compile(r"story.number.(\d+)(?:, reply (\d+))?", re.IGNORECASE)  # also in a slug


class Part(NamedTuple):
    story: int
    number: int  # 0 for the first post

    @classmethod
    def of(cls, text: str) -> "Part":
        found = STORY.search(text)
        return cls(int(found[1]), int(found[2] or 0))


def title_of(story: int) -> str:
    return f"Story number {story} (R&D) café"


def add_threads_and_images(room: Newsroom, fakes: Mapping[str, FakePlatform]) -> None:
    """Two stories in three get two or three replies, and two in five get one to four images, where a channel can."""
    for item in room.sql("SELECT item_hash, title, link FROM items WHERE link <> '' AND kind = 'story'"):
        story = Part.of(item.title).story
        replies = [f"Story number {story}, reply {n} (R&D)" for n in range(1, 3 + story % 2)] if story % 3 else []
        alts = [f"Image {n} of story {story}" for n in range(story % 5)] if story % 2 == 0 else []
        images, edits = stored_images(room.db, *alts), {}
        for name, fake in fakes.items():
            own = replies if fake.takes_replies else [], images if fake.takes_images else []
            if any(own):
                warning = "Storm damage" if story % 4 == 0 and not room.config.channels[name].cannot_warn else None
                edits[name] = Edit(f"{item.title} {item.link}", *own, warning)
        if edits:
            edit(room.db, room.config, EDITOR, item.item_hash, edits)


def _whole(text: str, file: str | None, details: Details) -> str:
    """All that is public of a part, to compare as one text."""
    return " ".join(map(str, filter(None, (text, file, details.images, details.warning))))


def as_shown(fake: FakePlatform, post_id: str, text: str) -> str:
    return _whole(text, fake.takes_clips and fake.digest_of(post_id), fake.details(post_id))


def as_approved(draft: Draft) -> list[str]:
    """Each part, as `as_shown` must give it."""
    has_alt = channel_class(draft.rules.kind).longest_alt
    images = tuple((image.digest, image.alt if has_alt else "") for image in draft.images)
    return [
        _whole(text, draft.media and draft.media.digest, Details(None, () if number else images, draft.warning))
        for number, text in enumerate(draft.parts)
    ]
