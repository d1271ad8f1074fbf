from newsposts_dagster.actions.decide import edit_and_approve
from newsposts_dagster.actions.revise import edit
from newsposts_dagster.doors.desk.previews import preview
from newsposts_dagster.drafting.edit_checks import check_edits
from newsposts_dagster.store.examples import latest_examples
from newsposts_dagster.store.revisions import load_revision
from newsposts_dagster_tests.drafting.test_verifier import DOWN, FOUND, GOOD, SHOWN, STORY, WRONG, draft
from newsposts_dagster_tests.newsroom import EDITOR


def test_the_desk_says_not_checked_and_marks_a_finding_on_an_edit_as_text(room, model, desk):
    model.verdicts = [DOWN, {"box": [FOUND | {"problem": "He is <b>a suspect</b>"}]}]
    item = room.story(*STORY)
    assert "Not checked against the source: the verifier gave no answer" in desk.client.get(f"/queue/{item}").text
    edit(room.db, room.config, EDITOR, item, {"box": f"{WRONG} {draft(room).link}"})
    assert "has yet to read this edit" in desk.client.get(f"/queue/{item}").text
    check_edits(room.db, room.config)
    page = desk.client.get(f"/queue/{item}").text
    assert "He is &lt;b&gt;a suspect" in page
    assert "<mark>started the fire</mark>" in page
    assert "not checked" not in page.lower()


def test_the_live_check_keeps_a_finding_while_its_words_are_there(room, model):
    model.script, model.verdicts = [{"box": WRONG}] * 2, [{"box": [FOUND]}]
    revision = load_revision(room.db, room.item(room.story(*STORY)).revision_id)
    typed = [f"{text} {draft(room).link}" for text in (f"{WRONG}!", WRONG + " and" * 5000, GOOD)]
    shown = [preview(room.config, revision, "box", {"box": text}) for text in typed]
    assert [(SHOWN in each.draft.remarks, bool(each.problem)) for each in shown] == [(1, 0), (1, 1), (0, 0)]


def test_a_finding_after_approval_is_on_the_storys_page_and_trail_and_the_edit_is_no_example(room, model, desk):
    item = room.story(*STORY)
    text = f"{WRONG} {draft(room).link}"
    edit_and_approve(room.db, room.config, EDITOR, item, room.item(item).revision_id, {"box": text})
    assert len(latest_examples(room.db, "box")) == 1
    model.verdicts = [{"box": [FOUND]}]
    check_edits(room.db, room.config)
    assert "He is a suspect" in desk.client.get(f"/story/{item}").text.partition("<h2>Trail")[0]
    [found] = [step["detail"] for step in room.json("why", item)["trail"] if step["step"] == "finding"]
    assert found.endswith(f"box: {SHOWN}")
    assert room.json("review", "show", item)["drafts"]["box"]["findings"] == [SHOWN]
    assert latest_examples(room.db, "box") == []
