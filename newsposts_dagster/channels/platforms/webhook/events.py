"""What a webhook's receiver is sent. `docs/channels/webhook.md` describes it, and receivers rely on each field."""

import base64
import hmac
import json
from datetime import datetime
from typing import Any

from newsposts_dagster.channels.base import Delivery, Session
from newsposts_dagster.channels.toolkit.images import approved_image
from newsposts_dagster.content.draft import Draft, LinkPreview
from newsposts_dagster.content.images import Image, load_image
from newsposts_dagster.core.clock import now


def post_fields(session: Session, post: Delivery, post_id: str, draft: Draft) -> dict[str, Any]:
    """In every event."""
    return {
        "id": post_id,
        "channel": session.name,
        "text": draft.text,
        "link": (draft.rules.include_link and draft.link) or None,
        "language": draft.rules.language,
        "content_warning": draft.warning,
        "mentions": [dict(mention) for mention in draft.mentions if mention.text in draft.text],
        "reply_to": post.reply_to and {"root": post.reply_to.root, "parent": post.reply_to.parent},
    }


def attachments(session: Session, draft: Draft) -> dict[str, Any]:
    """Only in `post.published`, since a correction changes only text."""
    images = [
        {"alt": image.alt, "width": image.width, "height": image.height, **_file(approved_image(session, image))}
        for image in draft.images
    ]
    return {"card": draft.card and _card(session, draft.card), "images": images}


def _card(session: Session, card: LinkPreview) -> dict[str, Any]:
    """The story's own image goes by its address, which keeps a usual event small. An editor's upload has none."""
    image: dict[str, Any] | None = None
    if card.image_url:
        image = {"alt": card.alt, "url": card.image_url}
    elif upload := load_image(session.db, card.image):
        image = {"alt": card.alt, **_file(upload)}
    return {"title": card.title, "description": card.description, "image": image}


def _file(image: Image) -> dict[str, str]:
    return {"media_type": image.media_type, "sha256": image.digest, "base64": base64.b64encode(image.content).decode()}


def body(kind: str, at: datetime, data: dict[str, Any]) -> bytes:
    return json.dumps({"type": kind, "timestamp": at.isoformat(), "data": data}, separators=(",", ":")).encode()


def headers(key: bytes, event_id: str, content: bytes) -> dict[str, str]:
    sent_at = str(int(now().timestamp()))
    signature = hmac.digest(key, f"{event_id}.{sent_at}.".encode() + content, "sha256")
    return {
        "content-type": "application/json",
        "user-agent": "newsposts",
        "webhook-id": event_id,
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
