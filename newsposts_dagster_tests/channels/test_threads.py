from dataclasses import replace

import pytest

from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.channels.platforms.threads import Threads
from newsposts_dagster.core.errors import Refused
from newsposts_dagster_tests.channels.carded import diagnoses, look_again
from newsposts_dagster_tests.channels.clipped import come_back, serving_files
from newsposts_dagster_tests.channels.wired import LINK, part_of, stored_images, wired
from newsposts_dagster_tests.fakes.graph import error
from newsposts_dagster_tests.fakes.server import drop_after
from newsposts_dagster_tests.fakes.threads import CREATE, PUBLISH, FakeThreads


@pytest.fixture
def threads(room):
    with FakeThreads() as fake:
        room.configure(channels={"out": fake.settings})
        yield fake


@pytest.fixture
def line(room, threads):
    with wired(room, threads.settings) as line:
        yield line


@pytest.mark.parametrize(("text", "length"), [("café 語", 6), ("🚀", 4), ("👩‍👩‍👧", 18), ("🇳🇴", 8), ("1️⃣", 7), ("𝐀", 2)])
def test_an_emoji_counts_as_its_bytes(text, length):
    assert Threads.length(text) == length


def test_a_story_goes_out_with_its_link_in_the_card_and_notifies_nobody(room, threads):
    item = room.approved("Port thanks @harbour.master")
    room.publish()
    [post] = threads.posts.values()
    assert post["text"] == "Port thanks @\u2060harbour.master\n\nShips are moving again."
    assert (post["link"], room.posts[0].url.endswith(f"/post/{post['id']}")) == (room.item(item).link, True)


def test_a_handle_is_one_after_any_punctuation_but_not_in_a_link():
    assert Threads.notified(".@ann/@bob, me@cy.example https://threads.net/@di") == ["@ann", "@bob"]


def test_too_many_links_are_refused_before_review_and_cured_in_a_headline(line):
    links = " ".join(f"https://a.example/{number}" for number in range(5))
    with pytest.raises(Refused, match="has 6 links"):
        line.post(links)
    assert line.send(line.post(Threads.cured(links))).id


def test_a_carousel_waits_for_its_images_and_is_one_post(room, threads):
    with serving_files(room):
        threads.becomes = "IN_PROGRESS"
        room.decide(room.compose(images=stored_images(room.db, "A quay", "A crane")))
        room.publish()
        assert (room.states, len(threads.containers)) == (["scheduled"], 2)
        threads.becomes = "FINISHED"
        for container in threads.containers.values():
            container["state"] = "FINISHED"
        come_back(room)
    [post] = threads.posts.values()
    assert ([alt for _, alt in post["images"]], len(threads.containers)) == (["A quay", "A crane"], 3)


def test_publishing_too_early_is_tried_again_with_the_same_container(room, threads):
    room.approved()
    threads.inject("POST", PUBLISH, lambda _: error(24, error_subcode=4279009))
    room.publish()
    assert room.states == ["scheduled"]
    come_back(room)
    assert (room.states, len(threads.calls("POST", CREATE))) == (["published"], 1)


def test_a_published_container_that_is_not_listed_is_never_published_again(room, threads):
    threads.lag = 1000
    room.approved()
    threads.inject("POST", PUBLISH, drop_after)
    room.publish()
    look_again(room)
    assert (room.states, len(threads.calls("POST", PUBLISH))) == (["needs_person"], 1)
    threads.lag = 0
    room.publish()
    assert room.states == ["published"]


def test_a_search_tells_posts_apart_by_card_and_replies_by_parent(line):
    whole = line.post(replies=["More soon"])
    first, other = line.send(part_of(whole, 0)).id, line.send(line.post("Another")).id
    line.send(part_of(whole, 1, other))
    assert line.found(reply := part_of(whole, 1, first)) == []
    assert [line.send(reply).id] == line.found(reply)

    def carded(link):
        post = line.post("Weather", link)
        return replace(post, draft=post.draft.model_copy(update={"text": "Weather"}))

    assert [line.send(carded(LINK)).id] == line.found(carded(LINK))
    assert "not the same link" in line.look_up(carded("https://news.example/other")).conflict


def test_a_spent_quota_is_waited_out_and_replies_have_their_own(line, threads):
    threads.most["posts"] = 1
    line.thread("More soon")
    with pytest.raises(Blocked, match="1 posts in 24 hours") as blocked:
        line.send(line.post("Another"))
    assert blocked.value.outcome.then == "wait"


def test_figures_are_read_and_a_missing_scope_is_named_by_doctor_and_where_it_bites(room, line, threads):
    sent = line.send(post := line.post("#Ports reopen"))
    live = line.read(post, sent.id)
    assert (live.as_approved, live.engagement) == (
        True,
        {"views": 90, "likes": 12, "replies": 3, "reposts": 2, "quotes": 1},
    )
    assert "warning" not in diagnoses(room)
    threads.scopes -= {"threads_delete", "threads_manage_replies"}
    assert "lacks threads_delete" in diagnoses(room)
    with pytest.raises(Blocked, match="delete it in the app"):
        line.retract(post, sent.id)
    with pytest.raises(Blocked, match="threads_manage_replies") as blocked:
        line.thread("More soon")
    assert blocked.value.outcome.then == "fail"


def test_a_token_from_the_config_is_renewed_and_its_successor_used(room, line, threads):
    del threads.access[threads.token]
    assert line.send(line.post()).id
    assert len(threads.calls("GET", "/refresh_access_token")) == 1
