"""A second post about a story is a new item, with its own approval."""

import json
from datetime import timedelta

import psycopg
import pytest

from newsposts_dagster.actions import revise
from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.correct import cancel
from newsposts_dagster.actions.follow_up import retract_and_replace, share_again
from newsposts_dagster.actions.pass_on import pass_on
from newsposts_dagster.actions.refusals import Refusal
from newsposts_dagster.core.clock import now
from newsposts_dagster.publishing.audit import audit
from newsposts_dagster.publishing.metrics import collect_metrics
from newsposts_dagster.reports.trail import explain_score, trail
from newsposts_dagster.store import follow_ups, posts
from newsposts_dagster.store.retention import prune
from newsposts_dagster_tests.fakes.mastodon import CREATE, STATUS
from newsposts_dagster_tests.fakes.server import answer, drop_after
from newsposts_dagster_tests.fakes.site import picture
from newsposts_dagster_tests.newsroom import EDITOR

TITLE, SUMMARY = "Port reopens after storm", "Ships are moving again after three days. Pilots worked all night."


def posted(room):
    item = room.approved(TITLE, SUMMARY)
    room.publish()
    return item


def again(room, item, **options):
    return share_again(room.db, room.config, EDITOR, item, **options)


def replace(room, item, channel="toots"):
    return retract_and_replace(room.db, room.config, EDITOR, item, channel).item_hash


def test_the_model_is_told_the_earlier_posts_and_how_they_did_and_may_not_repeat_them(room, mastodon, model):
    model.script = [{"toots": "The port has reopened."}] * 2 + [{"toots": "Pilots worked all night."}]
    item = posted(room)
    mastodon.statuses[0]["favourites_count"] = 41
    room.tamper("UPDATE publish_log SET published_at = now() - interval '3 days 2 hours'")
    collect_metrics(room.store, room.config)
    second = again(room, item).item_hash
    assert again(room, item) == again(room, second) == (second, False)
    room.draft()
    [earlier] = json.loads(model.prompts[1]["messages"][1]["content"])["earlier_posts"]
    assert (earlier["text"], earlier["likes"], earlier["age"]) == (mastodon.texts[0], 41, "3d2h")
    assert "take another angle" in model.prompts[2]["messages"][-1]["content"]
    assert room.review(second).warnings[0].startswith("Posted on toots 3d2h ago (likes 41")
    room.decide(second)
    room.publish()
    link = room.item(item).link
    assert mastodon.texts == [f"The port has reopened. {link}", f"Pilots worked all night. {link}"]
    assert "shared again" in [step.step for step in trail(room.db, item)]
    assert explain_score(room.db, second).startswith("score")
    assert again(room, item).is_new


def test_without_a_model_the_words_differ_and_a_repeat_names_the_platforms_rule(room, x):
    second = again(room, posted(room)).item_hash
    room.draft()
    assert room.review(second).drafts["x"].text not in x.texts
    assert not any("repeats" in warning for warning in room.review(second).warnings)
    revise.edit(room.db, room.config, EDITOR, second, {"x": room.posts[0].final_text})
    assert room.review(second).warnings[-1].startswith("The post for x repeats one from")


def test_only_a_posted_story_is_shared_again_and_by_default_where_it_is_live(room):
    room.configure(channels={"a": {"kind": "outbox"}, "b": {"kind": "outbox"}})
    room.decide(item := room.story(), only=["a"])
    with pytest.raises(Refusal, match="no live post"):
        again(room, item)
    room.publish()
    for only, names in (((), ["a"]), (["b"], ["b"])):
        second = again(room, item, only=only).item_hash
        room.draft()
        assert list(room.review(second).drafts) == names
        room.decide(second, "rejected")


def test_a_composed_post_comes_back_as_it_was_with_a_warning(room):
    room.decide(item := room.compose(replies=["Bring ID."]))
    room.publish()
    review = room.review(again(room, item).item_hash)
    assert review.drafts["box"].parts == ("Polls open at seven.", "Bring ID.")
    assert "repeats" in review.warnings[-1]


@pytest.mark.parametrize("by_rule", [True, False])
def test_what_needed_a_senior_needs_one_again(room, by_rule):
    rule = {"senior_for": {"sources": ["news"]}} if by_rule else {}
    room.configure(editors=[{"name": "desk"}, {"name": "ann", "role": "senior"}], review=rule)
    item = room.story()
    if not by_rule:
        pass_on(room.db, room.config, EDITOR, item)
    room.decide(item, actor=Actor("desk", "ann"))
    room.publish()
    second = again(room, item).item_hash
    room.draft()
    for follow_up in (second, replace(room, item, "box")):
        with pytest.raises(Refusal, match="needs a senior"):
            room.decide(follow_up)


