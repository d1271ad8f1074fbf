"""Refusals and results, in words for an editor at the desk, whose page shows the story and has the buttons."""

from newsposts_dagster.actions.receipts import DoorWords
from newsposts_dagster.core.text import shorten

words = DoorWords()
flash = DoorWords({"post": "{title} on {channel}"})  # shown on the next page, which may list other stories


def quoted(title: str) -> str:
    return f"“{shorten(title, 70)}”"
