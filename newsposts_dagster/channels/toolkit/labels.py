"""A channel that tells readers who wrote and who reviewed each article."""

import re

from pydantic import Field, field_validator

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.content.provenance import Wording
from newsposts_dagster.core.settings import as_switch, invalid

_PLACEHOLDERS = {"reviewed": "{editor}", "corrected": "{date}", "retracted": "{date}"}


class Labelled(Channel):
    wording: Wording = Field(default_factory=Wording, description="The labels and notes, in the site's language.")

    shows_label = True

    @field_validator("wording")
    @classmethod
    def _as_readers_will_see_it(cls, wording: Wording) -> Wording:
        """Not on `Wording`, which also loads what was stored with a post."""
        for key, phrase in wording:
            if as_switch(phrase) is not None:
                raise invalid(f'readers would see "{phrase}": this is a text, and cannot be switched off', key)
            own = _PLACEHOLDERS.get(key)
            if other := [mark for mark in re.findall(r"\{{1,2} ?\w+ ?\}{1,2}", phrase) if mark != own]:
                filled = f"only {own}" if own else "nothing"
                raise invalid(f"readers would see {other[0]} as it stands; {filled} is filled in here", key)
        return wording
