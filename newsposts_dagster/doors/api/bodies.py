"""What the bodies of requests share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from newsposts_dagster.content.post_parts import MOST_REPLIES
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
