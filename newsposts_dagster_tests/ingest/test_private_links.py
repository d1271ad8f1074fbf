import pytest

from newsposts_dagster.core.secrets import secrets_in
from newsposts_dagster.ingest.feeds.private_links import public_link
from newsposts_dagster.ingest.manual.submit import submit

FEED, PAGE = "https://paid.example/feed", "https://paid.example/chips"


@pytest.mark.parametrize(
    ("feed", "link", "public"),
    [
        ("?access_token=T", "?access_token=T", ""),
        ("?access_token=subscriber", "?id=7&t=subscriber#top", "?id=7#top"),
        ("?token=a%2Bb%2Fc%3Dd1234567", "?auth=a%2bb%2fc%3dd1234567", ""),
        ("?token=gift-for-a-reader", "/gift-for-a-reader/full", "/full"),
        ("?token=gift-for-a-reader", "#access_token=gift-for-a-reader", ""),
        ("?token=gift-for-a-reader", "?next=%2Fread%3Ftoken%3Dgift-for-a-reader&p=2", "?p=2"),
        (
            "?token=gift-for-a-reader",
            "?to=https%3A%2F%2Fa.example%2F7%3Ftoken%3Dgift-for-a-reader",
            "?to=https%3A%2F%2Fa.example%2F7",
        ),
        ("?u=9f86d081884c7d65", "?reader=9f86d081884c7d65", ""),
        ("/private/3f2b8c1e-77aa-4c1d-9e0b-1a2b3c4d5e6f", "?k=3f2b8c1e-77aa-4c1d-9e0b-1a2b3c4d5e6f", ""),
        # What only says which feed it is stays.
        ("?lang=en&cat=5", "?lang=en&cat=5", "?lang=en&cat=5"),
        ("?tag=world-cup-2026-final", "?tag=world-cup-2026-final", "?tag=world-cup-2026-final"),
        ("/9f86d081884c7d65", "/9f86d081884c7d65/7", "/9f86d081884c7d65/7"),
        ("?key=climate-change", "/climate-change", "/climate-change"),
        ("?token=7", "/7?page=17", "/7?page=17"),
    ],
)
def test_a_link_loses_the_secrets_of_its_feed_and_nothing_else(feed, link, public):
    assert public_link(PAGE + link, secrets_in(FEED + feed)) == PAGE + public


def stored(room):
    return str(room.sql("TABLE entries") + room.sql("TABLE items") + room.sql("TABLE sources"))


def paid_story(site, token):
    story = site.publish("Chips are dearer")
    page, story.link = story.link, f"{story.link}?access_token={token}"
    story.guid, story.summary = story.link, f"Read on at {story.link}. Your key is {token}."
    return page


@pytest.mark.parametrize("written", ["typed-subscriber-token", "${PAID_TOKEN}"])
def test_a_subscribers_token_is_neither_posted_nor_stored(room, site, mastodon, monkeypatch, written):
    monkeypatch.setenv("PAID_TOKEN", "variable-subscriber-token")
    token = written.replace("${PAID_TOKEN}", "variable-subscriber-token")
    room.configure(sources=[f"{site.feed_url()}?access_token={written}"])
    page = paid_story(site, token)
    room.poll()
    room.decide(room.item("Chips are dearer").item_hash)
    room.publish()
    [post] = mastodon.texts
    assert (post.endswith(page), token in post) == (True, False)
    assert not submit(room.db, room.config, f"{page}?t={token}", "desk", trusted=True).queued
    assert token not in stored(room)


@pytest.mark.parametrize("whole", [False, True])
def test_a_token_from_a_variable_of_any_name_leaves_a_links_path(room, site, mastodon, monkeypatch, whole):
    token = f"5c1e7d0a93b24f6{whole:d}"
    monkeypatch.setenv("PAID", f"{site.feed_url()}?u={token}" if whole else token)
    room.configure(sources=["${PAID}" if whole else site.feed_url() + "?u=${PAID}"])
    story = site.publish("Chips are dearer")
    page, story.link = story.link, story.link.replace(site.url, f"{site.url}/{token}")
    room.poll()
    room.decide(room.item("Chips are dearer").item_hash)
    room.publish()
    assert mastodon.texts[0].endswith(page)


def test_links_that_were_stored_with_a_token_are_cleaned_and_stay_one_story(room, site, mastodon):
    token = "stored-subscriber-token"
    page = paid_story(site, token)
    room.poll()  # the feed's address names no token yet, so this stores what an earlier release did
    room.decide(item := room.item("Chips are dearer").item_hash)
    room.sql("UPDATE sources SET may_hold_secrets = true")
    room.configure(sources=[{"name": "news", "url": f"{site.feed_url()}?access_token={token}"}])
    room.poll()
    room.publish()
    assert room.sql("SELECT item_hash, link FROM items") == [(item, page)]
    assert (token in stored(room), mastodon.texts, room.states) == (False, [], ["needs_person"])
