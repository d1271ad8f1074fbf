"""Refusals and results, in words for an editor at the desk, whose page shows the story and has the buttons."""

from newsposts_dagster.actions.receipts import DoorWords
from newsposts_dagster.actions.refusals import RefusalCode
from newsposts_dagster.core.text import shorten

words = DoorWords(next_steps={RefusalCode.NEEDS_SENIOR: ". Pass on hands it to them, with your changes"})
flash = DoorWords({"story": "{title}", "post": "{title} on {channel}"})  # the next page may list other stories


def quoted(title: str) -> str:
    return f"“{shorten(title, 70)}”"
