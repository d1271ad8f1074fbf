"""The templates, which escape everything, and their filters."""

import functools
import hashlib
import re
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

from jinja2 import Environment, pass_context
from jinja2.runtime import Context

from newsposts_dagster.actions.images import LARGEST_UPLOAD
from newsposts_dagster.content.post_parts import MOST_IMAGES, MOST_REPLIES
from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.templates import load_templates
from newsposts_dagster.core.text import count, shorten
from newsposts_dagster.doors.stored_text import without_commands
from newsposts_dagster.review.needs import need_in_words

STATIC = Path(__file__).with_name("static")

_TONES = {
    **dict.fromkeys(("approved", "published", "posted", "found", "corrected"), "good"),
    **dict.fromkeys(("new", "pending_approval", "scheduled", "sending"), "info"),
    **dict.fromkeys(("uncertain", "unknown", "timed_out", "expired", "flagged", "refused"), "warn"),
    **dict.fromkeys(("failed", "needs_person", "rejected", "retracted"), "bad"),
}


@pass_context
def local(context: Context, time: datetime, layout: str | None = None) -> str:
    config = context["config"]
    return str(time.astimezone(config.zone).strftime(layout) if layout else config.local(time))


def relative(time: datetime) -> str:
    """`48m ago`, or `in 3h 59m`."""
    gap = abs(now() - time)
    if gap.total_seconds() < 60:
        return "just now" if time <= now() else "in under a minute"
    words = " ".join(re.findall(r"\d+[dhm]", spell(gap)))
    return f"{words} ago" if time < now() else f"in {words}"


def web_link(url: str | None) -> str | None:
    """Only these may become an `href`."""
    return url if url and url.lower().startswith(("http://", "https://")) else None


def sentence(message: str) -> str:
    words = without_commands(message)
    return words[:1].upper() + words[1:]


def field_name(name: str, scope: str) -> str:
    """In a form with a parts editor for each channel."""
    return f"{name}:{scope}" if scope else name


@functools.cache
def static(name: str) -> str:
    """A path that changes with the file, so browsers may keep it."""
    return f"/static/{name}?v={hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:8]}"


@functools.cache
def templates() -> Environment:
    environment = load_templates(
        "newsposts_dagster.doors.desk",
        local=local,
        relative=relative,
        spell=spell,
        counted=count,
        shorten=shorten,
        web_link=web_link,
        host=lambda link: (urlsplit(link).hostname or "").removeprefix("www."),
        sentence=sentence,
        tone=lambda state: _TONES.get(state, ""),
        words=lambda name: str(name).replace("_", " "),
    )
    environment.globals.update(static=static, need_in_words=need_in_words, field_name=field_name)
    environment.globals.update(MOST_IMAGES=MOST_IMAGES, MOST_REPLIES=MOST_REPLIES, LARGEST_UPLOAD=LARGEST_UPLOAD)
    return environment
