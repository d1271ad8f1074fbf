"""Each reason that a post shows has a code beside its words."""

from datetime import timedelta

from newsposts_dagster.actions.correct import retract
from newsposts_dagster.core.clock import now
from newsposts_dagster.store import pauses
from newsposts_dagster.store.post_reasons import PostCode
from newsposts_dagster_tests.fakes.mastodon import CREATE
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.formats.conftest import format_1  # noqa: F401
from newsposts_dagster_tests.formats.test_format_1 import opened
from newsposts_dagster_tests.newsroom import EDITOR


def codes(room):
    return [post.error_code for post in room.posts]


def test_the_code_follows_a_post_from_a_refusal_to_a_pause_to_publication(room, mastodon):
    room.configure(channels={"toots": mastodon.settings})
    mastodon.inject("POST", CREATE, answer(422, {"error": "No"}))
    item = room.approved()
    room.publish()
    assert (room.states, codes(room)) == (["failed"], [PostCode.NOT_WRITTEN])
    room.resolve(item, "toots", "resend")
    assert codes(room) == [None]
    pauses.pause_all(room.db, "desk")
    assert codes(room) == ["paused"]
    pauses.resume_all(room.db, ["toots"], "desk")
    room.publish()
    assert (room.states, codes(room)) == (["published"], [None])


def test_the_reasons_that_the_database_gives_have_codes(room):
    retracted, changed = room.story("Retracted"), room.story("Changed")
    for item in (retracted, changed):
        room.decide(item, send_at=now() + timedelta(hours=1))
    retract(room.db, room.config, EDITOR, retracted)
    room.sql("SELECT set_source_version(%s, 1)", changed)
    assert codes(room) == [PostCode.RETRACTED, PostCode.SOURCE_CHANGED]
    room.sql("SELECT after_restore()")
    assert codes(room) == [PostCode.RETRACTED, PostCode.RESTORED]


def test_the_reasons_of_the_first_release_get_their_codes(format_1):  # noqa: F811
    with opened(format_1) as room:
        stored = room.sql("SELECT DISTINCT state::text, error_code FROM publish_log WHERE error IS NOT NULL")
    assert set(stored) == {
        ("dropped", PostCode.RETRACTED),
        ("expired", PostCode.EXPIRED),
        ("failed", PostCode.NOT_WRITTEN),
        ("needs_person", PostCode.REPEAT_UNSAFE),
        ("uncertain", PostCode.OUTCOME_UNKNOWN),
    }
