"""A post that a person writes from nothing. It waits for approval like a drafted story."""

import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from urllib.parse import urlsplit

from newsposts_dagster.actions.access import Actor, Permission, action
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.drafts import make_draft, with_card_image
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.config import Config
from newsposts_dagster.content.draft import HUMAN, Draft, LinkPreview
from newsposts_dagster.content.post_parts import Edit, PostImage
from newsposts_dagster.core.database import Db, lock_transaction
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.core.text import explain, one_line, shorten
from newsposts_dagster.drafting.story import Story
from newsposts_dagster.ingest.feeds.private_links import without_any_secret
from newsposts_dagster.review.opening import open_review
from newsposts_dagster.rules.identity import link_keys
from newsposts_dagster.rules.links import absolute, canonical_url, hash_of, links_to
from newsposts_dagster.rules.story_link import with_story_link
from newsposts_dagster.store.follow_ups import add_follow_up
from newsposts_dagster.store.item_intake import add_by_hand
from newsposts_dagster.store.item_keys import holder
from newsposts_dagster.store.media import store_image
from newsposts_dagster.store.routing import choose_channels

LONGEST_KEY = 200
TITLE_LENGTH = 100


@dataclass(frozen=True)
class Composition:
    """Each channel adds its own hashtags and the link. One that takes no replies or images leaves them out."""

    text: str
    link: str = ""
    replies: Sequence[str] = ()
    images: Sequence[PostImage] = ()
    warning: str | None = None
    only: Collection[str] = ()  # channels; by default all that take posts
    differences: Mapping[str, Edit] = field(default_factory=dict)  # by channel
    key: str | None = None  # composing twice with one key makes one draft


class Composed(NamedTuple):
    item_hash: str
    is_new: bool


def post_channels(config: Config, only: Collection[str] = ()) -> dict[str, Channel]:
    """Those that take a short post, or the chosen ones of them."""
    channels = {name: channel for name, channel in config.channels.items() if "post" in channel.takes}
    for name in only:
        if name not in channels:
            raise Refusal(RefusalCode.NOT_FOR_POSTS, channel=explain(name, 60), hint=suggest(name, channels))
    if not channels:
        raise Refusal(RefusalCode.NO_POST_CHANNELS)
    return {name: channel for name, channel in channels.items() if name in only or not only}


@action(Permission.WRITE)
def compose(db: Db, config: Config, actor: Actor, composition: Composition) -> Composed:
    """It reads the link's page for a link card, which can take some seconds."""
    if composition.key is not None and not 0 < len(composition.key) <= LONGEST_KEY:
        raise Refusal(RefusalCode.BAD_KEY, limit=LONGEST_KEY)
    item_hash = hash_of(address := f"post:{composition.key or uuid.uuid4()}")
    if _is_known(db, item_hash):
        return Composed(item_hash, is_new=False)
    story = story_of(config, composition)
    _drafts(story, composition, for_preview=True)  # before anything is fetched
    story = with_link_read(db, config, actor, story)
    drafts = _drafts(story, composition)
    first = one_line(composition.text) or one_line(next(iter(drafts.values())).text)
    with db.transaction():
        lock_transaction(db, f"compose {item_hash}")
        if _is_known(db, item_hash):
            return Composed(item_hash, is_new=False)
        canonical = canonical_url(story.link) if story.link else address
        add_by_hand(db, "composed", item_hash, canonical, story.link, shorten(first, TITLE_LENGTH), "")
        choose_channels(db, item_hash, drafts)
        if story.link and (known := holder(db, link_keys(story.link, canonical))):
            add_follow_up(db, item_hash, known)
        for image in story.preview_images:
            store_image(db, image)
        open_review(db, config, item_hash, drafts, "draft", actor.name, actor.role)
    return Composed(item_hash, is_new=True)


def _is_known(db: Db, item_hash: str) -> bool:
    return db.one(bool, "SELECT EXISTS (SELECT FROM items WHERE item_hash = %s)", [item_hash])


