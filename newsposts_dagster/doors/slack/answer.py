"""What is sent back for a click, a submitted dialog or a slash command."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from newsposts_dagster.clients.slack.blocks import Block
from newsposts_dagster.core.text import shorten

Payload = dict[str, Any]


@dataclass(frozen=True)
class Answer:
    ack: Payload | None = None
    dialog: Block | None = None
    update: Block | None = None  # takes the place of the dialog that was submitted
    ephemeral: str | None = None  # for the member's eyes only
    typed: Sequence[Block] = ()  # what they wrote, which follows `ephemeral`, since they may have closed the dialog
    later: Callable[[], "Answer"] | None = None  # too slow to precede the ack


def field_errors(fields: dict[str, str]) -> Answer:
    """The dialog stays open, with each under its field."""
    return Answer({"response_action": "errors", "errors": {name: shorten(why, 300) for name, why in fields.items()}})
