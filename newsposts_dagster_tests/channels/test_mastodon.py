"""Mastodon's own ways with warnings, uploads and mentions. The contract suites cover the rest."""

from dataclasses import replace

import pytest

from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster_tests.channels.wired import part_of, verdict, wired
from newsposts_dagster_tests.fakes.mastodon import CREATE, STATUS, UPLOAD
from newsposts_dagster_tests.fakes.server import answer


@pytest.fixture
def line(room, mastodon):
    with wired(room, mastodon.settings | {"visibility": "unlisted"}) as wired_up:
        yield wired_up


def test_each_part_has_the_warning_and_the_visibility_and_a_correction_can_change_the_warning(line, mastodon):
    (first, first_id), _ = line.thread("Second", warning="Storm damage", images=line.images("A quay"))
    assert [(s["spoiler_text"], s["visibility"]) for s in mastodon.statuses] == [("Storm damage", "unlisted")] * 2
    before = mastodon.details(first_id)
    for warning in ("Flooding", None):
        corrected = first.draft.model_copy(update={"warning": warning})
        line.correct(replace(first, handle={}), first_id, corrected)
        assert mastodon.details(first_id) == before._replace(warning=warning)
        assert line.read(replace(first, draft=corrected), first_id).as_approved
        assert not line.read(first, first_id).as_approved
        assert (line.found(first), "another warning" in line.look_up(first).conflict) == ([], True)


def test_a_token_that_cannot_read_keeps_the_images_through_a_correction(line, mastodon):
    [(post, post_id)] = line.thread(images=line.images("A quay", "A ship"))
    mastodon.inject("GET", STATUS, answer(403, {"error": "This action is outside the authorized scopes"}))
    line.correct(post, post_id, post.draft.model_copy(update={"text": "Corrected"}))
    assert (mastodon.texts, len(mastodon.details(post_id).images)) == (["Corrected"], 2)


def test_a_slow_upload_is_waited_for_and_a_repeat_names_the_same_uploads(line, mastodon):
    mastodon.polls_to_process = 3
    [(post, post_id)] = line.thread(images=line.images("A quay", "A ship"))
    assert (line.send(post).id, len(mastodon.calls("POST", UPLOAD))) == (post_id, 2)
    mastodon.honours_keys = False
    assert (verdict(line.send(post)), len(mastodon.live)) == ("fail", 1)


def test_a_token_without_the_media_scope_fails_only_posts_with_images_and_doctor_says_so(line, mastodon):
    assert line.warnings() == []
    mastodon.may_upload = False
    assert "write:media" in line.warnings()[0]
    with pytest.raises(Blocked, match="write:media") as refused:
        line.send(line.post(images=line.images("A quay")))
    assert (verdict(refused.value.outcome), verdict(line.send(line.post()))) == ("fail", "Posted")


def test_a_reply_that_the_spam_filter_swallowed_is_in_doubt_and_one_to_a_deleted_post_fails(line, mastodon):
    whole = line.post(replies=["Second"])
    parent = line.send(part_of(whole, 0)).id
    mastodon.inject("POST", CREATE, answer(200, {"id": "1"}))
    assert verdict(line.send(part_of(whole, 1, parent))) == "Unknown"
    mastodon.delete_by_hand(parent)
    assert (verdict(line.send(part_of(whole, 1, parent))), mastodon.live) == ("fail", {})