def story_of(config: Config, composition: Composition) -> Story:
    """The channels and the link, with its page unread."""
    channels, link = post_channels(config, composition.only), composition.link.strip()
    post_channels(config, composition.differences)
    if link and not (link := absolute(link) or ""):
        raise Refusal(RefusalCode.NOT_A_LINK, link=explain(composition.link, 100))
    return Story("", "", "", link and without_any_secret(link, config.sources), channels)


@action(Permission.WRITE, "compose")
def with_link_read(db: Db, config: Config, actor: Actor, story: Story) -> Story:
    """With its link cards. The link stays as it was typed, and may name a private host only on the command line."""
    from newsposts_dagster.drafting.link_previews import read_story

    if not story.link:
        return story
    own_host = urlsplit(story.link).hostname if actor.door == "command line" else None
    return replace(read_story(config, replace(story, own_host=own_host)), link=story.link)


def _drafts(story: Story, composition: Composition, *, for_preview: bool = False) -> dict[str, Draft]:
    drafts, problems = {}, {}
    for name in story.channels:
        try:
            drafts[name] = composed_draft(story, composition, name, for_preview=for_preview)
        except Refused as error:
            problems[name] = str(error)
    if problems:
        summary = "; ".join(f'the post does not suit "{name}": {why}' for name, why in problems.items())
        raise Refusal(RefusalCode.BAD_TEXTS, problems=problems, summary=summary)
    return drafts


class Filled(NamedTuple):
    """A composition as one channel would post it, whether or not that keeps the channel's rules."""

    rules: TextRules
    link: str
    text: str
    replies: Sequence[str]
    images: Sequence[PostImage]
    warning: str | None
    left_out: list[str]


def filled_in(story: Story, composition: Composition, name: str) -> Filled:
    channel, own, link = story.channels[name], composition.differences.get(name, Edit()), story.link_for(name)
    shared = {
        "replies are": (composition.replies, own.replies, channel.why_no_replies),
        "images are": (composition.images, own.images, channel.why_no_images),
        "content warning is": (composition.warning, own.warning, channel.cannot_warn),
    }
    left_out = [
        f"the {what} left out, since {why}" for what, (given, its, why) in shared.items() if given and why and not its
    ]
    parts = own.parts_after([composition.text, *(() if channel.why_no_replies else composition.replies)])
    text, *replies = (with_story_link(part.strip(), link) for part in parts)
    images = (() if channel.why_no_images else composition.images) or story.images_for(name)
    images = images if own.images is None else own.images
    warning = (None if channel.cannot_warn else composition.warning) if own.warning is None else own.warning
    rules = TextRules.of(channel, bool(images))
    if text:  # else it is refused as empty
        text = rules.finish(text, "" if any(links_to(part, link) for part in (text, *replies)) else link)
    if link and not channel.include_link:
        left_out.append("the link is left out, since this channel's posts have none")
    return Filled(rules, link, text, rules.with_link_reply(text, replies, link), images, warning, left_out)


def composed_draft(story: Story, composition: Composition, name: str, *, for_preview: bool = False) -> Draft:
    """Raises `Refused`. `story` is from `story_of`, and has a real link card only after `with_link_read`."""
    channel, filled, prepared = story.channels[name], filled_in(story, composition, name), story.previews.get(name)
    card, notes = None, filled.left_out
    if filled.link and channel.needs_link_preview:
        card = prepared.card if prepared else LinkPreview(title=filled.link)
    if filled.link and story.page.problem and not for_preview:
        notes.append(f"the link's page could not be read: {story.page.problem}")
    elif prepared and not filled.images:  # which take the link card's place
        notes += prepared.notes
    return make_draft(
        channel,
        filled.text,
        link=filled.link,
        card=with_card_image(card, composition.differences.get(name, Edit()).card_image),
        replies=filled.replies,
        images=filled.images,
        warning=filled.warning,
        source_text="",
        drafter=HUMAN,
        notes=notes,
        for_preview=for_preview,
    )
