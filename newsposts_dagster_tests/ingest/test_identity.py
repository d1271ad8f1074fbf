"""Which entries are one story, from feeds on a loopback site."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from newsposts_dagster.actions.revise import redraft, reopen
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.ingest.filters import filter_reason
from newsposts_dagster.ingest.identity import claim
from newsposts_dagster.ingest.manual.import_links import import_links
from newsposts_dagster.ingest.poll import poll
from newsposts_dagster.reports.checks import check_claims
from newsposts_dagster.reports.trail import find_item
from newsposts_dagster.rules.links import canonical_url
from newsposts_dagster_tests.fakes.googlenews import FakeGoogleNews
from newsposts_dagster_tests.newsroom import EDITOR


def take(room):
    run = room.live_run()
    poll(room.db, room.config, run, everything=True)
    claimed = claim.claim_entries(room.db, room.config, run)
    assert check_claims(room.db, run) == {"uniqueness": []}
    return claimed


def show(room, *entries, feed="news"):
    """Make the feed hold just these: "guid path title", each with a time of its own."""
    room.site.feeds[feed].clear()
    for entry in reversed(entries):
        guid, path, title = entry.split(" ", 2)
        link = path if "://" in path else room.site.url + path
        story = room.site.publish(title, feed=feed, link=link, age=timedelta(seconds=sum(entry.encode())))
        story.guid = guid.strip("-")
    return take(room)


def sight(room, source, link, title, guid=None, unresolved=False, baseline=False):
    room.sql(
        """INSERT INTO entries (fingerprint, source, guid, link, canonical_url, title, summary, baseline, unresolved,
                                partition_key) VALUES (gen_random_uuid(), %s, %s, %s, %s, %s, '', %s, %s, 'then')""",
        *(source, guid, link, canonical_url(link), title, baseline, unresolved),
    )
    claim.claim_entries(room.db, room.config, room.live_run())


def two_sources(room, **first):
    room.configure(sources=[{"name": n, "url": room.site.feed_url(n), **keys} for n, keys in (("a", first), ("b", {}))])


ROUTER, PRINTER = "adv-1 /advisories Router flaw", "adv-2 /advisories Printer flaw"
BOTH = ["Printer flaw", "Router flaw"]

# Each poll's document, and the items' titles in the end. A question mark ends a flagged one.
CASES = {
    "new GUID": ([["1 /b/ Bridge shut"], ["2 /b?utm_source=rss Bridge shut"]], ["Bridge shut"]),
    "new GUID and a typo fixed": ([["1 /b Brige shut"], ["2 /b Bridge shut"]], ["Bridge shut"]),
    "new GUID, spelling and title": ([["1 /b Bridge shut"], ["2 /b/ Crossing closed"]], ["Crossing closed"]),
    "retitled": ([["1 /b Bridge shut"], ["1 /b Crossing closed"]], ["Crossing closed"]),
    "retitled with no GUID": ([["- /b Bridge shut"], ["- /b Crossing closed"]], ["Crossing closed"]),
    "title and slug corrected": ([["9 /brige Brige shut"], ["9 /bridge Bridge shut"]], ["Bridge shut"]),
    "slug corrected in Japanese": (
        [["9 /a 東京で強い地震"], ["9 /b 東京で強い地震、津波なし"]],
        ["東京で強い地震、津波なし"],
    ),
    "recycled GUID": ([["1 /a Bridge shut"], ["1 /b Choir wins prize"]], ["Bridge shut", "Choir wins prize"]),
    "recycled GUID, then a new slug": (
        [["1 /a Bridge shut"], ["1 /b Choir wins"], ["1 /c Choir wins"]],
        ["Bridge shut", "Choir wins"],
    ),
    "recycled GUID, next version": (
        [["1 /a Acme releases Widget 4.1"], ["1 /b Acme releases Widget 4.2"]],
        ["Acme releases Widget 4.1", "Acme releases Widget 4.2?"],
    ),
    "one GUID for a whole document": (
        [["x /a Update for Firefox users", "x /b Update for Chrome users"]],
        ["Update for Chrome users?", "Update for Firefox users"],
    ),
    "a GUID on another site": (
        [["1 /a Bridge shut"], ["1 https://other.example/a Bridge shut"]],
        ["Bridge shut", "Bridge shut?"],
    ),
    "keys in conflict": (
        [["1 /a Bridge shut"], ["2 /b Bridge shut today"], ["1 /b Bridge shut today"]],
        ["Bridge shut", "Bridge shut today?"],
    ),
    "id in the query": ([["a /i?id=1 One", "b /i?id=2 Two", "c /i?utm_medium=x&id=1 Uno"]], ["Two", "Uno"]),
    "shared link": ([[ROUTER, PRINTER]], BOTH),
    "shared link, no GUIDs": ([["- /advisories Router flaw", "- /advisories Printer flaw"]], BOTH),
    "shared link, one GUID": ([["x /advisories Router flaw", "x /advisories Printer flaw"]], BOTH),
    "shared link, GUIDs regenerated": (
        [[ROUTER, PRINTER], ["b-2 /advisories/ Printer flaw", "b-1 /advisories/ Router flaw"]],
        BOTH,
    ),
    "shared link, GUIDs by position": (
        [[ROUTER, PRINTER], ["adv-1 /advisories Camera bug", "adv-2 /advisories Router flaw"]],
        ["Camera bug", *BOTH],
    ),
    "shared link, one retitled": (
        [[ROUTER, PRINTER], [ROUTER, "adv-2 /advisories Printer flaw fixed"]],
        ["Printer flaw fixed", "Router flaw"],
    ),
    "shared link, a poll apart": ([[ROUTER], [PRINTER, ROUTER]], BOTH),
    "shared link, remembered": ([[ROUTER, PRINTER], ["3 /advisories Modem flaw", ROUTER]], ["Modem flaw", *BOTH]),
    "a sharing source's own pages": (
        [[ROUTER, PRINTER, "1 /b Bridge shut"], ["2 /b/?utm_source=x Bridge shut"]],
        ["Bridge shut", *BOTH],
    ),
    "fragments": ([["1 /log#a Version 1", "2 /log#b Version 2"]], ["Version 1", "Version 2"]),
    "fragments a poll apart, no GUIDs": ([["- /log#a Version 1"], ["- /log#b Version 2"]], ["Version 1", "Version 2?"]),
    "one story listed twice": ([["1 /b Bridge shut", "2 /b#comments Bridge shut"]], ["Bridge shut"]),
}


@pytest.mark.parametrize("case", CASES)
def test_entries_become_these_items(room, case):
    polls, expected = CASES[case]
    for document in polls:
        show(room, *document)
    items = room.sql("SELECT * FROM items")
    assert sorted(item.title + "?" * bool(item.duplicate_of) for item in items) == expected
    assert {item.status for item in items} == {"new"}


def test_a_new_guid_and_headline_over_the_same_text_and_date_is_a_retitle(room, site):
    story = site.publish("Bridge shut", "A ship struck it.")
    take(room)
    story.guid, story.title = "other", "Crossing closed"
    take(room)
    assert room.statuses == {"Crossing closed": "new"}


def test_stories_at_one_page_keep_their_links_and_their_flag_survives_triage(room, site):
    show(room, "1 /log#a Choir wins")
    show(room, "2 /log#b Bridge shut")
    room.ingest()
    second = find_item(room.db, f"{site.url}/log#b")
    assert (second.link, second.duplicate_of) == (f"{site.url}/log#b", room.item("Choir wins").item_hash)


def test_a_slug_that_changes_before_drafting_is_the_one_posted_and_both_find_the_item(room, site):
    show(room, "9 /brige Brige shut")
    show(room, "9 /bridge?utm_source=rss Bridge shut")
    room.poll()
    assert room.sql("SELECT text FROM drafts")[0].text.split() == ["Bridge", "shut", f"{site.url}/bridge"]
    assert {find_item(room.db, site.url + path).title for path in ("/brige", "/bridge")} == {"Bridge shut"}
    assert room.alerts == []


@pytest.mark.parametrize("posted", [False, True])
def test_the_editor_is_told_of_a_correction_once(room, site, slack, posted):
    story = site.publish("Brige shut")
    room.poll()
    item_hash = room.item("Brige shut").item_hash
    if posted:
        room.decide(item_hash)
        room.settle()
    for story.title, story.link in (("Bridge shut", story.link), ("Bridge shut", f"{site.url}/bridge-shut")):  # noqa: B020
        room.poll()
        room.settle()
    assert room.statuses == {"Brige shut": "published" if posted else "pending_approval"}
    [notice] = room.sql("SELECT * FROM alerts")
    [message] = room.sql("SELECT state FROM messages WHERE alert_id = %s", notice.id)
    assert notice.notice and message.state == "sent" and "/bridge-shut" in notice.message
    if not posted:
        redraft(room.db, room.config, EDITOR, item_hash, None)
        room.poll()
        text = room.sql("SELECT text FROM drafts ORDER BY revision_id DESC")[0].text
        assert text.split() == ["Bridge", "shut", story.link]


def test_the_publishers_text_wins_whichever_comes_first(room, site):
    link = f"{site.url}/bridge"
    sight(room, "forum", link, "You won't believe this")
    show(room, "1 /bridge Bridge shut")
    sight(room, "other forum", link, "Nor this")
    assert room.sql("SELECT title, source FROM items") == [("Bridge shut", "news")]


def test_an_aggregator_that_lists_a_link_under_two_titles_has_one_story(room):
    with FakeGoogleNews() as google:
        room.configure(sources=[f"{google.url}/rss/search?q=bridge"])
        for title in ("Bridge shut", "Crossing closed"):
            google.publish(title, "https://herald.example/bridge")
        assert take(room) == {"new": 1}


def test_a_draft_in_progress_is_discarded_when_its_link_moves(room):
    show(room, "9 /brige Bridge shut")
    room.sql("UPDATE items SET leased_by = 'a drafter'")
    show(room, "9 /bridge Bridge shut")
    assert room.item("Bridge shut").leased_by is None


def test_an_outsiders_alias_cannot_bury_the_publishers_story(room, site):
    for path in ("/old", "/coming"):
        sight(room, "forum", site.url + path, "Old news", guid="1")
    show(room, "1 /coming Bridge shut")
    assert room.statuses == {"Old news": "new", "Bridge shut": "new"}


def test_a_wrapper_is_visible_and_never_drafted_until_its_target_is_known(room, site):
    sight(room, "news", f"{site.url}/wrap/1", "Bridge shut", guid="g", unresolved=True)
    stub = room.item("Bridge shut")
    assert stub.status == "filtered" and "unresolved" in stub.reason
    with pytest.raises(Refused, match="aggregator's link"):
        reopen(room.db, room.config, EDITOR, stub.item_hash)
    sight(room, "news", f"{site.url}/bridge", "Bridge shut", guid="g")
    room.poll()
    assert [row.text.split()[-1] for row in room.sql("SELECT text FROM drafts")] == [f"{site.url}/bridge"]
    assert "resolved later" in room.item(stub.item_hash).reason


def test_a_baseline_wrapper_is_not_news_when_it_resolves(room, site):
    sight(room, "news", f"{site.url}/wrap/1", "Bridge shut", guid="g", unresolved=True, baseline=True)
    sight(room, "news", f"{site.url}/bridge", "Bridge shut", guid="g")
    assert find_item(room.db, f"{site.url}/bridge").status == "baseline"


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("ai", "New AI rules", True),
        ("ai", "He said it again", False),
        ("ai", "生成AIの規制", True),
        ("地震", "東京で地震が発生", True),
        ("삼성", "삼성이 발표했다", True),
        ("machine learning", "Machine-Learning wins", True),
        ("C++", "Why C++ lasts", True),
        (".net", "ASP.NET ships", True),
        ("a.b", "axb", False),
        ("straße", "STRASSE gesperrt", True),
        ("caf", "Café opens", False),
        ("мост", "МОСТ закрыт", True),
        ("editor's pick", "Editor’s Pick", True),
    ],
)
def test_words_match_whole_in_any_case_and_script(phrase, text, found):
    assert bool(filter_reason([], [phrase], text, "")) == found
    assert bool(filter_reason([phrase], [], "", text)) != found


def test_a_filtered_story_goes_on_from_another_source_but_not_to_the_first_ones_channel(room):
    two_sources(room, exclude=["sponsored"])
    room.configure(channels={name: {"kind": "outbox", "sources": [name]} for name in "ab"})
    show(room, "1 /x Sponsored: bridge shut", feed="a")
    [item] = room.sql("SELECT * FROM items")
    assert item.status == "filtered" and '"sponsored"' in item.reason
    assert show(room, "1 /x Bridge shut", feed="b") == {"new": 1}
    room.poll()
    assert room.sql("SELECT channel FROM drafts") == [("b",)]


def test_a_story_that_no_channel_took_goes_on_from_a_source_that_one_does(room):
    two_sources(room)
    room.configure(channels={"box": {"kind": "outbox", "sources": ["b"]}})
    show(room, "1 /x Bridge shut", feed="a")
    room.poll()
    assert show(room, "2 /x Bridge shut", feed="a") == {}
    assert room.statuses == {"Bridge shut": "filtered"}
    show(room, "1 /x Bridge shut", feed="b")
    room.poll()
    assert room.statuses == {"Bridge shut": "pending_approval"}


def test_folded_and_imported_stories_stay_back_whoever_brings_them(room, site):
    two_sources(room)
    import_links(room.db, [f"{site.url}/y"], "old.txt")
    show(room, "1 /x Bridge shut", "2 /y Choir wins", feed="a")
    room.sql("UPDATE items SET status = 'filtered', folded_into = 'other' WHERE title = 'Bridge shut'")
    show(room, "1 /x Bridge shut", "2 /y Choir wins", feed="b")
    assert room.statuses == {"Bridge shut": "filtered", "Choir wins": "filtered"}


def page_naming(room, title, canonical, **options):
    story = room.site.publish(title, **options)
    room.site.article(story, f"{title}. " * 30, head=f'<link rel="canonical" href="{canonical}">')
    return story


def test_a_page_that_names_a_known_story_costs_no_second_draft(room, site, model):
    first = room.item(room.story("Bridge shut after strike"))
    copy = page_naming(room, "Bridge shut after ship strike", first.link)
    room.poll()
    assert (room.statuses[copy.title], len(model.prompts)) == ("filtered", 1)
    assert find_item(room.db, copy.link).item_hash == first.item_hash
    assert check_claims(room.db, room.live_run()) == {"uniqueness": []}
    with pytest.raises(Refused, match="same story"):
        reopen(room.db, room.config, EDITOR, room.item(copy.title).item_hash)


def test_a_pages_canonical_link_is_an_alias_only_on_its_own_site(room, site):
    page_naming(room, "Bridge shut", "/bridge")
    page_naming(room, "Choir wins", "https://other.example/choir")
    room.poll()
    assert show(room, "1 /bridge Bridge shut", "2 https://other.example/choir Singers win") == {"new": 1}


def test_a_page_that_names_an_unrelated_or_held_back_story_is_still_drafted(room, site):
    first = room.item(room.story("Choir wins"))
    sight(room, "old", f"{site.url}/port", "Port reopens", baseline=True)
    page_naming(room, "Bridge shut", first.link)
    page_naming(room, "Port reopens today", "/port")
    room.poll()
    assert room.item("Bridge shut").duplicate_of == first.item_hash
    assert room.statuses == dict.fromkeys(["Choir wins", "Bridge shut", "Port reopens today"], "pending_approval") | {
        "Port reopens": "filtered"
    }


def jumble(site, chance, feeds):
    titles = ["Bridge shut", "Brige shut", "Choir wins", "Router flaw", "Printer flaw", "Widget 4.1", "Widget 4.2"]
    for feed in feeds:
        site.feeds[feed].clear()
        for _ in range(12):
            link = f"{site.url}/{chance.randrange(25)}{chance.choice(['', '/', '#a', '#b', '?utm_source=x'])}"
            site.publish(chance.choice(titles), feed=feed, link=link).guid = chance.choice(["", link, *"1234567890"])


@pytest.mark.parametrize("seed", range(4))
def test_a_replay_adds_nothing(room, site, seed):
    two_sources(room, exclude=["flaw"])
    chance, state = random.Random(seed), "SELECT item_hash, status FROM items ORDER BY 1"
    for _ in range(5):
        jumble(site, chance, "ab")
        take(room)
        before = room.sql(state)
        for feed in "ab":
            chance.shuffle(site.feeds[feed])
        assert take(room) == {}
        for story in (*site.feeds["a"], *site.feeds["b"]):
            story.guid = str(chance.random())
        take(room)
        assert [row.item_hash for row in room.sql(state)] == [row.item_hash for row in before]


@pytest.mark.parametrize("seed", range(2))
def test_parallel_workers_claim_what_one_would_and_never_deadlock(room, site, monkeypatch, seed):
    monkeypatch.setattr(claim, "BATCH", 7)
    room.configure(sources=[site.feed_url(feed) for feed in "abcd"])
    chance, placed = random.Random(seed), "SELECT id, item_hash FROM entries ORDER BY id"
    for _ in range(4):
        jumble(site, chance, "abcd")
        poll(room.db, room.config, room.live_run(), everything=True)
    with room.db.transaction(force_rollback=True):
        claim.claim_entries(room.db, room.config, room.live_run())
        alone = room.sql(placed)

    def work(number):
        with room.store.connect() as db:
            for _ in range(20 * (number == 0)):  # another stage, which locks items in an order of its own
                db.execute("SELECT pg_sleep(0.0002) FROM (SELECT FROM items ORDER BY random() FOR NO KEY UPDATE) i")
            claim.claim_entries(db, room.config, room.live_run())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert room.sql(placed) == alone
