"""Stored reasons and problems end with advice for the command line. Editors have a button instead."""

import re

_ADVICE = re.compile(r"(?:; (?:to [\w ]+, )?(?:run|see|read the newer one with)|\. To [\w ]+:) newsposts .*")


def without_commands(sentence: str) -> str:
    return _ADVICE.sub("", sentence)
