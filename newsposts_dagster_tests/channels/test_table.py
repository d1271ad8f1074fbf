import runpy

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.kinds import KINDS, channel_class
from newsposts_dagster_tests.newsroom import REPOSITORY


def test_the_manuals_table_of_channels_is_current():
    generator = runpy.run_path(str(REPOSITORY / "docs/generate_channels.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "run docs/generate_channels.py"


def test_every_kind_says_what_follows_a_lost_reply():
    assert [kind for kind in KINDS if channel_class(kind).after_lost_reply == Channel.after_lost_reply] == []
