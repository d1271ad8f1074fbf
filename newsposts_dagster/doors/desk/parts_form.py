"""The parts editor's fields: a post's text, replies, images and content warning, as they were typed.

A form can hold several. Each has a scope: its channel's name, or nothing for a form's only or shared editor.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, TypeVar

from newsposts_dagster.actions.images import stored_image, story_image
from newsposts_dagster.channels.base import Channel
from newsposts_dagster.content.draft import Draft, LinkPreview
from newsposts_dagster.content.post_parts import Edit, PostImage
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import one_line
from newsposts_dagster.doors.desk.pages import NO_ACTION, Visit
from newsposts_dagster.doors.desk.templating import field_name
from newsposts_dagster.rules.links import links_to
from newsposts_dagster.store.revisions import Revision

Part = TypeVar("Part")


class TypedImage(NamedTuple):
    digest: str = ""  # empty for a link card without an image
    alt: str = ""


@dataclass(frozen=True)
class Parts:
    """The editor offers each part that is not None."""

    text: str = ""
    replies: Sequence[str] | None = None
    images: Sequence[TypedImage] | None = None
    warning: str | None = None
    card: TypedImage | None = None

    @classmethod
    def of(cls, draft: Draft, channel: Channel | None, *, words_only: bool = False) -> Self:
        """What the channel takes, and whatever else the draft has, so that it can be taken out."""
        if draft.kind != "post" or not channel:
            return cls(draft.text)
        warning = draft.warning or (None if channel.cannot_warn else "")
        if words_only:
            return cls(draft.text, draft.replies or None, warning=warning)
        card = draft.card or draft.spare_card
        return cls(
            draft.text,
            draft.replies or (None if channel.why_no_replies else ()),
            [TypedImage(each.digest, each.alt) for each in draft.images] or (None if channel.why_no_images else ()),
            warning,
            TypedImage(card.image or "", card.alt) if card else None,
        )

    def typed_over(self, form: Mapping[str, str], scope: str) -> Self:
        """With each part that the form holds."""

        def typed(name: str) -> str | None:
            return form.get(field_name(name, scope))

        def numbers(name: str) -> range | None:
            count = typed(name) or ""
            return range(1, int(count) + 1) if count.isdecimal() and len(count) < 3 else None

        def image(digest: str, alt: str) -> TypedImage:
            return TypedImage(one_line(typed(digest) or ""), typed(alt) or "")

        text, replies, images, warning = typed("text"), numbers("replies"), numbers("images"), typed("warning")
        return replace(
            self,
            text=self.text if text is None else text,
            replies=self.replies if replies is None else [typed(f"reply.{n}") or "" for n in replies],
            images=self.images if images is None else [image(f"image.{n}", f"alt.{n}") for n in images],
            warning=self.warning if warning is None else warning,
            card=self.card if typed("card") is None else image("card", "alt.card"),
        )

    def fields(self, scope: str) -> dict[str, str]:
        """The reverse of `typed_over`."""
        fields = {"text": self.text}
        if self.replies is not None:
            fields["replies"] = str(len(self.replies))
            fields |= {f"reply.{n}": text for n, text in enumerate(self.replies, 1)}
        if self.images is not None:
            fields["images"] = str(len(self.images))
            for n, image in enumerate(self.images, 1):
                fields |= {f"image.{n}": image.digest, f"alt.{n}": image.alt}
        if self.warning is not None:
            fields["warning"] = self.warning
        if self.card is not None:
            fields |= {"card": self.card.digest, "alt.card": self.card.alt}
        return {field_name(name, scope): value for name, value in fields.items()}

    @property
    def written_replies(self) -> list[str] | None:
        """A box that was added and left blank is no reply."""
        return None if self.replies is None else [text for text in self.replies if text.strip()]

    def post_images(self, db: Db, known: Sequence[PostImage] = ()) -> list[PostImage]:
        own = {image.digest: image for image in known}
        return [
            own[digest].model_copy(update={"alt": one_line(alt)}) if digest in own else stored_image(db, digest, alt)
            for digest, alt in self.images or ()
        ]

    def edit_of(self, db: Db, draft: Draft) -> Edit:
        """With only the parts that differ from the draft's."""
        text, *replies = (part.replace("\r\n", "\n") for part in draft.parts)
        images, warning = self.post_images(db, draft.images), one_line(self.warning or "")
        return Edit(
            None if self.text == text else self.text,
            None if self.written_replies == replies else self.written_replies,
            None if self.images is None or images == list(draft.images) else images,
            None if self.warning is None or warning == (draft.warning or "") else warning,
            self._card_image(db, draft.card or draft.spare_card),
        )

    def _card_image(self, db: Db, card: LinkPreview | None) -> PostImage | Literal["remove"] | None:
        if self.card is None or card is None:
            return None
        digest, alt = self.card
        if digest == (card.image or "") and (not digest or one_line(alt) == one_line(card.alt)):
            return None
        if not digest:
            return "remove"
        image = stored_image(db, digest, alt)
        return image.model_copy(update={"image_url": card.image_url}) if digest == card.image else image


def typed_edit(visit: Visit, draft: Draft, scope: str) -> Edit:
    return Parts(draft.text.replace("\r\n", "\n")).typed_over(visit.form, scope).edit_of(visit.db, draft)


def after_change(visit: Visit, revision: Revision | None = None) -> Visit:
    """The visit with its form as one of the editor's buttons leaves it. No draft changes."""
    change, _, scope = visit.form["change"].partition(":")
    what, _, number = change.partition(".")
    parts, place = Parts().typed_over(visit.form, scope), int(number) - 1 if number.isdecimal() else 0
    replies, images = list(parts.replies or ()), list(parts.images or ())
    match what:
        case "add-reply":
            parts = replace(parts, replies=[*replies, ""])
        case "remove-reply":
            parts = replace(parts, replies=replies[:place] + replies[place + 1 :])
        case "raise-reply":
            parts = replace(parts, replies=_raised(replies, place))
        case "add-image":
            parts = replace(parts, images=[*images, TypedImage(visit.form.get("uploaded", ""))])
        case "story-image" if revision:
            found = story_image(*visit.acting, revision.item_hash)
            parts = replace(parts, images=[*images, TypedImage(found.digest, found.alt)])
        case "remove-image":
            parts = replace(parts, images=images[:place] + images[place + 1 :])
        case "raise-image":
            parts = replace(parts, images=_raised(images, place))
        case "card-image":
            parts = replace(parts, card=TypedImage(visit.form.get("uploaded", "")))
        case _:
            raise Refused(NO_ACTION)
    if revision and parts.images and not images:
        parts = _with_cards_link(parts, revision.drafts.get(scope or visit.form.get("channel", "")))
    return replace(visit, form={**visit.form, **parts.fields(scope)})


def _with_cards_link(parts: Parts, draft: Draft | None) -> Parts:
    """Images take the link card's place, so a link that only the card held moves into the text."""
    written = (parts.text, *(parts.replies or ()))
    if not (draft and draft.link_is_only_in_card) or any(links_to(text, draft.link) for text in written):
        return parts
    return replace(parts, text=f"{parts.text.rstrip()} {draft.link}")


def _raised(parts: list[Part], place: int) -> list[Part]:
    if not 0 < place < len(parts):
        return parts
    return [*parts[: place - 1], parts[place], parts[place - 1], *parts[place + 1 :]]
