"""An article's lead image, with its credit and licence. Nothing that goes wrong here stops an article."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from newsposts_dagster.clients.http.fetch import Fetcher
from newsposts_dagster.clients.http.wire import Wire, WireError
from newsposts_dagster.content.article import Article, markup_in
from newsposts_dagster.content.draft import LinkPreview
from newsposts_dagster.content.web.image_choice import ChosenImage, choose_image
from newsposts_dagster.content.web.page import OfferedImage
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import explain, one_line, shorten
from newsposts_dagster.drafting.settings import DraftingSettings, Photos
from newsposts_dagster.drafting.story import PreparedPreview, Story
from newsposts_dagster.rules.links import absolute, with_parameters

TIMEOUT = timedelta(seconds=8)
API_URLS = {"pexels": "https://api.pexels.com", "unsplash": "https://api.unsplash.com"}


@dataclass(frozen=True)
class _Photo:
    url: str
    alt: str
    photographer: str
    page: str
    report_use_at: str | None = None


@dataclass(frozen=True)
class _Library:
    settings: Photos
    wire: Wire

    @property
    def name(self) -> str:
        return self.settings.provider.title()

    @property
    def url(self) -> str:
        return self.settings.api_url or API_URLS[self.settings.provider]

    def get(self, url: str, params: dict[str, Any] | None = None) -> Any:
        if not url.startswith(f"{self.url}/"):
            raise Refused(f"{self.name} named an address outside its API, where the key is not sent")
        key = self.settings.api_key.get_secret_value()
        unsplash = {"Authorization": f"Client-ID {key}", "Accept-Version": "v1"}
        headers = unsplash if self.settings.provider == "unsplash" else {"Authorization": key}
        response = self.wire.request("GET", url, params=params, headers=headers)
        if not response.is_success:
            advice = "; check articles.photos.api_key and its rate limit" * (response.status_code in (401, 403, 429))
            raise Refused(f"{self.name} answered HTTP {response.status_code}{advice}")
        return response.json()

    def search(self, query: str) -> _Photo:
        params = {"query": query, "orientation": "landscape", "per_page": 1}
        if self.settings.provider == "pexels":
            for found in self.get(f"{self.url}/v1/search", params)["photos"]:
                return _Photo(found["src"]["landscape"], found.get("alt") or "", found["photographer"], found["url"])
        else:
            for found in self.get(f"{self.url}/search/photos", params | {"content_filter": "high"})["results"]:
                user, alt = found["user"], found.get("alt_description") or ""
                page = with_parameters(user["links"]["html"], {"utm_source": "newsposts", "utm_medium": "referral"})
                return _Photo(found["urls"]["regular"], alt, user["name"], page, found["links"]["download_location"])
        raise Refused(f'{self.name} has no photo for "{query}"')


def _download(settings: DraftingSettings, offered: Sequence[OfferedImage], own_host: str | None) -> ChosenImage:
    async def fetch() -> ChosenImage:
        # Small enough for every channel, since a post that links to the article shows it too.
        most_bytes = min(channel.largest_image for channel in settings.channels.values())
        async with Fetcher(settings.trusted_hosts) as fetcher:
            return await choose_image(fetcher, offered, own_host, most_bytes)

    return asyncio.run(fetch())


def _plain(words: str, limit: int) -> str:
    """Empty where a site's theme could take a stranger's words for markup."""
    return "" if markup_in(words) else shorten(one_line(words), limit)


def _stock(settings: DraftingSettings, photos: Photos, query: str, plain: LinkPreview) -> PreparedPreview:
    with closing(Wire(TIMEOUT)) as wire:
        library = _Library(photos, wire)
        photo = library.search(query)
        if not (photographer := _plain(photo.photographer, 100)) or not (page := absolute(photo.page)):
            raise Refused(f"{library.name} named nobody to credit")
        image = _download(settings, [OfferedImage(photo.url)], urlsplit(library.url).hostname).image
        if photo.report_use_at is not None:  # a condition of Unsplash's API, so a photo is not used without it
            library.get(photo.report_use_at)
    shown = {
        "image": image.digest,
        "image_url": absolute(photo.url),
        "alt": _plain(photo.alt, 1000),
        "credit": f"{photographer} on {library.name}",
        "licence": f"{library.name} License",
        "credit_url": page,
        "hotlink": photos.provider == "unsplash",
    }
    return PreparedPreview(plain.model_copy(update=shown), image)


def _of_source(settings: DraftingSettings, story: Story, plain: LinkPreview) -> PreparedPreview:
    image, url, alt = _download(settings, story.page.images, story.own_host)
    shown = {"image": image.digest, "image_url": url, "alt": _plain(alt, 1000), "credit": story.outlet}
    return PreparedPreview(plain.model_copy(update=shown | {"credit_url": story.link}), image)


def plain_preview(article: Article) -> LinkPreview:
    return LinkPreview.model_validate(article.as_preview)


def lead_image(
    settings: DraftingSettings, article: Article, query: str = "", story: Story | None = None
) -> PreparedPreview:
    """Without a `query`, the photo is searched for by the article's tags or headline."""
    plain = plain_preview(article)
    query = shorten(one_line(query) or " ".join(article.tags[:2]) or article.headline, 100)
    ways: list[Callable[[], PreparedPreview]] = []
    if story and settings.articles.source_image and story.page.images:
        ways.append(partial(_of_source, settings, story, plain))
    if settings.articles.photos:
        ways.append(partial(_stock, settings, settings.articles.photos, query, plain))
    problems = []
    for find in ways:
        try:
            return find()
        except (Refused, WireError) as error:
            problems.append(explain(error, 200))
        except Exception:  # a stranger's JSON or image can be wrong in any way
            problems.append("the answer could not be read")
    return PreparedPreview(plain, notes=tuple(f"the article has no image: {problem}" for problem in problems))
