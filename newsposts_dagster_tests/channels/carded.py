"""Approves a post with a chosen text and link preview, and calls its channel as the dispatcher would."""

import io
from contextlib import closing
from dataclasses import replace

import PIL.Image

from newsposts_dagster.clients.http.wire import Wire
from newsposts_dagster.content.draft import LinkPreview
from newsposts_dagster.content.images import Image
from newsposts_dagster.publishing.credentials import open_session
from newsposts_dagster.publishing.doctor import examine_channels
from newsposts_dagster.store import posts
from newsposts_dagster.store.media import store_image
from newsposts_dagster.store.revisions import add_revision, load_revision


def picture(colour):
    PIL.Image.new("RGB", (64, 48), colour).save(content := io.BytesIO(), "JPEG")
    return Image(content.getvalue(), "image/jpeg")


def approve_with_card(
    room,
    text="Ships are moving. {link}",
    title="Port reopens",
    colour="navy",
    image_url="https://news.example/quay.jpg",
):
    """Returns the story's link. With no colour, the card has no image; with no `image_url`, an editor's."""
    item = room.story(title)
    [(latest,)] = room.sql("SELECT max(id) FROM revisions WHERE item_hash = %s", item)
    [(name, draft)] = load_revision(room.db, latest).drafts.items()
    if image := colour and picture(colour):
        store_image(room.db, image)
    card = LinkPreview(
        title=title, description="After the storm", image=image and image.digest, image_url=image_url, alt="A quay"
    )
    drafts = {name: draft.model_copy(update={"text": text.format(link=draft.link), "card": card})}
    add_revision(room.db, item, drafts, origin="edit", source_text=title, prompt_version=None, editor="desk")
    room.decide(item)
    return draft.link


def call(room, method, text=None):
    """`read`, `correct`, `retract` or `complete`, on the newest post."""
    post = posts.select_posts(room.db, "true ORDER BY id")[-1]
    channel, delivery = room.config.channels[post.channel], posts.delivery(room.db, post)
    corrected = [delivery.draft.model_copy(update={"text": text})] if text else []
    with closing(Wire(channel.timeout)) as wire:
        session = open_session(room.store, room.db, post.channel, channel, wire)
        session = replace(session, account=channel.identify(session))
        return getattr(channel, method)(session, delivery, post.platform_post_id, *corrected)


def look_again(room):
    room.let_requests_land()
    room.publish()


def diagnoses(room):
    return str(examine_channels(room.store, room.config))
