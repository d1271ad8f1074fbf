"""Fetches a story's page and image, and makes its link previews. Nothing that goes wrong here stops a draft."""

import asyncio
from dataclasses import replace

from newsposts_dagster.clients.http.fetch import Fetcher
from newsposts_dagster.content.draft import LinkPreview
from newsposts_dagster.content.web.image_choice import choose_image, images_in, within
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


async def _previews(fetcher: Fetcher, story: Story) -> dict[str, PreparedPreview]:
    limits = {
        name: channel.largest_image for name, channel in story.post_channels.items() if channel.needs_link_preview
    }
    if not limits:
        return {}
    page, words = story.page, story.words
    plain = LinkPreview(
        title=page.title or shorten(words.title or story.link, 200),
        description=page.description or shorten(words.lead, 300),
    )
    notes = () if page.is_story else (f"the link preview has the feed's title and summary: {page.problem}",)
    text = story.entry and story.entry.text
    offered = [*page.images, *(images_in(text.description + text.content, story.link) if text else ())]
    try:
        image, url, alt = await choose_image(fetcher, offered, story.own_host, max(limits.values()))
        fitted = {limit: within(image, limit) for limit in set(limits.values())}
    except Refused as error:
        return dict.fromkeys(
            limits, PreparedPreview(plain, notes=notes or (f"the link preview has no image: {error}",))
        )
    shown = plain.model_copy(update={"image_url": url, "alt": alt})
    return {
        name: PreparedPreview(shown.model_copy(update={"image": fitted[limit].digest}), fitted[limit], notes)
        for name, limit in limits.items()
    }
