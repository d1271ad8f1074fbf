"""Gets a post's attached images onto a platform. An approved image is sent as it is, or the post is not sent."""

from newsposts_dagster.channels.base import Session
from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.content.images import Image, load_image
from newsposts_dagster.content.post_parts import PostImage


def approved_image(session: Session, image: PostImage) -> Image:
    stored = load_image(session.db, image.digest)
    if stored is None or stored.digest != image.digest:
        raise Blocked.for_good("one of its images is no longer stored; attach it again")
    return stored


def as_file(image: Image) -> tuple[str, bytes, str]:
    """For a multipart request."""
    return f"image{image.extension}", image.content, image.media_type
