"""A card shows the stored bytes that will be posted, and never what the publisher's address serves today."""

import logging
from collections.abc import Collection, Mapping

from newsposts_dagster.clients.slack.api import Slack, SlackError
from newsposts_dagster.clients.slack.blocks import LONGEST_URL, Block, line, plain, rich, words
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.images import load_image
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import shorten
from newsposts_dagster.review.view import Review
from newsposts_dagster.store.reviews import ReviewRow, add_card_files

log = logging.getLogger(__name__)

MOST_IMAGES = 3  # of link previews
MOST_ATTACHED = 12
ATTACHED_WEIGHT = 300  # of one attached image's block, at most
UNSEEN_IMAGE = "⚠ An image would be posted that Slack cannot show. See it at the desk."


def attached_digests(drafts: Mapping[str, Draft]) -> list[str]:
    """Of the attached images that a card has room for."""
    return list(dict.fromkeys(image.digest for draft in drafts.values() for image in draft.images))[:MOST_ATTACHED]


def shown_files(row: ReviewRow) -> dict[str, str]:
    return row.card_files if row.card_image else {}


def why_unseen(drafts: Mapping[str, Draft], files: Collection[str] | None) -> str | None:
    """Why Slack cannot approve these drafts. An attached image is as much the post as its words are."""
    names = [name for name, draft in drafts.items() if any(each.digest not in (files or ()) for each in draft.images)]
    if not names:
        return None
    return (
        f"Slack could not show every image for {shorten(', '.join(names), 150)}, so that cannot be approved here. "
        "Decide at the desk, or approve without that channel or its images"
    )


def upload_images(db: Db, slack: Slack, review: Review, row: ReviewRow, *, is_new: bool) -> dict[str, str]:
    """Upload the images that Slack lacks, and return their ids by digest. A failed upload does not stop the card.

    Only a new card gains attached images, so no approval can be older than an image that it covers.
    """
    attached = attached_digests(review.drafts)
    every = {image.digest for draft in review.drafts.values() for image in draft.images}
    previews = dict.fromkeys(d.card.upload for d in review.drafts.values() if d.card and d.card.upload)
    wanted = [*(attached if is_new else ()), *[each for each in previews if each not in every][:MOST_IMAGES]]
    uploaded = {}
    for digest in wanted if row.card_image else ():
        if digest not in row.card_files and (image := load_image(db, digest)):
            try:
                uploaded[digest] = slack.upload(f"{digest[:12]}{image.extension}", image.content)
            except SlackError as error:
                log.warning('The card for "%s" goes without its image: %s', review.title, error)
                break
    if uploaded:
        add_card_files(db, review.revision_id, uploaded)
    return uploaded


def attached_blocks(review: Review, files: dict[str, str] | None) -> list[Block]:
    """Each is titled with its number, by which its alt text is listed, and with its channels unless all have it."""
    blocks: list[Block] = []
    for digest in attached_digests(review.drafts):
        places: dict[int, list[str]] = {}
        for name, draft in review.drafts.items():
            for number, image in enumerate(draft.images, 1):
                if image.digest == digest:
                    places.setdefault(number, []).append(name)
                    alt = shorten(image.alt, 60) or "No alt text"
        title = "; ".join(f"Image {number}{on_channels(review, names)}" for number, names in places.items())
        if files and digest in files:
            file = {"id": files[digest]}
            blocks.append({"type": "image", "slack_file": file, "alt_text": alt, "title": plain(title)})
    why = why_unseen(review.drafts, files) if review.closed_as is None else None
    return [*blocks, rich(line(words(f"⚠ {why}.", bold=True)))] if why else blocks


def on_channels(review: Review, names: Collection[str]) -> str:
    return "" if len(names) == len(review.drafts) else f" on {', '.join(names)}"


def image_blocks(review: Review, files: dict[str, str] | None) -> list[Block]:
    """With no `files`, none is shown. A hotlinked photo is published as its address, so that is what Slack is given."""
    images: dict[str, tuple[Block, list[str]]] = {}
    missing = False
    for name, draft in review.drafts.items():
        if not (preview := draft.card) or not (posted := preview.image_url if preview.hotlink else preview.upload):
            continue
        source: Block | None = None
        if files is not None and preview.hotlink and len(posted) <= LONGEST_URL:
            source = {"image_url": posted}
        elif files and posted in files:
            source = {"slack_file": {"id": files[posted]}}
        if source and (posted in images or len(images) < MOST_IMAGES):
            block = {"type": "image", **source, "alt_text": shorten(preview.alt, 100) or "The image"}
            images.setdefault(posted, (block, []))[1].append(name)
        else:
            missing = True
    several = missing or len(images) > 1
    shown = [block | ({"title": plain(", ".join(names))} if several else {}) for block, names in images.values()]
    return [*shown, rich(line(words(UNSEEN_IMAGE, bold=True)))] if missing and review.closed_as is None else shown
