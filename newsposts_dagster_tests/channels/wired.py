"""Calls a channel directly, as the dispatcher would, for tests of what is particular to its platform."""

from contextlib import closing, contextmanager
from dataclasses import replace
from uuid import uuid4

from newsposts_dagster.channels.base import Delivery
from newsposts_dagster.channels.drafts import make_draft
from newsposts_dagster.clients.http.wire import Wire
from newsposts_dagster.core.clock import now
from newsposts_dagster.publishing.credentials import open_session

LINK = "https://news.example/2027/port-reopens?a=1&copy=2"


class Wired:
    def __init__(self, channel, session):
        self.channel, self.session = channel, session

    def post(self, words="Port reopens", link=LINK, **options):
        draft = make_draft(self.channel, f"{words} {link}", link=link, source_text=words, drafter="test", **options)
        return Delivery(uuid4(), draft, {}, now())

    def send(self, post):
        return self.channel.send(self.session, replace(post, handle=self.channel.prepare(self.session, post)))

    def found(self, post):
        return [match.id for match in self.look_up(post).matches]

    def __getattr__(self, name):
        return lambda *arguments: getattr(self.channel, name)(self.session, *arguments)


@contextmanager
def wired(room, settings):
    room.configure(channels={"out": settings})
    channel = room.config.channels["out"]
    with closing(Wire(channel.timeout)) as wire:
        session = open_session(room.store, room.db, "out", channel, wire)
        yield Wired(channel, replace(session, account=channel.identify(session)))


def verdict(outcome):
    """`Posted`, `Unknown`, or what to do after a refusal."""
    return getattr(outcome, "then", type(outcome).__name__)
