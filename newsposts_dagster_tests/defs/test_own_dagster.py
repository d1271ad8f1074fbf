"""docs/own-dagster.md, with no daemon. real_servers/test_own_dagster.py runs it under `dagster dev`."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.runtime.dagster.names import Names
from newsposts_dagster_tests.newsroom import REPOSITORY

GUIDE = (REPOSITORY / "docs/own-dagster.md").read_text()


def test_the_example_merges_with_namesakes_and_runs_from_an_empty_database(room, site, tmp_path):
    site.publish("Port reopens")
    sport = {"sources": [site.feed_url("sport")], "channels": {"fans": {"kind": "outbox"}}, "digest": {}}
    room.configure(newsrooms={"sport": sport}, digest={}, duplicates={"sentence_model": "off"})
    room.sql("DROP SCHEMA public, dagster CASCADE; CREATE SCHEMA public")
    (room.path / "data").rmdir()
    program = [Path(__file__).with_name("their_definitions.py"), REPOSITORY / "examples/own-dagster/analytics.py"]
    env = room.env | {"NEWSPOSTS_DAGSTER_PREFIX": "news"}
    found = json.loads(subprocess.check_output([sys.executable, *program, tmp_path], env=env))

    assert found["posts"] == {"news": 1} and room.states == ["published"]
    assert found["deps"] == ["news/posts/box", "news/sport/posts/fans"]
    assert {"news/drafts", "news/posts/box", "posts_by_source"} <= set(found["materialised"])
    plain = {name for name in found["names"] if not re.match("news(/|__)", name)}
    assert plain == {"posts_by_source", "after_posting", "newsposts"}
    assert [job for job, tagged in found["tagged"].items() if not tagged] == ["__ephemeral_asset_job__"]
    table = GUIDE.partition("## Names")[2].partition("## What")[0]
    documented = {name for cell in re.findall(r"\| ([^|]*) \|\n", table) for name in re.findall("`(.*?)`", cell)}
    assert len(documented) > 6 and documented - {"news"} <= {*found["names"], *found["groups"]}


def test_a_prefix_may_have_parts_and_one_that_dagster_cannot_take_is_refused(monkeypatch):
    monkeypatch.setenv("NEWSPOSTS_DAGSTER_PREFIX", "editorial/news_desk")
    assert Names("sport").post("x").path == ["editorial", "news_desk", "sport", "posts", "x"]
    for prefix in ("my-news", "a__b", "news/", "a b"):
        monkeypatch.setenv("NEWSPOSTS_DAGSTER_PREFIX", prefix)
        with pytest.raises(BadUsage, match="NEWSPOSTS_DAGSTER_PREFIX takes"):
            Names("main").job("poll")


def test_the_views_have_their_documented_columns_and_one_row_for_each_thing(room, sport):
    sections = dict(re.findall(r"### `(\w+)`\n(.*?)(?=\n###|\Z)", GUIDE, re.DOTALL))
    views = room.sql("SELECT viewname FROM pg_views WHERE schemaname = 'public' AND starts_with(viewname, 'data_')")
    assert sections.keys() == {view for (view,) in views}
    query = """SELECT attname, replace(format_type(atttypid, NULL), 'timestamp with time zone', 'timestamptz')
               FROM pg_attribute WHERE attrelid = %s::regclass ORDER BY attnum"""
    for view, section in sections.items():
        rows = re.findall(r"^\| (`.*?`) \| (\S+) \|", section, re.MULTILINE)
        documented = [(name, kind) for names, kind in rows for name in re.findall(r"\w+", names)]
        assert room.sql(query, view) == room.sql(query, f"newsroom_sport.{view}") == documented

    room.approved()
    room.decide(room.story("Bridge closes"), "rejected")
    room.publish()
    readings = (
        "INSERT INTO post_metrics SELECT id, now() + n * interval '1 hour', n FROM posts, generate_series(1, 3) n"
    )
    room.sql(readings)
    joined = """SELECT title, status, verdict, editor, state, likes FROM data_stories
                JOIN data_decisions USING (item_hash) LEFT JOIN data_posts USING (decision_id) ORDER BY decision_id"""
    assert room.sql(joined) == [
        ("Port reopens after storm", "published", "approved", "desk", "published", 3),
        ("Bridge closes", "rejected", "rejected", "desk", None, None),
    ]
    assert sport.sql(joined) == []
