"""Reads many sources at once, in bounded memory."""

import asyncio
import resource
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from newsposts_dagster.core.text import explain
from newsposts_dagster.ingest.feeds.parse_queue import parsing_many
from newsposts_dagster.ingest.feeds.private_links import public_entry
from newsposts_dagster.ingest.feeds.wrappers import unwrapped
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.shared_feeds import SharedFeeds
from newsposts_dagster.ingest.sources.base import Cursor, Reading, Source

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Fetcher

CONCURRENCY = 320
UNCONDITIONAL = 128  # of those, the sources with no validator, whose whole documents will share the line
WAVE = 25  # workers that start in one turn of the event loop
OPEN_FILES = 4096  # enough for several newsrooms' polls at once
BATCH = 2000  # entries and sources

Polled = tuple[Source, Reading]


async def _read(source: Source, fetcher: "Fetcher", cursor: Cursor) -> Reading:
    try:
        reading = await source.read(fetcher, cursor)
        if not reading.entries:
            return reading
        entries = list(map(unwrapped, reading.entries))
        if source.secrets:
            entries = [public_entry(entry, source.secrets) for entry in entries]
        return replace(reading, entries=entries)
    except Exception as error:  # whatever one source does, the others carry on
        return Reading("failed", error=explain(error))


def _most_at_once() -> int:
    """A process often starts with a limit of 256 or 1,024 open files, which it may raise."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, hard))
        except (ValueError, OSError):
            return UNCONDITIONAL
    return CONCURRENCY


def read_sources(
    settings: IngestSettings,
    sources: Sequence[Source],
    cursors: dict[str, Cursor],
    take: Callable[[Sequence[Polled]], None],
    shared: SharedFeeds | None = None,
) -> None:
    """Hand the readings to `take` in batches, one batch at a time."""
    from newsposts_dagster.clients.http.fetch import Fetcher

    waiting, batch, size, handing_over = iter(sources), list[Polled](), 0, asyncio.Lock()
    unconditional = asyncio.Semaphore(UNCONDITIONAL)

    async def hand_over(source: Source, reading: Reading) -> None:
        nonlocal size
        async with handing_over:
            batch.append((source, reading))
            if (size := size + 1 + len(reading.entries)) >= BATCH:
                await asyncio.to_thread(take, batch)
                batch.clear()
                size = 0

    async def work(fetcher: Fetcher, wave: int) -> None:
        for _ in range(wave):  # so that the first requests leave before the last connections are opened
            await asyncio.sleep(0)
        for source in waiting:
            cursor, read = cursors.get(source.label, {}), partial(_read, source, fetcher)
            async with nullcontext() if "ETag" in cursor or "Last-Modified" in cursor else unconditional:
                with fetcher.holding():
                    await hand_over(source, await (shared.read(source, cursor, read) if shared else read(cursor)))

    async def work_all() -> None:
        # Each DNS look-up takes a thread, and a few that hang must not hold up the others.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(CONCURRENCY + 1))
        async with Fetcher(settings.trusted_hosts) as fetcher, parsing_many():
            await asyncio.gather(*(work(fetcher, n // WAVE) for n in range(min(_most_at_once(), len(sources)))))

    asyncio.run(work_all())
    take(batch)
