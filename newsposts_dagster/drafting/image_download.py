"""Downloads a stranger's image into a file, since several may be waiting to be decoded."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import IO

from newsposts_dagster.clients.http.fetch import Fetcher

LARGEST_DOWNLOAD = 15_000_000  # bytes


@asynccontextmanager
async def downloaded_image(fetcher: Fetcher, url: str, own_host: str | None) -> AsyncIterator[IO[bytes]]:
    """Raises `FetchError`."""
    with tempfile.TemporaryFile() as file:
        (await fetcher.get(url, own_host=own_host, max_bytes=LARGEST_DOWNLOAD, into=file)).require_ok()
        yield file
