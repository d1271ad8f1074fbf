import json
from datetime import timedelta

import pytest

from newsposts_dagster.core.clock import now
from newsposts_dagster.digest.assembly import assemble
from newsposts_dagster.digest.days import day_of
from newsposts_dagster.digest.delivery import deliver_if_due
from newsposts_dagster.digest.summaries import summarise_day
from newsposts_dagster.runtime.digest_sorter import DigestSorter
from newsposts_dagster_tests.fakes.mail import FakeResend, SmtpServer

READERS = ["ann@reader.example", "bo@reader.example"]


def sound_reply(asked):
    """What a careful model would answer."""
    if asked["messages"][0]["role"] == "user":
        return {"ok": "yes"}
    items = json.loads(asked["messages"][1]["content"])["items"]
    return {
        "title": items[0]["title"],
        "summary": items[0]["text"] or items[0]["title"],
        "category": "Local",
        "key_points": [{"text": item["title"], "items": [item["id"]]} for item in items],
        "confidence": 0.8,
    }


class Days:
    """A home in a zone where it is about noon, so that no test meets midnight or `send_at`."""

    def __init__(self, room):
        self.room = room
        room.configure(
            timezone=f"Etc/GMT{now().hour - 12 or 1:+d}",
            since=(now() - timedelta(days=5)).date(),
            duplicates={"sentence_model": "off"},
            channels={},
            editors=[],
            digest=None,
        )
        self.today = day_of(room.config, now())
        self.yesterday = self.today - timedelta(days=1)

    def news(self, *titles, days_ago=0):
        for title in titles:
            self.room.site.publish(title)
        self.room.poll()
        self.room.tamper(
            """UPDATE items SET first_seen_at = first_seen_at - %s, published_at = published_at - %s
               WHERE title = ANY(%s)""",
            *[timedelta(days=days_ago)] * 2,
            list(titles),
        )

    def build(self, day=None, db=None):
        db, config, day = db or self.room.db, self.room.config, day or self.today
        summarise_day(db, config, day, DigestSorter(config))
        return assemble(db, config, day)

    def titles(self, day=None):
        return [entry.title for entry in self.build(day).entries]

    def job(self, day=None):
        """All that the digest job does, by default for yesterday."""
        with self.room.store.connect() as db:
            self.build(day or self.yesterday, db)
            return deliver_if_due(db, self.room.config, day or self.yesterday)


@pytest.fixture
def days(room):
    return Days(room)


@pytest.fixture
def model(model):
    model.default_reply = sound_reply
    return model


@pytest.fixture
def smtp(room, days, tmp_path):
    with SmtpServer(tmp_path) as server:
        room.configure(email=server.settings(), digest={"to": READERS})
        yield server


@pytest.fixture
def resend(room, days):
    with FakeResend() as fake:
        room.configure(email=fake.settings(), digest={"to": READERS})
        yield fake
