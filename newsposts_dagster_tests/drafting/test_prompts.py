import json
import shutil

import pytest
from typer.testing import CliRunner

from newsposts_dagster.actions.revise import edit
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.doors.cli.app import app
from newsposts_dagster.review.view import open_reviews
from newsposts_dagster.runtime.home import CONFIG_FOLDER, DATABASE_URL, HOME
from newsposts_dagster_tests.newsroom import EDITOR


def write(room, name, content):
    path = room.path / "prompts" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def instructions(model):
    return model.prompts[-1]["messages"][0]["content"]


@pytest.fixture
def command(room):
    env = {name: room.env[name] for name in (HOME, DATABASE_URL)}
    return lambda *arguments: CliRunner().invoke(app, arguments, env=env, catch_exceptions=False).stdout


def test_a_homes_files_change_the_prompt_and_its_version(room, model):
    room.configure(channels={"box": {"kind": "outbox", "language": "de"}})
    room.story("Alpha")
    files = {"style.txt": "Write $5, not 5 dollars.", "channels/box.txt": "No puns.", "social.txt": "Be brief."}
    for name, text in files.items():
        write(room, name, text.encode())
        room.story(f"After {name.removesuffix('.txt')}")
    assert all(part in instructions(model) for part in (*files.values(), '- "box"', "language de"))
    assert "newsroom" not in instructions(model)
    assert len(room.sql("SELECT DISTINCT prompt_version FROM revisions")) == 4


def test_a_newsroom_has_its_own_style_and_takes_it_along_to_a_new_name(room, sport, model, command):
    for name, text in {"style.txt": "Be formal.", "channels/box.txt": "No puns."}.items():
        write(room, name, text.encode())
    write(room, "newsrooms/sport/style.txt", b"Be lively.")
    room.story()
    assert "Be formal." in instructions(model) and "lively" not in instructions(model)
    sport.poll()
    assert "formal" not in instructions(model)
    assert all(part in instructions(model) for part in ("Be lively.", "No puns."))

    command("rename", "newsroom", "sport", "games")
    assert [each.name for each in (room.path / "prompts/newsrooms").iterdir()] == ["games"]


def test_an_unreadable_prompt_is_named_and_costs_no_story(room, model):
    (folder := room.path / "prompts/style.txt").mkdir(parents=True)
    with pytest.raises(BadUsage, match=r"cannot read .*style\.txt"):
        room.story()
    folder.rmdir()
    write(room, "style.txt", "Calm, naïve.\r\nPlain.".encode("utf-16"))
    assert room.poll().drafted == 1
    assert "Calm, naïve.\nPlain." in instructions(model)


def test_dagster_finds_the_homes_prompts_when_it_reads_a_copy_of_the_config(room, model, site, tmp_path):
    write(room, "style.txt", b"Never shout.")
    shutil.copy(room.path / "newsposts.yaml", tmp_path)
    room.env[CONFIG_FOLDER] = str(tmp_path)
    site.publish("Port reopens")
    room.cli("run")
    assert "Never shout." in instructions(model)


def test_redrafting_all_that_is_pending_replaces_the_open_cards(room, model, slack, command):
    room.configure(review={"max_open": 2})
    room.story("Alpha")
    room.story("Beta")
    write(room, "style.txt", b"Never shout.")
    command("review", "redraft", "--pending", "--note", "Shorter", "--as", "desk")
    room.poll()
    assert len(open_reviews(room.db)) == 2
    reviews = room.sql("SELECT closed_as, card FROM reviews ORDER BY revision_id")
    assert reviews == [("replaced", "sent")] * 2 + [(None, "sent")] * 2
    assert all(part in instructions(model) for part in ("Never shout.", "Shorter"))


def test_preview_compares_models_with_the_editors_work_and_stores_only_the_spend(room, model, site):
    item = room.item(room.story())
    edit(room.db, room.config, EDITOR, item.item_hash, {"box": f"The port is open. {item.link}"})
    room.decide(item.item_hash)
    kept = "SELECT (SELECT count(*) FROM revisions) a, (SELECT count(*) FROM reviews) b, * FROM items"
    before, fetched = room.sql(kept), len(site.requests)
    model.script = [{"box": "Ships are moving."}, *[{"box": "Now 40 ships are moving."}] * 2]
    shown = room.cli("preview", "--since", "24h", "--model", "test/a", "--model", "test/b").stdout
    for part in ("approved by desk", "Just in: Port", "The port is open.", "Ships are moving.", "! ", "$0.0024"):
        assert part in shown
    assert (room.sql(kept), len(site.requests)) == (before, fetched)
    assert model.prompts[1]["messages"] == model.prompts[0]["messages"]
    spent = room.sql("SELECT model FROM model_calls WHERE purpose = 'preview' ORDER BY id")
    assert spent == [("test/a",), ("test/b",), ("test/b",)]


def test_preview_drafts_a_link_that_no_source_has_shown(room, model, site, command):
    story = site.publish("Bridge shut")
    site.article(story, "The bridge shut at noon after a grain ship struck its north pier.")
    [row] = json.loads(command("preview", story.link, "--json"))
    assert row["previews"]["test/first"]["drafts"]["box"]["text"] == f"Just in: Bridge shut {story.link}"
    assert (row["stored"], room.statuses) == (None, {})
    with pytest.raises(Refused, match="HTTP 404"):
        command("preview", f"{site.url}/missing")
    room.configure(model=model.settings | {"max_usd_per_day": 0.001})
    with pytest.raises(Refused, match="max_usd_per_day"):
        command("preview", story.link)
    assert len(model.prompts) == 1


@pytest.mark.parametrize("arguments", [[], ["--since", "soon"], ["ftp:x"], ["--since", "1h", "--model", "test/a"]])
def test_preview_refuses_bad_usage(command, arguments):
    with pytest.raises(BadUsage):
        command("preview", *arguments)


def test_preview_knows_a_story_by_any_of_its_links(room, model, site, command):
    first = site.publish("Bridge shut", guid="one")
    room.poll()
    site.feeds["news"].clear()
    moved = site.publish("Bridge shut", guid="one", link=f"{first.link}-moved")
    room.poll()
    [row] = json.loads(command("preview", moved.link, "--json"))
    assert row["item_hash"] == room.item("Bridge shut").item_hash
    assert row["stored"]["drafts"].keys() == {"box"}
