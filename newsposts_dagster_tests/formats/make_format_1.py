"""Makes `format_1.tar.xz`: a home of the first release, with a row in every state, and its backup.

It needs that release's code. In a checkout of commit ae37990: `.venv/bin/python path/to/make_format_1.py OUT.tar.xz`.

The archive holds `home/`, `backup.dump`, `rows.json` (every row of every table) and `services.json` (what the fakes
held, and their ports). The story's age and the review's deadline are set to decades, so that the home never goes stale.
"""

import json
import shutil
import sys
import tarfile
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx

from newsposts_dagster.publishing import ledger
from newsposts_dagster.publishing.audit import audit
from newsposts_dagster.publishing.connect import connect
from newsposts_dagster.publishing.dispatcher import dispatch, tidy
from newsposts_dagster.publishing.metrics import collect_metrics
from newsposts_dagster.review import correct, revise
from newsposts_dagster.review.passes import ask_editors, collect_decisions, tell_editors
from newsposts_dagster.runtime.postgres import embedded_postgres
from newsposts_dagster_tests.channels.clipped import MP4
from newsposts_dagster_tests.digest.conftest import sound_reply
from newsposts_dagster_tests.fakes.mail import FakeResend
from newsposts_dagster_tests.fakes.mastodon import CREATE, FakeMastodon
from newsposts_dagster_tests.fakes.model import FakeModel
from newsposts_dagster_tests.fakes.server import answer, drop_after, drop_before
from newsposts_dagster_tests.fakes.site import FakeSite, picture
from newsposts_dagster_tests.fakes.slack import FakeSlack
from newsposts_dagster_tests.fakes.x import FakeX
from newsposts_dagster_tests.newsroom import EDITOR, EDITOR_ID, Newsroom, newsposts

WORK = Path("/tmp/newsposts-format-1")
FAKES = {
    "site": FakeSite,
    "mastodon": FakeMastodon,
    "x": FakeX,
    "slack": FakeSlack,
    "model": FakeModel,
    "resend": FakeResend,
}
FIRST_PORT = 28611  # below the range that the kernel hands out
DECADES = "30000d"


def serve(kind, port):
    fake = kind()
    fake.stop()
    fake.port, fake.url = port, f"http://127.0.0.1:{port}"
    fake.start()
    return fake


