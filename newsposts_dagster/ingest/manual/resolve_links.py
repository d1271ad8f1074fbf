"""Finds the publishers' own addresses for a list of links, as drafting and `submit` do for one."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from urllib.parse import urlsplit

from newsposts_dagster.clients.http.fetch import Fetcher, FetchError
from newsposts_dagster.content.web.judging import Announced
from newsposts_dagster.content.web.reading import read_page
from newsposts_dagster.ingest.entry import Entry
from newsposts_dagster.ingest.feeds.wrappers import Throttled, resolve, unwrapped
from newsposts_dagster.ingest.settings import IngestSettings

SAMPLE = 200  # links
AT_ONCE = 8
LONGEST = 60  # seconds


@dataclass
class Resolved:
    targets: dict[str, str] = field(default_factory=dict)  # for each link that stands for another
    unfinished: int = 0  # links that may do so, and were not followed in time


def resolve_links(settings: IngestSettings, links: Sequence[str]) -> Resolved:
    """A long list is sampled host by host, and followed whole only at hosts whose links stand for others."""
    by_host = defaultdict[str | None, list[str]](list)
    for link in dict.fromkeys(reversed(links)):  # most lists end with their newest links
        by_host[urlsplit(link).hostname].append(link)
    ends = (chain(*zip(group[:SAMPLE], reversed(group), strict=False)) for group in by_host.values())
    sample = list(dict.fromkeys(filter(None, chain(*zip_longest(*ends)))))[:SAMPLE]
    own_hosts, resolved, asked = {source.host for source in settings.sources}, Resolved(), set[str]()

    def left() -> list[str]:
        hosts = {urlsplit(link).hostname for link in resolved.targets}
        return [link for link in dict.fromkeys(chain(sample, *map(by_host.__getitem__, hosts))) if link not in asked]

    async def follow(fetcher: Fetcher, waiting: list[str]) -> None:
        while waiting:
            host = urlsplit(link := waiting.pop()).hostname
            if (target := await _target(fetcher, link, host if host in own_hosts else None)) != link:
                resolved.targets[link] = target
            asked.add(link)

    async def follow_all() -> None:
        with suppress(TimeoutError):
            async with Fetcher(settings.trusted_hosts) as fetcher, asyncio.timeout(LONGEST):
                while waiting := left()[::-1]:
                    await asyncio.gather(*(follow(fetcher, waiting) for _ in range(AT_ONCE)))

    asyncio.run(follow_all())
    resolved.unfinished = len(left())
    return resolved


async def _target(fetcher: Fetcher, link: str, own_host: str | None) -> str:
    entry = unwrapped(Entry(link, "", "", "", None, None))
    with suppress(Throttled, FetchError):
        target = await resolve(fetcher, entry.link, own_host, None) if entry.unresolved else entry.link
        return (await read_page(fetcher, target, Announced(), own_host)).link or target
    return link
