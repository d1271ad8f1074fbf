"""Chooses the best usable image of those that a story offers."""

import tempfile
from collections.abc import Iterable
from typing import NamedTuple

from newsposts_dagster.clients.http.fetch import Fetcher, FetchError
from newsposts_dagster.content.image_fitting import Fitted, fit_and_measure, fit_image
from newsposts_dagster.content.images import Image
from newsposts_dagster.content.web.page import OfferedImage
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import explain, printable, shorten
from newsposts_dagster.rules.links import absolute
from newsposts_dagster.rules.text_blocks import clean_text

LARGEST_IMAGE = 15_000_000  # bytes, as downloaded
MOST_TRIED = 5
SMALLEST_SIDE = 50  # pixels; with both sides under it, it is an icon or a tracking pixel
PREVIEW_SHAPE = 1.91  # width to height, to which platforms crop a link preview
FULL_WIDTH = 1000  # pixels of that crop; more looks no better, so the publisher's order decides


class ChosenImage(NamedTuple):
    image: Image
    url: str
    alt: str


async def choose_image(
    fetcher: Fetcher, offered: Iterable[OfferedImage], own_host: str | None, most_bytes: int
) -> ChosenImage:
    """The first that fills a link preview, or else the one that comes nearest. Raises `Refused`."""
    distinct = dict[str, str]()
    for url, alt in offered:
        distinct[url] = distinct.get(url) or alt
    best, best_width, problems = None, 0.0, []
    for url, alt in list(distinct.items())[:MOST_TRIED]:
        try:
            fitted = await _fetch(fetcher, url, own_host, most_bytes)
        except (Refused, FetchError, OSError) as error:
            problems.append(explain(error, 200))
            continue
        if (width := min(fitted.width, fitted.height * PREVIEW_SHAPE)) > best_width:
            best, best_width = ChosenImage(fitted.image, url, alt), width
        if best_width >= FULL_WIDTH:
            break
    if best is None:
        raise Refused(next(iter(problems), "the page names none"))
    return best


async def _fetch(fetcher: Fetcher, url: str, own_host: str | None, most_bytes: int) -> Fitted:
    with tempfile.TemporaryFile() as file:  # not memory, since several may be waiting to be decoded
        (await fetcher.get(url, own_host=own_host, max_bytes=LARGEST_IMAGE, into=file)).require_ok()
        fitted = fit_and_measure(file, most_bytes)
    if max(fitted.width, fitted.height) < SMALLEST_SIDE:
        raise Refused(f"it is only {fitted.width} by {fitted.height} pixels")
    return fitted


def images_in(markup: str, base: str) -> list[OfferedImage]:
    """Those of an entry's own HTML, without any that say that they are tiny."""
    if "<img" not in markup.lower():
        return []
    from lxml import html

    found = []
    for image in html.fromstring(f"<div>{printable(markup)}</div>").iter("img"):
        tiny = any(
            (side := image.get(name, "")).isdecimal() and float(side) < SMALLEST_SIDE for name in ("width", "height")
        )
        if not tiny and (url := absolute(image.get("src", ""), base)):
            found.append(OfferedImage(url, shorten(clean_text(image.get("alt", "")), 1000)))
    return found


def within(image: Image, most_bytes: int) -> Image:
    """A chosen image, for a channel that takes less. Raises `Refused`."""
    if len(image.content) <= most_bytes:
        return image
    with tempfile.TemporaryFile() as file:
        file.write(image.content)
        return fit_image(file, most_bytes)
