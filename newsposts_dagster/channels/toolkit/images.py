"""Gets a post's attached images onto a platform. An approved image is sent as it is, or the post is not sent."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, Literal

from newsposts_dagster.channels.base import Delivery, Session
from newsposts_dagster.channels.outcomes import Blocked, NotReady, NotWritten, Posted
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.images import Image, load_image
from newsposts_dagster.content.post_parts import PostImage
from newsposts_dagster.core.clock import now

REUSE_FOR = timedelta(hours=1)  # an unused upload lasts about a day
LONGEST_PROCESSING = timedelta(minutes=5)
POLL_AT_LEAST = timedelta(seconds=1)
NO_PREVIEW_IMAGE = "its link preview has no image, since the platform did not take it"

UploadState = Literal["ready", "processing", "failed"]


def approved_image(session: Session, image: PostImage) -> Image:
    return stored_image(session, image.digest)


def stored_image(session: Session, digest: str) -> Image:
    stored = load_image(session.db, digest)
    if stored is None or stored.digest != digest:
        raise Blocked.for_good("one of its images is no longer stored; attach it again")
    return stored


def as_file(image: Image) -> tuple[str, bytes, str]:
    """For a multipart request. snac keeps only the last of the files that come under one name in one second."""
    return image.digest[:16] + image.extension, image.content, image.media_type


def may_lose_preview_image(draft: Draft) -> bool:
    """News does not wait for the image that its page offered. It does for one that an editor uploaded."""
    return bool(draft.card and draft.card.image_url)


def noting_preview_image(posted: Posted, draft: Draft, has_image: bool) -> Posted:
    """An incomplete post is reported to editors, once `complete` has given up with `NO_PREVIEW_IMAGE`."""
    return replace(posted, incomplete=NO_PREVIEW_IMAGE) if draft.card and draft.card.image and not has_image else posted


def upload_images(
    session: Session,
    post: Delivery,
    upload: Callable[[Image, str], tuple[str, UploadState]],
    poll: Callable[[str], UploadState] = lambda _: "ready",
) -> dict[str, Any]:
    """For `prepare`. `upload` takes an image and its alt text, and gives the platform's id, which `poll` asks about.

    Each step is committed by `NotReady`, so a failure costs one image. The handle only grows, as the ledger requires
    of a post in doubt.
    """

    def record(step: dict[str, Any], reason: str, refusal: NotWritten | None = None) -> NotReady:
        return NotReady(post.handle | {"images": [*post.handle.get("images", ()), step]}, reason, now(), refusal)

    images = list(enumerate(post.draft.images, 1))
    for number, image in images:
        step = _latest_step(post, image)
        if not step or step["state"] == "failed" or _age(step) > REUSE_FOR:
            upload_id, state = upload(approved_image(session, image), image.alt)
            step = {"digest": image.digest, "alt": image.alt, "id": upload_id, "state": state, "at": now().isoformat()}
            reason = f"uploaded image {number} of {len(images)}"
            raise record(step, reason, _unprocessed(number) if state == "failed" else None)
    for number, image in images:
        if (step := _latest_step(post, image))["state"] == "ready":
            continue
        state, reason = poll(step["id"]), f"the platform is processing image {number}"
        if state == "ready":
            raise record(step | {"state": state}, reason)
        if state == "failed" or _age(step) > LONGEST_PROCESSING:
            raise record(step | {"state": "failed"}, reason, _unprocessed(number))
        raise NotReady(post.handle, reason, now() + max(_age(step) / 2, POLL_AT_LEAST))
    return post.handle


def upload_ids(post: Delivery) -> list[str]:
    """What `upload_images` committed, in the draft's order. `KeyError` if an image has no upload."""
    return [_latest_step(post, image)["id"] for image in post.draft.images]


def _latest_step(post: Delivery, image: PostImage) -> dict[str, Any]:
    steps = reversed(post.handle.get("images", ()))
    return next((step for step in steps if (step["digest"], step["alt"]) == (image.digest, image.alt)), {})


def _age(step: dict[str, Any]) -> timedelta:
    return now() - datetime.fromisoformat(step["at"])


def _unprocessed(number: int) -> NotWritten:
    return NotWritten(f"the platform could not process image {number}", "retry")
