"""Approved edits as examples, and standing rules."""

import json

import pytest

from newsposts_dagster.actions.access import OPERATOR
from newsposts_dagster.actions.correct import correct, retract
from newsposts_dagster.actions.learning import add_rule, remove_example, remove_rule
from newsposts_dagster.actions.operate import erase
from newsposts_dagster.actions.refusals import Refusal
from newsposts_dagster.actions.revise import edit, reopen
from newsposts_dagster.drafting.examples import BYTES_PER_TOKEN, REDRAFTED, TOKEN_BUDGET
from newsposts_dagster.drafting.lessons import EXAMPLES
from newsposts_dagster.reports.health import read_health
from newsposts_dagster.reports.learning import read_learned
from newsposts_dagster.reports.trail import trail
from newsposts_dagster.store.revisions import load_revision
from newsposts_dagster_tests.newsroom import EDITOR


@pytest.fixture(autouse=True)
def quick(room):
    room.configure(duplicates={"sentence_model": "off"}, grounding={"verify": False})


def edited(room, title, text, verdict="approved", channel="box", **options):
    item = room.story(title, "")
    edit(room.db, room.config, EDITOR, item, {channel: f"{text} {room.item(item).link}"})
    if verdict:
        room.decide(item, verdict, **options)
    return item


def shown(prompt):
    return json.loads(prompt["messages"][1]["content"]).get(EXAMPLES, [])


def shown_for(room, model, title="Puffins nest again"):
    room.story(title, "")
    return [example["approved"] for example in shown(model.prompts[-1])]


def draft_of(room, item):
    return load_revision(room.db, room.item(item).revision_id).drafts["box"]


def test_the_most_relevant_edits_are_shown_without_their_links_and_the_draft_records_them(room, model):
    room.configure(learning={"examples": 2})
    edited(room, "Ferry fares rise", "Fares go up on the ferry.")
    edited(room, "Library lends tools", "Borrow a drill at the library.")
    edited(room, "Budget passes", "The budget has passed.")
    item = room.story("Night ferry cancelled", "")
    assert shown(model.prompts[-1]) == [
        {"channel": "box", "drafted": "Just in: Ferry fares rise", "approved": "Fares go up on the ferry."},
        {"channel": "box", "drafted": "Just in: Budget passes", "approved": "The budget has passed."},
    ]
    [step] = [step.detail for step in trail(room.db, item) if step.step == "model was shown"]
    assert step == 'example 1 ("Ferry fares rise"); example 3 ("Budget passes")'
    room.configure(learning={"examples": 0})
    assert shown_for(room, model) == []


def test_only_an_edit_that_is_approved_and_still_stands_is_an_example(room, model):
    room.configure(channels={"box": {"kind": "outbox"}, "other": {"kind": "outbox"}})
    acting = (room.db, room.config, EDITOR)
    edited(room, "Ferry fares rise", "Kept.")
    edited(room, "Library lends tools", "Rejected.", "rejected")
    edited(room, "Budget passes", "Undecided.", None)
    edited(room, "Chess final drawn", "Skipped.", only=["other"])
    edited(room, "Comet seen", "Removed.")
    remove_example(*acting, read_learned(room.db, ["box"]).examples[0].id)
    retracted, corrected = edited(room, "Volcano erupts", "Retracted."), edited(room, "Bees return", "Corrected.")
    room.publish()
    retract(*acting, retracted)
    correct(*acting, corrected, "box", f"Bees are back. {room.item(corrected).link}")
    retract(*acting, edited(room, "Rail strike ends", "Stopped."))
    assert shown_for(room, model) == ["Kept."]
    room.configure(editors=[{"name": "night"}])
    erase(room.db, room.config, OPERATOR, "desk", [])
    assert shown_for(room, model, "Tax cut") == []


def test_a_correction_or_retraction_on_one_channel_withdraws_the_storys_examples_on_all(room, model):
    room.configure(channels={"box": {"kind": "outbox"}, "other": {"kind": "outbox"}})
    _, retracted, corrected = (edited(room, title, title) for title in ("Fares rise", "Comet seen", "Bees return"))
    retract(room.db, room.config, EDITOR, retracted, "other")
    correct(room.db, room.config, EDITOR, corrected, "other", f"No bees. {room.item(corrected).link}")
    assert shown_for(room, model) == ["Fares rise"]


def test_words_that_editors_put_in_place_of_others_may_be_followed(room, model):
    for title in ("Cops close bridge", "Cops find puffin"):
        model.script = [{"box": title}]
        edited(room, title, title.replace("Cops", "Police"))
    model.script = [{"box": "Police seize van"}]
    assert draft_of(room, room.story("Cops seize van", "")).text.startswith("Police seize van")
    model.script = [{"box": "Police sell boat"}]
    assert REDRAFTED in draft_of(room, room.story("Navy to sell boat", "")).notes


