import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsposts_dagster.channels.kinds import KINDS, channel_class
from newsposts_dagster.channels.platforms.mastodon import Mastodon
from newsposts_dagster.channels.platforms.outbox.channel import Outbox
from newsposts_dagster.drafting.headline import headline_draft
from newsposts_dagster.drafting.story import Story
from newsposts_dagster_tests.newsroom import REPOSITORY

LONG_LINK = "https://example.com/" + "a" * 100


@pytest.mark.parametrize(
    ("text", "length"),
    [("x" * 476 + " " + LONG_LINK, 500), ("👩‍👩‍👧é", 2), ("@desk@social.example", 5), ("example.com", 11)],
)
def test_mastodon_counts_as_its_server_does(text, length):
    assert Mastodon.length(text) == length


def draft(title, summary="", **settings):
    channel = Outbox(kind="outbox", like="mastodon", **settings)
    return headline_draft(Story("hash", title, summary, LONG_LINK, {}), channel)


def test_a_headline_draft_is_title_lead_hashtags_and_link():
    text = draft("Port reopens", "Dr. Lee of the U.S. Navy agreed. More soon.", hashtags=["#ports"]).text
    assert text == f"Port reopens\n\nDr. Lee of the U.S. Navy agreed. #ports {LONG_LINK}"


def test_an_accidental_mention_is_noted():
    assert draft("New @scope rule ships").notes == (
        "@scope notifies nobody, since it is not among this channel's mentions",
    )


@given(st.lists(st.text("ab語👩.", min_size=1, max_size=8), min_size=1, max_size=40), st.integers(33, 120))
def test_a_headline_draft_always_fits_and_keeps_its_link(words, limit):
    text = draft(" ".join(["Port", *words]), "A lead sentence.", max_length=limit).text
    assert Mastodon.length(text) <= limit
    assert text.endswith(f" {LONG_LINK}")


def test_the_manual_gives_each_platforms_limit():
    manual = (REPOSITORY / "docs/drafting.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]+) \| .* \| (Yes|No) \|$", manual, re.MULTILINE)
    documented = {kind: (int(limit.replace(",", "")), raises == "Yes") for kind, limit, raises in rows}
    assert documented == {kind: (channel_class(kind).limit, channel_class(kind).limit_varies) for kind in KINDS}
