"""Makes a draft for a channel, and checks that a draft or a file still suits its channel."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.kinds import channel_class
from newsposts_dagster.channels.mentions import names_of, with_mentions
from newsposts_dagster.channels.private_accounts import is_same, shown, shown_destination
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.content.draft import HEADLINE, Draft, LinkPreview, StoredRules
from newsposts_dagster.content.media import Media
from newsposts_dagster.content.post_parts import LONGEST_ALT, MOST_IMAGES, MOST_REPLIES, Edit, Mention, PostImage
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.secrets import holds_secret
from newsposts_dagster.core.text import one_line
from newsposts_dagster.rules.links_and_mentions import find_links_and_mentions
from newsposts_dagster.rules.story_link import with_story_link

LONGEST_CLIP_TITLE = 1000


def make_draft(
    channel: Channel,
    text: str,
    *,
    link: str,
    source_text: str,
    drafter: str,
    card: LinkPreview | None = None,
    media: Media | None = None,
    replies: Sequence[str] = (),
    images: Sequence[PostImage] = (),
    warning: str | None = None,
    edit_of: Draft | None = None,
    notes: Sequence[str] = (),
    passages: Sequence[str] = (),
    for_preview: bool = False,
) -> Draft:
    """The only way to a draft, for a model and an editor alike. Text that breaks the rules is refused, never cut.

    One that is made `for_preview` asks nothing of the platform, and must not be stored.
    """
    rules, warning, mentions = TextRules.of(channel, bool(images)), one_line(warning or "") or None, list[Mention]()

    def require_fit() -> None:
        problems = _unsupported(channel, replies, images, warning) or rules.problems(text, link, replies, warning)
        if problems:
            raise Refused("; ".join(problems))

    if not rules.article:
        text, *replies = map(_without_file_marks, (text, *replies))
    require_fit()
    if not rules.article:
        (text, *replies), mentions, about_mentions = with_mentions(
            channel,
            rules.platform,
            [text, *replies],
            fits=lambda parts: not rules.thread_problems(parts[0], parts[1:], warning),
            known=edit_of.mentions if edit_of else None,
            resolve=not for_preview,
        )
        notes = [*notes, *about_mentions]
        require_fit()
    draft = Draft(
        text=text,
        link=link,
        card=None if images else card,
        spare_card=card if images else None,
        media=media,
        replies=tuple(replies),
        images=tuple(images),
        warning=warning,
        mentions=tuple(mentions),
        mentioned_names=names_of(channel, rules.platform, mentions),
        destination=shown_destination(channel),
        audience=channel.audience,
        rules=StoredRules(**dict(rules)),
        kind="clip" if media else "article" if rules.article else "post",
        rules_version=rules.version,
        drafter=drafter,
        edited=edit_of is not None,
        passages=tuple(passages),
        notes=(*notes, *_notes_on_images(rules.platform, images)),
    )
    if _holds_secret(draft):
        raise Refused("holds one of the config's secrets")
    links = find_links_and_mentions(draft.prose, link)[0] if drafter == HEADLINE and not draft.edited else []
    from_feed = [f"{draft.whole_text[start:end]} may show as a link" for start, end in links]
    findings = tuple(draft.findings_in(draft.whole_text, source_text))
    return draft.model_copy(update={"findings": findings, "notes": (*draft.notes, *from_feed)})


def _without_file_marks(text: str) -> str:
    """Text that was read from a Windows file has a byte order mark, and line ends that would count twice."""
    return text.removeprefix("\ufeff").removesuffix("\r").replace("\r\n", "\n").replace("\r", "\n")


def _holds_secret(draft: Draft) -> bool:
    return holds_secret(" ".join([*draft.parts, draft.link, draft.warning or "", *(each.alt for each in draft.images)]))


def _unsupported(
    channel: Channel, replies: Sequence[str], images: Sequence[PostImage], warning: str | None
) -> list[str]:
    """What the channel cannot take of these, whatever the text says."""
    asked = (replies, channel.why_no_replies), (images, channel.why_no_images), (warning, channel.cannot_warn)
    if refused := [why for given, why in asked if given and why]:
        return refused
    problems = channel.image_faults(images) if images else []
    for what, has, most in (("replies", len(replies), MOST_REPLIES), ("images", len(images), MOST_IMAGES)):
        problems += [f"has {has} {what}, and the limit is {most}"] if has > most else []
    if len({image.digest for image in images}) < len(images):
        problems.append("has the same image twice")
    if len(set(replies)) < len(replies):  # after a lost answer, no search could tell them apart
        problems.append("has the same reply twice")
    most = channel_class(channel.text_kind).longest_alt or LONGEST_ALT
    return problems + [
        f"the alt text of image {number} has {len(image.alt)} characters, and the limit is {most}"
        for number, image in enumerate(images, 1)
        if len(image.alt) > most
    ]


def _notes_on_images(platform: type[Channel], images: Sequence[PostImage]) -> list[str]:
    if not platform.longest_alt:
        return ["this platform shows no alt text, so say in the post what the images show"] if images else []
    return [f"image {number} has no alt text" for number, image in enumerate(images, 1) if not image.alt]


def edited_draft(
    channel: Channel, old: Draft, change: str | Edit, source_text: str, *, for_preview: bool = False
) -> Draft:
    """`old` with an editor's change. It keeps its link and its file. Raises `Refused`."""
    edit = Edit.of(change)
    text, *replies = parts = edit.parts_after(old.parts)
    if old.kind == "post":
        text, *replies = (with_story_link(part, old.link) for part in parts)
    elif replies or edit.images:
        raise Refused(f"{'an article' if old.kind == 'article' else 'a clip'} takes no replies or further images")
    images = old.images if edit.images is None else edit.images
    card = with_card_image(old.card or old.spare_card, edit.card_image)
    if channel.needs_link_preview and channel.link_place == "card" and not card:  # so only the text can hold the link
        channel = channel.model_copy(update={"link_in": "text"})
    draft = make_draft(
        channel,
        text,
        link=old.link,
        card=card,
        media=old.media,
        replies=replies,
        images=images,
        warning=old.warning if edit.warning is None else edit.warning,
        source_text=source_text,
        drafter=old.drafter,
        edit_of=old,
        for_preview=for_preview,
    )
    return draft.with_findings_left_from(old)


