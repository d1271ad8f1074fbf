"""Our table of emoji against the npm package that Slack's names come from. Run this module to write the table anew."""

import json

import pytest

from newsposts_dagster.doors.slack.emoji import TABLE
from newsposts_dagster.doors.slack.typed_text import as_typed
from newsposts_dagster_tests.real_servers.harness import npm_package

pytestmark = pytest.mark.real_servers

VERSION = "16.0.0"


def source():
    return json.loads((npm_package("emoji-datasource", VERSION) / "emoji.json").read_text("utf-8"))


def characters(entry):
    return "".join(chr(int(code, 16)) for code in entry["unified"].split("-")) if entry else ""


def test_every_name_and_skin_tone_gives_its_own_emoji():
    expected = {}
    for entry in source():
        for name in entry["short_names"]:
            expected[f":{name}:"] = characters(entry)
            for tones, variation in entry.get("skin_variations", {}).items():
                digits = "-".join(str(int(tone, 16) - 0x1F3FB + 2) for tone in tones.split("-"))
                expected[f":{name}::skin-tone-{digits}:"] = characters(variation)
    assert len(expected) > 3800
    assert {code: as_typed(code) for code in expected} == expected


if __name__ == "__main__":
    rows = [
        f"# From emoji-datasource {VERSION} (iamcal/emoji-data). MIT licence, copyright (c) 2013 Cal Henderson.",
        "# Names, the emoji, its form in the first skin tone, and its form in the first two.",
    ]
    for emoji in sorted(source(), key=lambda each: each["short_name"]):
        toned = [emoji.get("skin_variations", {}).get(tones) for tones in ("1F3FB", "1F3FB-1F3FC")]
        rows.append("\t".join([" ".join(emoji["short_names"]), *map(characters, [emoji, *toned])]).rstrip("\t"))
    TABLE.write_text("\n".join(rows) + "\n", "utf-8")