def test_a_draft_that_was_once_rejected_is_not_shown_beside_its_approved_edit(room, model):
    item = room.story("Ferry fares rise", "")
    room.decide(item, "rejected")
    reopen(room.db, room.config, EDITOR, item)
    edit(room.db, room.config, EDITOR, item, {"box": f"Fares go up. {room.item(item).link}"})
    room.decide(item)
    room.story("Puffins nest again", "")
    assert shown(model.prompts[-1]) == [{"channel": "box", "approved": "Fares go up."}]


def test_examples_keep_to_the_budget_and_to_their_newsroom(room, model, sport):
    room.configure(channels={"box": {"kind": "outbox", "max_length": 3000}})
    for title in ("Ferry fares rise", "Library lends tools", "Budget passes"):
        edited(room, title, "word " * 500 + title)
    assert len(shown_for(room, model)) == 2
    assert len(json.dumps(shown(model.prompts[-1]))) <= TOKEN_BUDGET * BYTES_PER_TOKEN
    asked = len(model.prompts)
    sport.poll()
    assert [shown(prompt) for prompt in model.prompts[asked:]] == [[]] * 4


def test_a_draft_that_takes_an_examples_fact_is_written_again_without_examples(room, model):
    edited(room, "Ferry fares rise", "Fares rise after a corruption inquiry.")
    model.script = [{"box": "Puffins nest again after a corruption inquiry."}]
    add_rule(room.db, room.config, EDITOR, "Be brief.")
    item = room.story("Puffins nest again", "")
    draft = draft_of(room, item)
    assert draft.text.startswith("Just in: Puffins nest again") and REDRAFTED in draft.notes
    assert "corruption" not in json.dumps(model.prompts[-1]) and "Be brief." in json.dumps(model.prompts[-1])
    assert [step.detail for step in trail(room.db, item) if step.step == "model was shown"] == ['rule 1 ("Be brief.")']


def test_a_repeated_edit_may_be_followed_and_can_become_a_rule_of_its_channel(room, model):
    room.configure(channels={"box": {"kind": "outbox"}, "other": {"kind": "outbox"}})
    for title in ("Ferry fares rise", "Library lends tools"):
        edited(room, title, f"Just in: {title} #PortNews")
    model.script = [dict.fromkeys(("box", "other"), "Puffins nest again #PortNews")]
    assert draft_of(room, room.story("Puffins nest again", "")).text.startswith("Puffins nest again #PortNews")
    [suggested] = read_learned(room.db, room.config.channels).suggested
    assert suggested == ("box", "Add the hashtag #PortNews.", 2)
    rule = add_rule(room.db, room.config, EDITOR, suggested.text, "box")
    assert add_rule(room.db, room.config, EDITOR, suggested.text, "box") == rule
    assert read_learned(room.db, room.config.channels).suggested == []
    room.story("Budget passes", "")
    assert '- On "box": Add the hashtag #PortNews.' in model.prompts[-1]["messages"][0]["content"]
    keys = [line for line in model.prompts[-1]["messages"][0]["content"].splitlines() if "the text of a" in line]
    assert ["no hashtags" in line for line in keys] == [False, True]
    remove_rule(room.db, room.config, EDITOR, rule.id)
    room.story("Comet seen", "")
    assert "#PortNews" not in model.prompts[-1]["messages"][0]["content"]


def test_a_bad_rule_or_an_unknown_number_is_refused(room):
    for change, arguments, said in [
        (add_rule, (" \n",), "up to 300"),
        (add_rule, ("x" * 301,), "up to 300"),
        (add_rule, ("Be brief.", "bx"), 'did you mean "box"'),
        (remove_rule, (7,), "no rule 7"),
        (remove_example, (7,), "no example 7"),
    ]:
        with pytest.raises(Refusal, match=said):
            change(room.db, room.config, EDITOR, *arguments)


def test_the_weekly_report_counts_unedited_approvals_and_findings_acted_on(room, model):
    def invented(title):
        model.script = [{"box": f"{title} for 4,512 people"}] * 2
        return title

    room.configure(learning={"examples": 0})
    room.approved("Ferry fares rise", "")
    room.approved(invented("Library lends tools"), "")
    edited(room, invented("Budget of 14,512 passes"), "Budget of 14,512 passes.")
    edited(room, invented("Comet seen"), "A comet for 4,512 people.")
    room.decide(room.story(invented("Bees return"), ""), "rejected")
    room.tamper("UPDATE decisions SET decided_at = decided_at - interval '7 days' WHERE id = 1")
    weeks = read_health(room.db, room.config, []).tables["weeks"]
    figures = [[week[name] for name in ("drafts", "unedited_rate", "findings", "acted_on_rate")] for week in weeks]
    assert figures == [[4, 0.25, 4, 0.5], [1, 1, 0, None]]
    assert [week["week"].weekday() for week in weeks] == [0, 0]
