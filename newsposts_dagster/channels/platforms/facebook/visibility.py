"""Whether the public can see what Facebook has accepted. The Page's own token sees a post either way."""

from typing import Any
from urllib.parse import urljoin

from newsposts_dagster.channels.base import Session
from newsposts_dagster.channels.toolkit.meta_graph import NOT_PERMITTED, THROTTLED, error_code
from newsposts_dagster.channels.toolkit.responses import describe, dig, unreadable

SITE = "https://www.facebook.com/"
NOT_EMBEDDABLE = {24, 100, *NOT_PERMITTED}
PROCESSING = "Facebook is still processing the video"


def address_of(found: dict[str, Any]) -> str:
    return urljoin(SITE, found.get("permalink_url") or str(found["id"]))  # a video's is relative


def has_failed(found: dict[str, Any]) -> bool:
    """A video that was accepted, and then could not be processed."""
    return dig(found, "status", "video_status") in ("error", "expired", "upload_failed")


def is_processing(found: dict[str, Any]) -> bool:
    return dig(found, "status", "video_status") not in (None, "ready") and not has_failed(found)


def why_unpublished(found: dict[str, Any]) -> str | None:
    """By Facebook's own word. Every video reads as a draft until it has been processed."""
    phase = dig(found, "status", "publishing_phase", "publish_status")
    out = found.get("published", True) and found.get("is_published", True) and phase in (None, "published")
    if out or is_processing(found):
        return None
    return f"Facebook keeps it as a draft; publish it on the Page: {address_of(found)}"


def why_unseen(session: Session, api_url: str, found: dict[str, Any], *, video: bool) -> str | None:
    """Asks with no token for the post's embed code, which Facebook gives only for public posts."""
    url = address_of(found) if "permalink_url" in found else SITE + str(found["id"]).replace("_", "/posts/")
    response = session.wire.request("GET", f"{api_url}/oembed_{'video' if video else 'post'}", params={"url": url})
    if response.is_server_error or response.status_code == 429 or error_code(response) in {1, 2, *THROTTLED}:
        raise unreadable(response)
    if error_code(response) not in NOT_EMBEDDABLE:
        return None
    return (
        "Facebook does not show it to the public. If the app is in Development mode, switch it to Live; "
        f"if the Page is restricted on purpose, set `check_public: false` ({describe(response)})"
    )