def test_a_change_at_the_source_holds_the_second_post_too(room, mastodon):
    second = again(room, posted(room)).item_hash
    room.draft()
    room.decide(second)
    room.site.feeds["news"][0].title = "Port does not reopen after storm"
    room.ingest()
    room.publish()
    assert (len(mastodon.texts), room.posts[1].error_code) == (1, "source_changed")


def test_a_replacement_leaves_only_once_every_part_of_the_first_is_gone(room, mastodon):
    room.decide(item := room.compose("Polls open at six.", replies=["Bring ID."]))
    room.publish()
    second = replace(room, item)
    assert replace(room, item) == second
    assert room.review(second).warnings == ["It replaces a retracted post, and goes out only once that one is gone"]
    revise.edit(room.db, room.config, EDITOR, second, {"toots": "Polls open at seven."})
    room.decide(second)
    with pytest.raises(psycopg.errors.CheckViolation, match="only once the post that it replaces is gone"):
        room.sql("UPDATE publish_log SET state = 'sending', attempt = 1 WHERE item_hash = %s", second)
    mastodon.inject_nth("DELETE", STATUS, 2, answer(503))
    room.publish()
    assert (mastodon.texts, room.posts[1].error_code) == (["Polls open at six."], "awaiting_retraction")
    room.publish()
    assert (mastodon.texts, room.states) == (["Polls open at seven.", "Bring ID."], ["retracted", "published"])


def test_a_replacement_waits_while_the_platform_still_shows_a_post_that_it_said_was_deleted(room, mastodon):
    room.decide(replace(room, posted(room)))
    mastodon.inject("DELETE", STATUS, answer(200, {}), times=None)
    room.publish()
    assert (len(mastodon.texts), room.posts[1].error_code) == (1, "awaiting_retraction")
    for _ in range(10):
        room.publish()
    assert (len(mastodon.texts), room.posts[1].error_code) == (1, "replaced_is_live")


def test_a_post_in_doubt_is_not_replaced_and_is_not_retracted_by_the_attempt(room, mastodon):
    mastodon.inject("POST", CREATE, drop_after)
    item = posted(room)
    with pytest.raises(Refusal, match="settle it first"):
        replace(room, item)
    room.publish()
    assert (room.states, len(room.statuses)) == (["published"], 1)


def test_an_unsent_post_that_was_replaced_cannot_be_reopened_beside_its_replacement(room, mastodon):
    item = room.approved()
    replace(room, item)
    with pytest.raises(Refusal, match="already posted or on its way"):
        revise.reopen(room.db, room.config, EDITOR, item)


def test_the_commands_share_again_and_replace(room):
    item = posted(room)
    second = room.json("again", item[:8], "--as", "desk")["item_hash"]
    assert room.item(second).kind == "again"
    said = room.cli("retract", item, "box", "--replace", "--as", "desk").stdout
    assert "will be deleted" in said and "It replaces a retracted post" in said


def test_an_old_post_comes_back_without_an_image_that_is_no_longer_stored(room):
    room.decide(item := room.compose(images=[room.upload(picture(), "A ballot box")]))
    room.publish()
    assert prune(room.db, room.config, now() + timedelta(days=60))["images"] == 1
    draft = room.review(again(room, item).item_hash).drafts["box"]
    assert (draft.images, draft.notes) == ((), ("an image is left out, since it is no longer stored; add it again",))


def test_the_model_learns_no_style_from_the_mending_of_a_retracted_post(room, mastodon, model):
    second = replace(room, item := posted(room))
    revise.edit(room.db, room.config, EDITOR, second, {"toots": f"The port is open. {room.item(item).link}"})
    room.decide(second)
    assert room.sql("SELECT FROM examples") == []


def test_a_replacement_of_a_replacement_waits_for_the_very_first_post(room, mastodon):
    room.decide(second := replace(room, posted(room)))
    room.decide(replace(room, second))
    mastodon.inject("DELETE", STATUS, answer(503))
    room.publish()
    assert (len(mastodon.texts), room.posts[2].error_code) == (1, "awaiting_retraction")
    room.publish()
    assert (len(mastodon.texts), room.states) == (1, ["retracted", "dropped", "published"])


def test_a_post_that_was_reopened_is_not_replaced_beside_its_new_draft(room, mastodon):
    cancel(room.db, room.config, EDITOR, item := room.approved())
    revise.reopen(room.db, room.config, EDITOR, item)
    with pytest.raises(Refusal, match="has a draft that waits"):
        replace(room, item)
    follow_ups.add_replacement(room.db, posts.select_posts(room.db, "true")[0])
    with pytest.raises(Refusal, match="has a replacement"):
        room.decide(item)


def test_a_replaced_post_is_not_resent(room, mastodon):
    item = posted(room)
    mastodon.delete_by_hand(next(iter(mastodon.live)))
    audit(room.store, room.config)
    replace(room, item)
    with pytest.raises(Refusal, match="has a replacement"):
        room.resolve(item, "toots", "resend")
