"""An item's reason code and kind, as the stages, the triggers and the migration set them."""

import re
from collections import defaultdict

from newsposts_dagster.core.database import migration_files
from newsposts_dagster.ingest.manual.import_links import import_links
from newsposts_dagster.ingest.manual.submit import submit
from newsposts_dagster.store import item_intake
from newsposts_dagster.store.item_reasons import ReasonCode
from newsposts_dagster.store.items import load_item, select_items
from newsposts_dagster.store.routing import channels_of
from newsposts_dagster_tests.newsroom import REPOSITORY


def reason(room, item_hash):
    item = load_item(room.db, item_hash)
    return item.status, item.reason_code


def rerun_backfill(room):
    """The migration's own UPDATE statements, on rows that are made to look as they did before it."""
    room.tamper("UPDATE items SET reason_code = NULL, kind = DEFAULT")
    room.tamper("UPDATE entries SET by_hand = DEFAULT")
    for statement in re.findall(r"^UPDATE .*?;$", migration_files()["029_item_reasons.sql"].read_text(), re.M | re.S):
        room.db.execute(statement)


def test_the_triggers_give_a_code_with_each_reason_and_the_migration_finds_the_same(room):
    approved, rejected = room.story("Port reopens after storm"), room.story("Comet seen over the hills")
    assert reason(room, approved) == ("pending_approval", None)
    room.decide(approved)
    room.decide(rejected, "rejected")
    assert reason(room, approved) == ("approved", ReasonCode.APPROVED)
    assert reason(room, rejected) == ("rejected", ReasonCode.REJECTED)
    room.publish()
    assert reason(room, approved) == ("published", ReasonCode.POSTS)
    waiting = room.story("Library opens a new wing")
    room.sql("SELECT after_restore()")
    assert reason(room, waiting) == ("filtered", ReasonCode.POSSIBLY_POSTED)

    before = select_items(room.db, "ORDER BY item_hash")
    rerun_backfill(room)
    assert select_items(room.db, "ORDER BY item_hash") == before


def test_the_migration_recognises_every_sentence(room):
    worded = [code for code in ReasonCode if code.sentence]
    for code in worded:
        item_intake.add_by_hand(room.db, "story", code, f"https://example.org/{code}", "link", "Title", "")
        text = code.sentence.format_map(defaultdict(lambda: "some detail"))
        room.tamper("UPDATE items SET status = %s, reason = %s WHERE item_hash = %s", code.status, text, code)
    rerun_backfill(room)
    assert {item.item_hash: item.reason_code for item in select_items(room.db, "")} == {code: code for code in worded}


def test_the_migration_finds_each_kind_and_what_a_person_added(room, site):
    story = room.story()
    item_intake.add_article(room.db, "a" * 64, "article:tides", "Tides", "")
    rerun_backfill(room)
    assert {item.item_hash: item.kind for item in select_items(room.db, "")} == {story: "story", "a" * 64: "article"}
    assert room.sql("SELECT item_hash FROM entries WHERE by_hand") == [("a" * 64,)]


def test_no_decision_depends_on_the_words_of_a_reason_or_the_label_of_a_submission(room, site):
    room.configure(
        sources=[{"name": "news", "url": room.config.sources[0].url, "exclude": ["storm"]}],
        channels={"out": {"kind": "outbox", "sources": ["news"]}},
    )
    submitted = submit(
        room.db, room.config, site.publish("By hand", feed="unlisted").link, "desk", trusted=True
    ).item_hash
    room.tamper("UPDATE entries SET source = 'any other label'")
    assert list(channels_of(room.db, room.config, submitted)) == ["out"]

    story = site.publish("Port shut by storm")
    room.ingest()
    filtered = room.item("Port shut by storm").item_hash
    assert reason(room, filtered) == ("filtered", ReasonCode.EXCLUDED_WORD)
    room.tamper("UPDATE items SET reason = 'any other words'")
    story.title = "Port shut by gale"
    room.ingest()
    assert reason(room, filtered) == ("new", ReasonCode.WAITING)


def test_an_import_gives_its_code_to_new_and_known_stories(room):
    known = load_item(room.db, room.story())
    import_links(room.db, [known.link, "https://example.org/unseen"], "old.csv")
    assert [(item.status, item.reason_code) for item in select_items(room.db, "")] == [("filtered", "imported")] * 2


def test_each_code_is_documented():
    manual = (REPOSITORY / "docs/choosing.md").read_text()
    assert [code for code in ReasonCode if f"`{code}`" not in manual] == []
