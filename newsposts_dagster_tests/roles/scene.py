"""A newsroom with a story in each state, and one of everything that is stored."""

import re
from contextlib import ExitStack

from starlette.testclient import TestClient

from newsposts_dagster.actions.decide import edit_and_approve
from newsposts_dagster.actions.learning import add_rule
from newsposts_dagster.actions.operate import pause
from newsposts_dagster.core.database import Store, in_newsroom
from newsposts_dagster.core.secret_key import signin_link
from newsposts_dagster.ingest.manual.clips import submit_clips
from newsposts_dagster.store.article_watch import Change, add_change
from newsposts_dagster_tests.channels.carded import approve_with_card
from newsposts_dagster_tests.channels.clipped import offer
from newsposts_dagster_tests.fakes.youtube import FakeYouTube
from newsposts_dagster_tests.roles.staff import EDITOR, text_of

WORD = "Zanzibar"  # in every title and text
DESK = "http://127.0.0.1"  # never opened: the client calls the app


def fill(room):
    """Returns the stories' hashes."""

    def story(title):
        return room.story(f"{WORD} {title}", f"News from {WORD}.")

    approve_with_card(room, f"{WORD} ships move. {{link}}", f"{WORD} port reopens")
    edited = story("bakery wins prize")
    texts = {"box": text_of(room, edited, f"Prize for {WORD} bakery")}
    edit_and_approve(room.db, room.config, EDITOR, edited, room.item(edited).revision_id, texts)
    add_rule(room.db, room.config, EDITOR, f"Always name {WORD}.")
    room.settle()
    add_change(room.db, edited, Change("headline", f"{WORD} bakery wins prize", f"{WORD} bakery loses prize"))
    _, failed, held, rejected, waiting = items = [
        story(title) for title in ("mayor resigns", "school floods", "bridge is safe", "choir tours", "rents climb")
    ]
    for item in items[:3]:
        room.decide(item)
    room.decide(rejected, "rejected")
    room.sql("UPDATE publish_log SET state = 'needs_person', error = 'In doubt' WHERE item_hash = %s", failed)
    next(each for each in room.site.feeds["news"] if each.title == room.item(held).title).title += " no longer"
    with FakeYouTube() as youtube:  # nothing is published after this
        room.configure(channels=room.written["channels"] | {"tube": youtube.settings})
    submit_clips(room.db, room.config, [offer(room, f"{WORD} from the air", title=f"{WORD} film")], "desk", "week")
    room.poll()
    pause(room.db, room.config, EDITOR, "tube")
    room.tamper("UPDATE items SET duplicate_of = %s, duplicate_reason = 'alike' WHERE item_hash = %s", edited, waiting)
    return [waiting, *(row.item_hash for row in room.sql("SELECT item_hash FROM items WHERE item_hash <> %s", waiting))]


def share_connection(room, monkeypatch):
    """Whatever connects is given the room's own connection, which saves a new server process for each request."""

    class Lent(ExitStack):
        def __init__(self, store):
            super().__init__()
            self.store = store

        def __enter__(self):
            return self.enter_context(in_newsroom(room.db, self.store.newsroom))

    monkeypatch.setattr(Store, "connect", lambda store: Lent(store))


def signed_in(app, room, editor):
    """A client, and the token that its forms need."""
    client = TestClient(app, base_url=DESK)
    page = client.get(signin_link(room.home.main.store, room.db, DESK, editor))
    return client, re.search(r'name="csrf" value="(.*?)"', page.text)[1]
