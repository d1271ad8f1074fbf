"""What the bodies of requests share."""

import tempfile
from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, Base64Bytes, BaseModel, ConfigDict, Field

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.images import upload_image
from newsposts_dagster.config import Config
from newsposts_dagster.content.post_parts import MOST_IMAGES, MOST_REPLIES, PostImage
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import printable
from newsposts_dagster.doors.api.errors import documented
from newsposts_dagster.doors.desk.forms import LONGEST_FIELD

MOST_NAMES = 100

Text = Annotated[str, Field(max_length=LONGEST_FIELD), AfterValidator(printable)]
Link = Annotated[str, Field(max_length=8000), AfterValidator(printable)]
Name = Annotated[str, Field(max_length=200), AfterValidator(printable)]
Names = Annotated[list[Name], Field(min_length=1, max_length=MOST_NAMES)]
Replies = Annotated[list[Text], Field(max_length=MOST_REPLIES, description="The rest of a thread, or comments.")]

WRITE_ERRORS = documented(400, 408, 409, 413, 415)


class Body(BaseModel):
    """A misspelt key is refused: `onyl` must not approve every channel."""

    model_config = ConfigDict(extra="forbid")


class Image(Body):
    data: Base64Bytes = Field(description="The file, in Base64.")
    alt: Text = Field(description="What it shows, for those who cannot see it.")


Images = Annotated[list[Image], Field(max_length=MOST_IMAGES)]


def uploaded(db: Db, config: Config, actor: Actor, images: Sequence[Image]) -> list[PostImage]:
    stored = []
    for number, image in enumerate(images, 1):
        with tempfile.TemporaryFile() as file:
            file.write(image.data)
            file.flush()
            stored.append(upload_image(db, config, actor, file, f"image {number}", image.alt))
    return stored
