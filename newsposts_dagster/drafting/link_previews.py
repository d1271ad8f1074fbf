"""Fetches a story's page and image, and makes its link previews. Nothing that goes wrong here stops a draft."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import IO

from newsposts_dagster.clients.http.fetch import LARGEST_PAGE, Fetcher, FetchError
from newsposts_dagster.content.draft import LinkPreview
from newsposts_dagster.content.image_fitting import fit_image
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import explain, shorten
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.source_page import parse_source_page
from newsposts_dagster.drafting.story import PreparedPreview, SourcePage, Story

LARGEST_IMAGE = 15_000_000  # bytes, as downloaded


def read_story(settings: DraftingSettings, story: Story) -> Story:
    """The story with its page and link previews. It blocks, so call it from a thread for each story."""

    async def read() -> Story:
        async with Fetcher(settings.trusted_hosts) as fetcher:
            page = await _page(fetcher, story)
            page = replace(page, text=shorten(page.text, settings.article_length))
            titled = replace(story, page=page, title=story.title or page.title or page.heading)
            return replace(titled, previews=await _previews(fetcher, titled))

    return asyncio.run(read())


async def _page(fetcher: Fetcher, story: Story) -> SourcePage:
    try:
        fetched = (await fetcher.get(story.link, own_host=story.own_host, max_bytes=LARGEST_PAGE)).require_ok()
        if not fetched.is_html:
            return SourcePage(problem="the page is not HTML")
        return parse_source_page(fetched.body, fetched.url, f"{story.title} {story.summary}")
    except Exception as error:  # a parser can fail in any way on a stranger's page
        return SourcePage(problem=f"the page could not be read ({explain(error, 150)})")


async def _previews(fetcher: Fetcher, story: Story) -> dict[str, PreparedPreview]:
    limits = {
        name: channel.largest_image for name, channel in story.post_channels.items() if channel.needs_link_preview
    }
    if not limits:
        return {}
    page = story.page
    plain = LinkPreview(
        title=page.title or shorten(story.title or story.link, 200),
        description=page.description or shorten(story.summary, 300),
    )

    def without_image(reason: object) -> PreparedPreview:
        return PreparedPreview(plain, notes=(f"the link preview has no image: {explain(reason, 200)}",))

    if not page.image_url:
        return dict.fromkeys(limits, without_image(page.problem or "the page names none"))

    def within(file: IO[bytes], most_bytes: int) -> PreparedPreview:
        try:
            image = fit_image(file, most_bytes)
        except Refused as error:
            return without_image(error)
        shown = {"image": image.digest, "image_url": page.image_url, "alt": page.image_alt}
        return PreparedPreview(plain.model_copy(update=shown), image)

    try:
        async with downloaded_image(fetcher, page.image_url, story.own_host) as file:
            previews = {limit: within(file, limit) for limit in set(limits.values())}
    except (FetchError, OSError) as error:
        return dict.fromkeys(limits, without_image(error))
    return {name: previews[limit] for name, limit in limits.items()}


@asynccontextmanager
async def downloaded_image(fetcher: Fetcher, url: str, own_host: str | None) -> AsyncIterator[IO[bytes]]:
    """Into a file, since several may be waiting to be decoded. Raises `FetchError`."""
    with tempfile.TemporaryFile() as file:
        (await fetcher.get(url, own_host=own_host, max_bytes=LARGEST_IMAGE, into=file)).require_ok()
        yield file