def with_card_image(card: LinkPreview | None, image: PostImage | Literal["remove"] | None) -> LinkPreview | None:
    if image is None:
        return card
    if card is None:
        raise Refused("it has no link card of its own, since the platform makes one from the page")
    bare = LinkPreview(title=card.title, description=card.description)
    if image == "remove":
        return bare
    if image.digest == card.image or (image.image_url and image.image_url == card.image_url):
        return card.model_copy(update={"alt": image.alt})  # the same photo keeps its credit and its terms
    return bare.model_copy(update={"image": image.digest, "alt": image.alt, "image_url": image.image_url})


def problems_on(draft: Draft, channel: Channel) -> list[str]:
    """Why the draft cannot go to the channel as it is set up now."""
    if not is_same(channel.destination, draft.destination):
        was = shown(channel, draft.destination)
        return [f"it was drafted for {was}, and the channel now names {shown_destination(channel)}"]
    if channel.audience != draft.audience:
        return [f"it was drafted as {draft.audience}, and the channel now posts as {channel.audience}"]
    if _holds_secret(draft):
        return ["it holds one of the config's secrets"]
    as_drafted = {"include_link": draft.rules.include_link, "link_in": draft.rules.link_in}
    rules = TextRules.of(channel, bool(draft.images)).model_copy(update=as_drafted)
    unsupported = _unsupported(channel, draft.replies, draft.images, draft.warning)
    return unsupported or rules.problems(draft.text, draft.link, draft.replies, draft.warning)


def media_faults(media: Media, channels: Mapping[str, Channel]) -> Iterator[str]:
    """Why this file, under this title, cannot go to these channels."""
    if not media.title:
        yield "it has no title"
        return
    if len(media.title) > LONGEST_CLIP_TITLE:
        yield f"its title is longer than {LONGEST_CLIP_TITLE} characters"
    if holds_secret(media.title):
        yield "its title holds one of the config's secrets"
    for name, channel in channels.items():
        yield from (f'on "{name}": {fault}' for fault in channel.file_faults(media))
