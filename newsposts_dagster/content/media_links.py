"""Signed links, at which a platform fetches one approved post's file or image for a few hours."""

import hmac
from datetime import timedelta
from typing import Any

from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.images import Image, load_image
from newsposts_dagster.content.media import Media, is_stored
from newsposts_dagster.core import secrets
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.desk_paths import desk_path
from newsposts_dagster.core.secret_key import derive_key

LINK_LASTS = timedelta(hours=6)
PATH = "/files"


def _signature(store: Store, db: Db, claim: str) -> str:
    return hmac.digest(
        derive_key(store, db, "media links"), f"{desk_path(store.newsroom)}{claim}".encode(), "sha256"
    ).hex()


def sign_link(store: Store, db: Db, public_url: str, post_id: int, digest: str) -> str:
    claim = f"{post_id}-{digest}-{int((now() + LINK_LASTS).timestamp())}"
    secrets.remember(signature := _signature(store, db, claim))
    return f"{public_url.rstrip('/')}{desk_path(store.newsroom)}{PATH}/{claim}?signature={signature}"


def linked_file(store: Store, db: Db, claim: str, signature: str) -> Media | Image | None:
    """None unless the link is genuine and current, and its post is still meant to be public."""
    if not hmac.compare_digest(signature.encode(), _signature(store, db, claim).encode()):
        return None
    post_id, digest, expires = claim.split("-")
    found = db.first(
        dict[str, Any],
        """SELECT r.content -> p.channel FROM publish_log p JOIN revisions r ON r.id = p.revision_id
           WHERE p.id = %s AND p.state IN ('scheduled', 'sending', 'uncertain', 'published')
             AND NOT retraction_stands(p.id)""",
        [int(post_id)],
    )
    if not found or now().timestamp() >= int(expires):
        return None
    draft = Draft.model_validate(found)
    if any(image.digest == digest for image in draft.images):
        return load_image(db, digest)
    return draft.media if draft.media and draft.media.digest == digest and is_stored(db, digest) else None