def fill(room, site, mastodon, x, slack, model, resend):
    db = room.db

    def approved(title, *channels, **options):
        item = room.story(title, f"More about it: {title.lower()}.")
        room.decide(item, only=channels or ["toots"], **options)
        return item

    def send():
        dispatch(room.store, room.config, room.config.channels)

    def post_of(item):
        return ledger.select_posts(db, "item_hash = %s", [item])[0]

    def with_link(item, text):
        return f"{text} {room.item(item).link}"

    room.configure(
        since=datetime.now(UTC).date() - timedelta(days=2),
        first_poll=0,
        public_url="https://desk.news.example",
        max_age=DECADES,
        duplicates={"sentence_model": "off"},
        review={"timeout": DECADES},
        sources=[
            {"name": "news", "url": site.feed_url(), "exclude": ["sponsored"]},
            {"name": "rival", "url": site.feed_url("rival")},
        ],
        editors=[
            {"name": "desk", "slack": EDITOR_ID},
            {"name": "night", "slack": "U0NIGHT", "email": "night@news.example", "email_reviews": True},
        ],
        channels={"toots": mastodon.settings, "x": x.app_settings, "box": {"kind": "outbox", "like": "bluesky"}},
        slack=slack.settings,
        model=model.settings,
        email=resend.settings(),
        digest={"to": ["reader@news.example"]},
    )
    connect(room.store, db, "x", room.config.channels["x"], lambda visit: httpx.get(visit.url).headers["location"])

    # Stories that end before a post.
    site.publish("There before the first poll")
    room.poll()
    room.story("A sponsored mattress review")
    room.configure(max_age="24h")
    room.story("Last month's fete", age=timedelta(days=30))
    room.configure(max_age=DECADES)
    (links := WORK / "posted.txt").write_text(site.publish("Posted by the old tool").link)
    room.cli("import", links)
    room.decide(room.story("Gossip about a footballer"), "rejected", note="not news")
    unanswered = room.story("Nobody answered about the library")
    room.sql("UPDATE reviews SET deadline = now() - interval '1 second' WHERE item_hash = %s", unanswered)
    collect_decisions(db, room.config)

    # Posts that have ended.
    story = site.publish("Zoë’s bakery wins a prize", "The judges liked the rye.")
    site.article(story, "The judges liked the rye.", "The bakery is on the quay.", image=picture())
    room.poll()
    slack.react(slack.card("bakery wins"), "U0STRANGER")
    slack.react(slack.card("bakery wins"), EDITOR_ID)
    collect_decisions(db, room.config)
    corrected, retracted = approved("Bridge closes on Monday"), approved("Mayor resigns")
    to_correct, to_retract = approved("School opens in May"), approved("Ferry is cancelled")
    send()
    correct.correct(db, room.config, EDITOR, corrected, "toots", with_link(corrected, "Bridge closes on Tuesday"))
    correct.retract(db, room.config, EDITOR, retracted)
    room.publish()
    room.publish()
    room.tamper("UPDATE publish_log SET published_at = published_at - interval '2 hours'")
    collect_metrics(room.store, room.config)
    audit(room.store, room.config)
    correct.retract(db, room.config, EDITOR, approved("Cancelled before it left"))
    expired = approved("Overtaken by events")
    room.tamper("UPDATE publish_log SET fresh_from = '1900-01-01' WHERE item_hash = %s", expired)
    tidy(db, room.config)
    approved("Refused by the platform")
    mastodon.inject("POST", CREATE, answer(422, {"error": "Validation failed: Text is not allowed"}))
    send()
    lost = approved("Lost on the way to the platform")
    mastodon.inject("POST", CREATE, drop_before)
    send()
    room.let_requests_land()
    room.tamper("UPDATE publish_log SET first_sent_at = now() - interval '3 hours' WHERE item_hash = %s", lost)
    room.publish()

    # Open cards, and one whole run, so that Dagster has a history.
    room.story("Harbour wall needs repairs", "Engineers found cracks in the harbour wall.")
    room.story("Harbour wall needs repairs soon", "Engineers found cracks in the harbour wall.", feed="rival")
    edited = room.story("Market moves to the square")
    revise.edit(db, room.config, EDITOR, edited, {"toots": with_link(edited, "The market moves to the square")})
    room.cli("run")
    drafting, model.default_reply = model.default_reply, sound_reply
    room.cli("digest", "--send")
    model.default_reply = drafting

    # Work that waits.
    room.cli("pause", "x")
    approved("Waits behind a pause", "x")
    approved("Embargoed for decades", send_at=datetime(2099, 1, 1, 9, tzinfo=UTC))
    approved("Live, but its reply was lost")
    mastodon.inject("POST", CREATE, drop_after)
    send()
    sending = ledger.begin_attempt(db, post_of(approved("Live, but its worker died")), {}, timedelta(seconds=1))
    mastodon.add(ledger.delivery(db, sending).draft.text)
    approved("Approved and not yet sent", "toots", "box")
    correct.correct(db, room.config, EDITOR, to_correct, "toots", with_link(to_correct, "School opens in June"))
    correct.retract(db, room.config, EDITOR, to_retract)
    model.chokes_on = "The model failed on this"
    room.story("The model failed on this")
    site.publish("Claimed and not yet drafted")
    room.ingest()
    (clip := WORK / "harbour.mp4").write_bytes(MP4)
    room.cli("submit", "--video", clip, "--title", "The harbour at dawn")
    ask_editors(db, room.config, store=room.store)
    tell_editors(db, room.config)


def services(site, mastodon, x, slack, model, resend):
    stories = {name: [vars(story) for story in feed] for name, feed in site.feeds.items()}
    return {
        "ports": {name: FIRST_PORT + index for index, name in enumerate(FAKES)},
        "feeds": stories,
        "pages": {path: page for path, page in site.pages.items() if isinstance(page, str)},
        "statuses": mastodon.statuses,
        "tweets": x.posts,
        "refresh_tokens": {token: sorted(scopes) for token, scopes in x.refresh.items()},
        "messages": slack.messages,
    }


def without_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main(archive):
    shutil.rmtree(WORK, ignore_errors=True)
    (home := WORK / "home").mkdir(parents=True)
    (home / "newsposts.yaml").write_text("{}")
    newsposts("--home", home, "status")
    with ExitStack() as stack:
        fakes = {name: stack.enter_context(serve(FAKES[name], port)) for port, name in enumerate(FAKES, FIRST_PORT)}
        url = stack.enter_context(embedded_postgres(home / "data"))
        room = Newsroom(WORK / "scratch", url, fakes["site"])
        room.path, room.store = home, type(room.store)(url, home / "data")
        room.env = {name: value for name, value in room.env.items() if "NEWSPOSTS" not in name}
        room.env["NEWSPOSTS_HOME"] = str(home)
        stack.callback(room.db.close)
        fill(room, **fakes)
        room.cli("backup", WORK / "backup.dump")
        tables = [name for (name,) in room.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
        rows = {name: [row for (row,) in room.sql(f"SELECT to_jsonb(t) FROM {name} t")] for name in sorted(tables)}
        (WORK / "rows.json").write_text(json.dumps(rows))
        (WORK / "services.json").write_text(json.dumps(services(**fakes), default=str))
    with tarfile.open(archive, "w:xz") as packed:
        for name in ("home", "backup.dump", "rows.json", "services.json"):
            packed.add(WORK / name, name, filter=without_owner)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
