"""A card shows the stored bytes that will be posted, and never what the publisher's address serves today."""

import logging

from newsposts_dagster.clients.slack.api import Slack, SlackError
from newsposts_dagster.clients.slack.blocks import LONGEST_URL, Block, line, plain, rich, words
from newsposts_dagster.content.images import load_image
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import shorten
from newsposts_dagster.review.view import Review
from newsposts_dagster.store.reviews import ReviewRow, add_card_files

log = logging.getLogger(__name__)

MOST_IMAGES = 3
UNSEEN_IMAGE = "⚠ An image would be posted that Slack cannot show. See it at the desk."


def upload_images(db: Db, slack: Slack, review: Review, row: ReviewRow) -> dict[str, str]:
    """Upload the images that Slack lacks, and return their ids by digest. A failed upload does not stop the card."""
    digests = dict.fromkeys(d.card.upload for d in review.drafts.values() if d.card and d.card.upload)
    uploaded = {}
    for digest in list(digests)[:MOST_IMAGES] if row.card_image else ():
        if digest not in row.card_files and (image := load_image(db, digest)):
            try:
                uploaded[digest] = slack.upload(f"{digest[:12]}{image.extension}", image.content)
            except SlackError as error:
                log.warning('The card for "%s" goes without its image: %s', review.title, error)
                break
    if uploaded:
        add_card_files(db, review.revision_id, uploaded)
    return uploaded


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
