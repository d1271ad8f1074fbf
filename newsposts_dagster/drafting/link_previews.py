"""Fetches a story's page and image, and makes its link previews. Nothing that goes wrong here stops a draft."""

import asyncio
from dataclasses import replace

from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.clients.http.fetch import Fetcher
from newsposts_dagster.content.draft import LinkPreview
from newsposts_dagster.content.post_parts import LARGEST_POST_IMAGE, LONGEST_ALT, PostImage
from newsposts_dagster.content.web.image_choice import ChosenImage, choose_image, images_in, within
from newsposts_dagster.content.web.judging import Announced
from newsposts_dagster.content.web.reading import read_page
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import shorten
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import PreparedPreview, Story


def read_story(settings: DraftingSettings, story: Story) -> Story:
    """The story with its page, its publisher's link and its link previews. It blocks, so call it from a thread."""

    async def read() -> Story:
        async with Fetcher(settings.trusted_hosts) as fetcher:
            page = await read_page(fetcher, story.link, Announced(story.title, story.summary), story.own_host)
            page = replace(page, text=shorten(page.text, settings.article_length))
            title = story.title or page.title or page.heading
            resolved = replace(story, page=page, title=title, link=page.link or story.link)
            return replace(resolved, previews=await _previews(fetcher, resolved))

    return asyncio.run(read())


async def read_image(settings: DraftingSettings, story: Story) -> ChosenImage:
    """The story's own image, small enough to attach. Raises `Refused`."""
    if not story.link:
        raise Refused("it has no link")
    async with Fetcher(settings.trusted_hosts) as fetcher:
        page = await read_page(fetcher, story.link, Announced(story.title, story.summary), story.own_host)
        return await _best_image(fetcher, replace(story, page=page), LARGEST_POST_IMAGE)


async def _best_image(fetcher: Fetcher, story: Story, most_bytes: int) -> ChosenImage:
    text = story.entry and story.entry.text
    offered = [*story.page.images, *(images_in(text.description + text.content, story.link) if text else ())]
    return await choose_image(fetcher, offered, story.own_host, most_bytes)


def _attaches(story: Story, name: str) -> bool:
    """With an image the link must be in the text, so one that would crowd out the words keeps its link preview."""
    channel = story.channels[name]
    has_room = channel.link_in == "reply" or not TextRules.of(channel).crowds_out_words(story.link_for(name))
    return channel.attaches_story_image and has_room


async def _previews(fetcher: Fetcher, story: Story) -> dict[str, PreparedPreview]:
    limits = {
        name: LARGEST_POST_IMAGE if _attaches(story, name) else channel.largest_image
        for name, channel in story.post_channels.items()
        if channel.needs_link_preview or _attaches(story, name)
    }
    if not limits:
        return {}
    page, words = story.page, story.words
    plain = LinkPreview(
        title=page.title or shorten(words.title or story.link, 200),
        description=page.description or shorten(words.lead, 300),
    )
    notes = () if page.is_story else (f"the link preview has the feed's title and summary: {page.problem}",)
    try:
        image, url, alt = await _best_image(fetcher, story, max(limits.values()))
        fitted = {limit: within(image, limit) for limit in set(limits.values())}
    except Refused as error:
        unattached, no_image = (f"no image is attached: {error}",), (f"the link preview has no image: {error}",)
        return {
            name: PreparedPreview(plain, notes=unattached if _attaches(story, name) else notes or no_image)
            for name in limits
        }
    previews = {}
    for name, limit in limits.items():
        card = plain.model_copy(update={"image": fitted[limit].digest, "image_url": url, "alt": alt})
        longest = TextRules.of(story.channels[name]).platform.longest_alt or LONGEST_ALT
        attached = PostImage.of(fitted[limit], shorten(alt, longest), url) if _attaches(story, name) else None
        previews[name] = PreparedPreview(card, fitted[limit], () if attached else notes, attached)
    return previews
