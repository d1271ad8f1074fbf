"""Fetches a story's page and image, and makes its link cards. Nothing that goes wrong here stops a draft."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cache, partial

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.draft import LinkCard
from newsposts_dagster.channels.wordpress import WordPress
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.fetch import LARGEST_PAGE, Fetcher, FetchError, Page
from newsposts_dagster.core.text import explain, shorten
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.source_page import parse_source_page
from newsposts_dagster.drafting.story import PreparedCard, SourcePage, Story
from newsposts_dagster.drafting.thumbnail import LARGEST_DOWNLOAD, fit_image

_Get = Callable[..., Awaitable[Page]]


def read_story(settings: DraftingSettings, story: Story) -> Story:
    """The story with its article and cards. It blocks, so call it from a thread for each story."""

    async def read() -> Story:
        async with Fetcher(settings.trusted_hosts) as fetcher:
            get = partial(_get, fetcher, story.own_host)
            article = await _article(get, story)
            article = replace(article, text=shorten(article.text, settings.article_length))
            titled = replace(story, article=article, title=story.title or article.title or article.heading)
            return replace(titled, cards=await _cards(get, titled))

    return asyncio.run(read())


async def _get(fetcher: Fetcher, own_host: str | None, url: str, max_bytes: int) -> Page:
    return (await fetcher.get(url, own_host=own_host, max_bytes=max_bytes)).require_ok()


async def _article(get: _Get, story: Story) -> SourcePage:
    try:
        page = await get(story.link, LARGEST_PAGE)
        if not page.is_html:
            return SourcePage(problem="the page is not HTML")
        return parse_source_page(page.body, page.url, f"{story.title} {story.summary}")
    except Exception as error:  # a parser can fail in any way on a stranger's page
        return SourcePage(problem=f"the page could not be read ({explain(error, 150)})")


def _needs_card(channel: Channel) -> bool:
    """On WordPress the card is the post's own title and image, so it stands without the link."""
    return channel.shows_card and (channel.include_link or isinstance(channel, WordPress))


async def _cards(get: _Get, story: Story) -> dict[str, PreparedCard]:
    limits = {name: channel.largest_image for name, channel in story.post_channels.items() if _needs_card(channel)}
    if not limits:
        return {}
    article = story.article
    plain = LinkCard(
        title=article.title or shorten(story.title or story.link, 200),
        description=article.description or shorten(story.summary, 300),
    )

    def without_image(reason: object) -> PreparedCard:
        return PreparedCard(plain, notes=(f"the link card has no image: {explain(reason, 200)}",))

    if not article.image_url:
        return dict.fromkeys(limits, without_image(article.problem or "the page names none"))
    try:
        content = (await get(article.image_url, LARGEST_DOWNLOAD)).body
    except FetchError as error:
        return dict.fromkeys(limits, without_image(error))

    @cache
    def within(most_bytes: int) -> PreparedCard:
        try:
            image = fit_image(content, most_bytes)
        except Exception as error:  # as above; `Refused` says why in an editor's words
            return without_image(error if isinstance(error, Refused) else "it could not be decoded")
        shown = {"image": image.digest, "image_url": article.image_url, "alt": article.image_alt}
        return PreparedCard(plain.model_copy(update=shown), image)

    return {name: within(limit) for name, limit in limits.items()}
