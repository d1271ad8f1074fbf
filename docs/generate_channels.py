"""Writes channels/README.md from what each channel declares: python docs/generate_channels.py"""

from pathlib import Path
from typing import Any

from pydantic import SecretStr

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.kinds import KINDS, channel_class
from newsposts_dagster.channels.text_rules import TextRules

PAGE = Path(__file__).parent / "channels/README.md"
OTHER_PAGES = {"site": "../news-site.md"}
# A kind has a row for each of these, since the settings change what it can do.
VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "discord": {", a bot": {}, ", a webhook": {"webhook_url": SecretStr("any")}},
    "linkedin": {", a page": {"author": "urn:li:organization:1"}, ", a member": {"author": "urn:li:person:1"}},
    "wordpress": {"": {}, " with `format: article`": {"format": "article"}},
}
INTRODUCTION = """\
# Channels

What each kind of channel can do. Its own page has the set-up, and says what it was tested against.

"Read back" is what the daily audit and engagement figures need. A lost reply is a send that got no clear answer, so the
post [may be live](../guarantees.md#after-a-lost-reply). [Drafting](../drafting.md#how-long-a-post-may-be) says how each
limit is counted.

"""
ENDING = "\nThis page is written by `python docs/generate_channels.py`.\n"


def _can(why_not: str | None) -> str:
    return "No" if why_not else "Yes"


def _images(channel: Channel) -> str:
    limits = {
        "no alt text": not channel.longest_alt,
        "needs `public_url`": channel.fetches_images,
        f"{channel.limit_with_images or 0:,} for the text": channel.limit_with_images,
    }
    return "No" if channel.cannot_attach else "; ".join(["Yes", *(words for words, holds in limits.items() if holds)])


def _row(label: str, channel: Channel) -> dict[str, str]:
    lost = channel.after_lost_reply
    return {
        "Kind": label,
        "Takes": ", ".join(f"{what}s" for what in ("post", "article", "image", "video") if what in channel.takes),
        "Limit": f"{TextRules.of(channel).limit:,}",
        "Images in a post": _images(channel),
        "Replies": _can(channel.why_no_replies),
        "Content warning": _can(channel.cannot_warn),
        "Correct": _can(channel.cannot_correct),
        "Retract": _can(channel.cannot_retract),
        "Read back": _can(channel.cannot_read),
        "After a lost reply": lost[0].upper() + lost[1:],
    }


def page() -> str:
    rows = []
    for kind in sorted(KINDS):
        label, platform = f"[`{kind}`]({OTHER_PAGES.get(kind, f'{kind}.md')})", channel_class(kind)
        for variant, settings in VARIANTS.get(kind, {"": {}}).items():
            rows.append(_row(label + variant, platform.model_construct(kind=kind, **settings)))
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return INTRODUCTION + "".join(f"| {' | '.join(cells)} |\n" for cells in lines) + ENDING


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
