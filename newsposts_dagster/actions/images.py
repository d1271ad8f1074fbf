"""Gets an image ready for a post: an editor's upload, the story's own, or one that is stored already."""

import asyncio
import os
from typing import IO

from newsposts_dagster.actions.access import Actor, Permission, action
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.config import Config
from newsposts_dagster.content.image_fitting import fit_upload
from newsposts_dagster.content.images import load_image
from newsposts_dagster.content.post_parts import LARGEST_POST_IMAGE, PostImage
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import explain
from newsposts_dagster.store.items import load_item
from newsposts_dagster.store.media import store_image

LARGEST_UPLOAD = 50_000_000  # bytes


@action(Permission.WRITE, "add an image")
def upload_image(db: Db, config: Config, actor: Actor, file: IO[bytes], name: str, alt: str = "") -> PostImage:
    """`file` is on disk. What is stored has no metadata, and is what editors see and platforms get."""
    try:
        if file.seek(0, os.SEEK_END) > LARGEST_UPLOAD:
            raise Refused(f"it is larger than {LARGEST_UPLOAD // 10**6} MB")
        image = fit_upload(file, LARGEST_POST_IMAGE)
    except Refused as error:
        raise Refusal(RefusalCode.BAD_IMAGE, name=explain(name, 100), problem=error) from None
    store_image(db, image)
    return PostImage.of(image, alt)


def stored_image(db: Db, digest: str, alt: str = "") -> PostImage:
    """For a form, which carries an image by its digest. A link card's image may be too large to attach as it is."""
    from newsposts_dagster.content.web.image_choice import within

    if not (image := load_image(db, digest)):
        raise Refusal(RefusalCode.NO_SUCH_IMAGE)
    if (small := within(image, LARGEST_POST_IMAGE)) is not image:
        store_image(db, small)
    return PostImage.of(small, alt)


@action(Permission.WRITE, "add an image")
def story_image(db: Db, config: Config, actor: Actor, item_hash: str) -> PostImage:
    """The best that the story's page offers, with the alt text that it has there."""
    from newsposts_dagster.drafting.link_previews import read_image
    from newsposts_dagster.drafting.load_story import load_story

    try:
        chosen = asyncio.run(read_image(config, load_story(db, config, load_item(db, item_hash))))
    except Refused as error:
        raise Refusal(RefusalCode.NO_STORY_IMAGE, problem=error) from None
    store_image(db, chosen.image)
    return PostImage.of(chosen.image, chosen.alt, chosen.url)
