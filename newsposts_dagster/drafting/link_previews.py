"""Fetches a story's page and image, and makes its link cards. Nothing that goes wrong here stops a draft."""

import asyncio
from dataclasses import replace
from typing import IO

from newsposts_dagster.clients.http.fetch import LARGEST_PAGE, Fetcher, FetchError
from newsposts_dagster.content.draft import LinkPreview
from newsposts_dagster.content.image_fitting import fit_image
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import explain, shorten
from newsposts_dagster.drafting.image_download import downloaded_image
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.source_page import parse_source_page
from newsposts_dagster.drafting.story import PreparedCard, SourcePage, Story


def read_story(settings: DraftingSettings, story: Story) -> Story:
    """The story with its article and cards. It blocks, so call it from a thread for each story."""

    async def read() -> Story:
        async with Fetcher(settings.trusted_hosts) as fetcher:
            article = await _article(fetcher, story)
            article = replace(article, text=shorten(article.text, settings.article_length))
            titled = replace(story, article=article, title=story.title or article.title or article.heading)
            return replace(titled, cards=await _cards(fetcher, titled))

    return asyncio.run(read())


async def _article(fetcher: Fetcher, story: Story) -> SourcePage:
    try:
        page = (await fetcher.get(story.link, own_host=story.own_host, max_bytes=LARGEST_PAGE)).require_ok()
        if not page.is_html:
            return SourcePage(problem="the page is not HTML")
        return parse_source_page(page.body, page.url, f"{story.title} {story.summary}")
    except Exception as error:  # a parser can fail in any way on a stranger's page
        return SourcePage(problem=f"the page could not be read ({explain(error, 150)})")


async def _cards(fetcher: Fetcher, story: Story) -> dict[str, PreparedCard]:
    limits = {
        name: channel.largest_image for name, channel in story.post_channels.items() if channel.needs_link_preview
    }
    if not limits:
        return {}
    article = story.article
    plain = LinkPreview(
        title=article.title or shorten(story.title or story.link, 200),
        description=article.description or shorten(story.summary, 300),
    )

    def without_image(reason: object) -> PreparedCard:
        return PreparedCard(plain, notes=(f"the link card has no image: {explain(reason, 200)}",))

    if not article.image_url:
        return dict.fromkeys(limits, without_image(article.problem or "the page names none"))

    def within(file: IO[bytes], most_bytes: int) -> PreparedCard:
        try:
            image = fit_image(file, most_bytes)
        except Refused as error:
            return without_image(error)
        shown = {"image": image.digest, "image_url": article.image_url, "alt": article.image_alt}
        return PreparedCard(plain.model_copy(update=shown), image)

    try:
        async with downloaded_image(fetcher, article.image_url, story.own_host) as file:
            cards = {limit: within(file, limit) for limit in set(limits.values())}
    except (FetchError, OSError) as error:
        return dict.fromkeys(limits, without_image(error))
    return {name: cards[limit] for name, limit in limits.items()}
