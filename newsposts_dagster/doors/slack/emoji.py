"""Slack's names for emoji, from iamcal/emoji-data. `real_servers/test_emoji_names.py` writes the table."""

from functools import cache
from pathlib import Path

TABLE = Path(__file__).with_name("emoji.tsv")
TONES = {str(number): chr(0x1F3FB + number - 2) for number in range(2, 7)}


@cache
def _forms() -> dict[str, list[str]]:
    rows = (row.split("\t") for row in TABLE.read_text("utf-8").splitlines() if not row.startswith("#"))
    return {name: forms for names, *forms in rows for name in names.split()}


def emoji_named(name: str, tone: str | None = None, other_tone: str | None = None) -> str | None:
    """A tone is Slack's digit for it, from 2 to 6. Two people can have one each."""
    if name not in _forms():
        return None
    plain, one_tone, two_tones = [*_forms()[name], "", ""][:3]
    if tone is None:
        return plain
    first, second = TONES[tone], TONES[other_tone or tone]
    toned = (first == second and one_tone) or two_tones
    return toned.translate({ord(TONES["2"]): first, ord(TONES["3"]): second}) if toned else plain + first
