"""Calls a channel directly, as the dispatcher would, for tests of what is particular to its platform."""

import io
import random
from contextlib import closing, contextmanager
from dataclasses import replace
from uuid import uuid4

import PIL.Image

from newsposts_dagster.channels.base import Delivery, ReplyTo
from newsposts_dagster.channels.drafts import make_draft
from newsposts_dagster.channels.outcomes import Blocked, NotReady, Posted
from newsposts_dagster.clients.http.wire import Wire
from newsposts_dagster.content.images import Image
from newsposts_dagster.content.post_parts import PostImage
from newsposts_dagster.core.clock import now
from newsposts_dagster.publishing.credentials import open_session
from newsposts_dagster.store.media import store_image

LINK = "https://news.example/2027/port-reopens?a=1&copy=2"


def stored_images(db, *alts):
    """An image for each alt text, which decides its bytes. The second is a PNG."""
    images = []
    for number, alt in enumerate(alts):
        kind, pixels = "png" if number == 1 else "jpeg", random.Random(f"{number} {alt}").randbytes(3 * 8 * 6)
        PIL.Image.frombytes("RGB", (8, 6), pixels).resize((400, 300)).save(content := io.BytesIO(), kind)
        store_image(db, image := Image(content.getvalue(), f"image/{kind}"))
        images.append(PostImage(digest=image.digest, width=400, height=300, alt=alt))
    return images


def part_of(whole, number, *ids_above):
    reply_to = ReplyTo(ids_above[0], ids_above[-1]) if ids_above else None
    return Delivery(uuid4(), whole.draft.part(number), {}, now(), reply_to)


class Wired:
    def __init__(self, channel, session):
        self.channel, self.session = channel, session

    def post(self, words="Port reopens", link=LINK, **options):
        draft = make_draft(self.channel, f"{words} {link}", link=link, source_text=words, drafter="test", **options)
        return Delivery(uuid4(), draft, {}, now())

    def images(self, *alts):
        return stored_images(self.session.db, *alts)

    def thread(self, *replies, **options):
        """Sends a post and its replies. Returns each part's delivery and id."""
        whole, sent = self.post(replies=replies, **options), []
        for number in range(len(whole.draft.parts)):
            part = self.prepared(part_of(whole, number, *(post_id for _, post_id in sent)))
            outcome = self.channel.send(self.session, part)
            assert isinstance(outcome, Posted), outcome
            sent.append((part, outcome.id))
        return sent

    def prepared(self, post):
        """With its handle. It does not wait when told to come back later."""
        while True:
            try:
                return replace(post, handle=self.channel.prepare(self.session, post))
            except NotReady as step:
                if step.refusal:
                    raise Blocked(step.refusal) from None
                post = replace(post, handle=step.handle)

    def send(self, post):
        return self.channel.send(self.session, self.prepared(post))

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
