"""Writes the emails, as HTML and as plain text. Outside text stays text in both."""

import base64
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial

from newsposts_dagster.clients.mail.send import Email, InlineImage
from newsposts_dagster.content.images import load_image
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.secret_key import LINK_LIFETIME, signin_link
from newsposts_dagster.core.templates import load_templates
from newsposts_dagster.core.text import one_line, shorten
from newsposts_dagster.review.needs import need_in_words
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.view import Review, describe_draft, further_parts, preview_label, preview_text

LONGEST_LINK_LIFE = timedelta(days=14)
MOST_IMAGE_BYTES = 5_000_000  # encoded, they stay under the 10 MB that many mail servers allow

_load = partial(
    load_templates,
    describe=describe_draft,
    further_parts=further_parts,
    preview_label=preview_label,
    preview_text=preview_text,
    one_line=one_line,
)
_templates = cache(partial(_load, "newsposts_dagster.review.email"))


def _write(settings: ReviewSettings, name: str, to: str, subject: str, **values: object) -> Email:
    assert settings.email
    text, html = (
        _templates().get_template(f"{name}.{form}").render(values, subject=subject) for form in ("txt", "html")
    )
    return Email(sender=settings.email.sender, to=to, subject=subject, text=text, html=html)


def _personal(
    store: Store, db: Db, settings: ReviewSettings, editor: str, path: str, lifetime: timedelta
) -> dict[str, str]:
    assert settings.public_url
    warning = (
        f"This link signs you in to the desk as {editor} until {settings.local(now() + lifetime)}, "
        "so do not forward this email."
    )
    return {"link": signin_link(store, db, settings.public_url, editor, path, lifetime), "warning": warning}


def _inline_images(db: Db, review: Review) -> dict[str, InlineImage]:
    """The attached images' stored bytes, by digest, as far as one email can carry them."""
    found, room = {}, MOST_IMAGE_BYTES
    for digest in dict.fromkeys(image.digest for draft in review.drafts.values() for image in draft.images):
        if (image := load_image(db, digest)) and len(image.content) <= room:
            room -= len(image.content)
            name, encoded = f"{digest[:12]}{image.extension}", base64.b64encode(image.content).decode()
            found[digest] = InlineImage(name=name, media_type=image.media_type, base64=encoded)
    return found


def write_review_email(store: Store, db: Db, settings: ReviewSettings, review: Review, editor: str) -> Email:
    lapse = review.lapse(settings)
    deadline = lapse.at if lapse else review.deadline or settings.deadline()
    lifetime = min(max(LINK_LIFETIME, deadline - now() + timedelta(hours=1)), LONGEST_LINK_LIFE)
    stage = "For a senior" if review.need.role == "senior" else "Review"
    images = _inline_images(db, review)
    email = _write(
        settings,
        "review",
        settings.mailed_editors[editor],
        settings.labelled(f"{stage}: {shorten(one_line(review.title), 150)}"),
        review=review,
        images=images,
        flags=[*need_in_words(settings, review.need), *review.flags("use its button at the desk")],
        standing=replace(review, deadline=deadline).standing(settings),
        timing=review.timing(db, settings),
        **_personal(store, db, settings, editor, f"/story/{review.item_hash}", lifetime),
    )
    return email.model_copy(update={"images": tuple(images.values())})


def write_signin_email(store: Store, db: Db, settings: ReviewSettings, editor: str, to: str) -> Email:
    personal = _personal(store, db, settings, editor, "/", LINK_LIFETIME)
    return _write(settings, "signin", to, "Sign in to the desk", **personal)
