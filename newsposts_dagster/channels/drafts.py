"""Makes a draft for a channel, and checks that a draft or a file still suits its channel."""

from collections.abc import Iterator, Mapping, Sequence

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.private_accounts import is_same, shown, shown_destination
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.content.article import prose_of
from newsposts_dagster.content.draft import HEADLINE, Draft, LinkPreview, StoredRules
from newsposts_dagster.content.media import Media
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.secrets import holds_secret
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
    edited: bool = False,
    notes: Sequence[str] = (),
    passages: Sequence[str] = (),
) -> Draft:
    """The only way to a draft, for a model and an editor alike. Text that breaks the rules is refused, never cut."""
    rules = TextRules.of(channel)
    if problems := rules.problems(text, link):
        raise Refused("; ".join(problems))
    if holds_secret(f"{text} {link}"):
        raise Refused("holds one of the config's secrets")
    mentions = [f"this would notify the account {name}" for name in rules.platform.mentions(text)]
    draft = Draft(
        text=text,
        link=link,
        card=card,
        media=media,
        destination=shown_destination(channel),
        audience=channel.audience,
        rules=StoredRules(**dict(rules)),
        kind="clip" if media else "article" if rules.article else "post",
        rules_version=rules.version,
        drafter=drafter,
        edited=edited,
        passages=tuple(passages),
        notes=(*notes, *mentions),
    )
    prose = prose_of(text) if rules.article else text
    links = find_links_and_mentions(prose, link)[0] if drafter == HEADLINE and not edited else []
    from_feed = [f"{text[start:end]} may show as a link" for start, end in links]
    return draft.model_copy(
        update={"findings": tuple(draft.findings_in(text, source_text)), "notes": (*draft.notes, *from_feed)}
    )


def edited_draft(channel: Channel, old: Draft, text: str, source_text: str) -> Draft:
    """An editor's text in place of `old`, which keeps its link, link preview and file. Raises `Refused`."""
    if channel.needs_link_preview and channel.card_holds_link and not old.card:  # so only the text can hold the link
        channel = channel.model_copy(update={"link_in": "text"})
    return make_draft(
        channel,
        with_story_link(text, old.link) if old.kind == "post" else text,
        link=old.link,
        card=old.card,
        media=old.media,
        source_text=source_text,
        drafter=old.drafter,
        edited=True,
    ).with_findings_left_from(old)


def problems_on(draft: Draft, channel: Channel) -> list[str]:
    """Why the draft cannot go to the channel as it is set up now."""
    if not is_same(channel.destination, draft.destination):
        was = shown(channel, draft.destination)
        return [f"it was drafted for {was}, and the channel now names {shown_destination(channel)}"]
    if channel.audience != draft.audience:
        return [f"it was drafted as {draft.audience}, and the channel now posts as {channel.audience}"]
    if holds_secret(f"{draft.text} {draft.link}"):
        return ["it holds one of the config's secrets"]
    as_drafted = {"include_link": draft.rules.include_link, "link_in": draft.rules.link_in}
    rules = TextRules.of(channel).model_copy(update=as_drafted)
    return rules.problems(draft.text, draft.link)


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
