from newsposts_dagster.actions.revise import edit
from newsposts_dagster.drafting.edit_checks import check_edits
from newsposts_dagster_tests.drafting.test_verifier import DOWN, FOUND, STORY, WRONG, draft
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
