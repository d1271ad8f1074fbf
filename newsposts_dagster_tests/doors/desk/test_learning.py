"""The Learning page and "Not a repeat", in a real browser, and the same changes on the command line."""

import pytest
from playwright.sync_api import expect

from newsposts_dagster.actions.revise import edit
from newsposts_dagster_tests.newsroom import EDITOR

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def edits(room):
    """The same edit, approved on two stories."""
    room.configure(duplicates={"sentence_model": "off"})
    for title in ("Ferry fares rise", "Library lends tools"):
        item = room.story(title, "")
        edit(room.db, room.config, EDITOR, item, {"box": f"{title} {HOSTILE} #PortNews {room.item(item).link}"})
        room.decide(item)


@pytest.fixture
def repeat(room, edits):
    return room.story("Ferry fares rise again", "")


def test_an_editor_makes_a_rule_removes_an_example_and_clears_a_flag(repeat, room, desk, page, assert_sound):
    page.goto(desk.link("/learning"))
    page.locator("li", has_text="Add the hashtag").get_by_role("button", name="Make it a rule").click()
    page.get_by_role("button", name="Remove example 2").click()
    expect(page.locator(".diff")).to_have_text([f"Ferry fares rise {HOSTILE} #PortNews"])
    assert room.sql("SELECT channel, text FROM house_rules") == [("box", "Add the hashtag #PortNews.")]
    page.set_viewport_size({"width": 360, "height": 800})
    assert_sound()
    page.goto(desk.link(f"/queue/{repeat}"))
    page.get_by_role("button", name="Not a repeat").click()
    expect(page.get_by_role("status").first).to_contain_text("no longer marked as a repeat")
    assert room.item(repeat).duplicate_of is None


def test_the_command_line_shows_and_changes_what_was_learned(room, edits):
    room.cli("learning", "add-rule", "Be brief.", "--as", "desk")
    room.cli("learning", "remove-example", 1, "--as", "desk")
    learned = room.json("learning", "show")
    assert [(rule["channel"], rule["text"]) for rule in learned["rules"]] == [(None, "Be brief.")]
    assert [example["title"] for example in learned["examples"]] == ["Library lends tools"]
