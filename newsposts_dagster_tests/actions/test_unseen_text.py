"""Nobody approves, or undoes, another editor's words without having seen them."""

import pytest

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.correct import correct
from newsposts_dagster.actions.decide import approve
from newsposts_dagster.actions.revise import edit, redraft, reopen
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.store.reviews import mark_printed
from newsposts_dagster_tests.newsroom import EDITOR

NIGHT = Actor("desk", "night")


def approve_unnamed(room, item):
    return approve(room.db, room.config, EDITOR, item)


def test_approve_refuses_another_editors_edit_until_it_is_shown(room):
    item = room.story()
    revision = edit(room.db, room.config, NIGHT, item, {"box": f"Unread words {room.item(item).link}"})
    assert "review show" in room.cli("review", "approve", item, "--as", "desk", status=1).stderr
    assert room.posts == []
    mark_printed(room.db, [revision])
    approve_unnamed(room, item)
    assert room.posts[0].final_text.startswith("Unread words")


def test_a_script_approves_a_first_draft_or_what_it_asked_for_with_nothing_shown(room, model):
    first, reopened, own, redrafted, theirs = (room.story(title) for title in ("Port", "Tax", "Zoo", "Rain", "Bus"))
    reopen(room.db, room.config, NIGHT, reopened)
    for item, editors in ((own, [EDITOR]), (theirs, [EDITOR, NIGHT])):
        for editor in editors:
            edit(room.db, room.config, editor, item, {"box": f"By {editor.who} {room.item(item).link}"})
    edit(room.db, room.config, NIGHT, redrafted, {"box": f"By night {room.item(redrafted).link}"})
    redraft(room.db, room.config, EDITOR, redrafted, "Shorter")
    room.poll()
    for item in (first, reopened, own, redrafted):
        approve_unnamed(room, item)
    with pytest.raises(Refused, match="has been replaced"):
        approve_unnamed(room, theirs)
    assert len(room.posts) == 4


@pytest.mark.parametrize("fate", ["waiting", "failed", "done"])
def test_a_correction_starts_from_the_latest_one_or_is_refused(room, fate):
    item = room.approved()
    room.publish()
    link, approved = room.item(item).link, room.posts[0].revision_id
    correct(room.db, room.config, NIGHT, item, "box", f"First {link}")
    if fate == "done":
        room.publish()
    room.tamper("UPDATE post_requests SET state = %s", fate)
    for actor, seen in ((EDITOR, None), (EDITOR, approved), (NIGHT, approved)):
        with pytest.raises(Refused, match="corrected by night") as refusal:
            correct(room.db, room.config, actor, item, "box", f"Undone {link}", seen)
    if fate == "waiting":
        said = room.cli("correct", item, "box", "--text", f"Undone {link}", "--as", "desk", status=1).stderr
        assert f"First {link}" in said and f"--revision {refusal.value.facts['latest'].revision_id}" in said
    assert refusal.value.facts["latest"].text == f"First {link}"
    correct(room.db, room.config, EDITOR, item, "box", f"Second {link}", refusal.value.facts["latest"].revision_id)
    correct(room.db, room.config, EDITOR, item, "box", f"Third {link}")
    room.publish()
    assert room.sql("SELECT text FROM outbox_posts") == [(f"Third {link}",)]
