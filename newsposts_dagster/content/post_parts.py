"""What a post can hold beside its text, and an editor's change to any of it."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

from newsposts_dagster.content.images import Image
from newsposts_dagster.core.text import one_line

MOST_IMAGES = 4
MOST_REPLIES = 24
LONGEST_ALT = 1000  # characters, where a platform has no limit of its own
LARGEST_POST_IMAGE = 1_000_000  # bytes, as stored and sent: the least that any platform takes


class PostImage(BaseModel):
    """An attached image: a JPEG or a PNG without metadata. `load_image` gives the bytes of its digest."""

    model_config = ConfigDict(frozen=True)

    digest: str
    width: int
    height: int
    alt: str = ""
    image_url: str | None = None  # where it came from, if it is the story's own

    @classmethod
    def of(cls, image: Image, alt: str = "", url: str | None = None) -> "PostImage":
        """For an image that has been fitted, and so is safe to open here."""
        import PIL.Image

        width, height = PIL.Image.open(io.BytesIO(image.content)).size
        return cls(digest=image.digest, width=width, height=height, alt=one_line(alt), image_url=url)


class Mention(BaseModel):
    """An account that the channel's `mentions` names, as it was resolved before review."""

    model_config = ConfigDict(frozen=True)

    text: str  # the words of the post that notify it
    account: str  # the platform's id for it


@dataclass(frozen=True)
class Edit:
    """A change to one channel's draft. A part that is None stays as it is."""

    text: str | None = None
    replies: Sequence[str] | None = None
    images: Sequence[PostImage] | None = None
    warning: str | None = None  # empty removes it
    card_image: PostImage | Literal["remove"] | None = None

    @classmethod
    def of(cls, given: "str | Edit") -> "Edit":
        """Text alone is the usual edit."""
        return cls(given) if isinstance(given, str) else given

    def parts_after(self, parts: Sequence[str]) -> list[str]:
        """A post's text and replies, once this is applied."""
        return [parts[0] if self.text is None else self.text, *(parts[1:] if self.replies is None else self.replies)]


def texts_of(changes: Mapping[str, str | Edit]) -> dict[str, str]:
    """The new text of each channel whose change has one."""
    return {name: text for name, change in changes.items() if (text := Edit.of(change).text) is not None}
