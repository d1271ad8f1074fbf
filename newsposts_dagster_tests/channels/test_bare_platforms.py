"""A call that only helps, such as asking who is signed in, never stands between a post and its platform."""

import pytest

from newsposts_dagster.publishing.audit import audit
from newsposts_dagster.publishing.doctor import examine_channels
from newsposts_dagster_tests.fakes import facebook, linkedin
from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.fakes.server import answer, drop_after
from newsposts_dagster_tests.publishing.test_corrections import correct

OPTIONAL = {
    "bluesky": r".*\.(getSession|getPosts)",
    "facebook": rf".*/(me|debug_token|insights)|{facebook.ONE_POST}",
    "linkedin": rf".*/(userinfo|organizationalEntityShareStatistics)|{linkedin.ONE_POST}",
    "mastodon": r".*/instance",
    "wordpress": r".*/(users/me|categories|media|comments)",
}


@pytest.fixture(params=OPTIONAL)
def bare(request, room):
    with PLATFORMS[request.param]() as fake:
        room.configure(channels={"toots": fake.settings})
        fake.inject("GET", OPTIONAL[request.param], answer(404, {"error": "Not found"}), None)
        yield fake


def test_a_post_is_sent_found_audited_and_corrected_without_them(room, bare):
    assert examine_channels(room.store, room.config)[0].level == "ok"
    item = room.approved()
    bare.inject(*bare.publishing, drop_after)
    room.publish()
    room.publish()
    reading = audit(room.store, room.config)["toots"]
    assert (room.states, reading.read, reading.problem) == (["published"], 1, None)
    if not room.config.channels["toots"].cannot_correct:
        correct(room, item)
        room.publish()
    assert (bare.texts, room.posts[0].error) == ([room.posts[0].final_text], None)


def test_doctor_still_notices_a_dead_credential(room, bare):
    bare.revoke()
    assert examine_channels(room.store, room.config)[0].level == "broken"
