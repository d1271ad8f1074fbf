"""Where fetched documents are parsed: on a thread, or in a second process once a poll has had many."""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING

from newsposts_dagster.ingest.feeds import parser_process
from newsposts_dagster.ingest.feeds.documents import Feed
from newsposts_dagster.ingest.feeds.parser import parse_feed
from newsposts_dagster.ingest.feeds.parser_process import LENGTH, framed, restored

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Page

MANY = 120  # documents in one poll, after which more are likely, and worth the start of a process
LARGEST_SENT = 2_000_000  # bytes; a larger document is not worth its copies in memory
BUFFER = 1_000_000

_Document = tuple[bytes, str, str | None]  # the arguments of `parse_feed`

# Off the event loop, so a slow document cannot use up other feeds' time; one at a time, which bounds memory.
_THREAD = ThreadPoolExecutor(1, "parser")


class _Process:
    """Not `multiprocessing`: a fork would inherit the run's locks, and a spawn would import Dagster again."""

    def __init__(self) -> None:
        self._documents = asyncio.Queue[_Document]()
        self._answers = deque[asyncio.Future[Feed | None]]()
        self.task = asyncio.create_task(self._run())

    async def parse(self, document: _Document) -> Feed | None:
        """None if it could not, for whatever reason."""
        if self.task.done():
            return None
        self._answers.append(answer := asyncio.Future[Feed | None]())
        self._documents.put_nowait(document)
        return await answer

    async def _run(self) -> None:
        command = [sys.executable, "-P", "-m", parser_process.__name__]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        try:
            ours, theirs = socket.socketpair()
            with (
                ours,
                theirs,
                subprocess.Popen(command, stdin=theirs.fileno(), stderr=subprocess.DEVNULL, env=env) as child,
            ):
                try:
                    for end in (ours, theirs):
                        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BUFFER)
                    theirs.close()
                    await self._exchange(*await asyncio.open_connection(sock=ours, limit=BUFFER))
                finally:
                    child.kill()
        except (OSError, EOFError):
            pass  # the thread takes over
        finally:
            while self._answers:
                self._answer(None)

    async def _exchange(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def send() -> None:
            with suppress(ConnectionError):
                while True:
                    writer.write(framed(await self._documents.get()))
                    await writer.drain()

        sending = asyncio.create_task(send())
        try:
            while True:
                (size,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
                answer = pickle.loads(await reader.readexactly(size))
                self._answer(answer and restored(*answer))
        finally:
            sending.cancel()
            writer.transport.abort()

    def _answer(self, feed: Feed | None) -> None:
        if not (answer := self._answers.popleft()).cancelled():
            answer.set_result(feed)


class _Queue:
    def __init__(self, may_start_process: bool) -> None:
        self._may_start, self._documents = may_start_process, 0
        self.process: _Process | None = None

    async def parse(self, document: _Document) -> Feed:
        self._documents += 1
        if self._may_start and self._documents > MANY and not self.process:
            self.process = _Process()
        if self.process and len(document[0]) <= LARGEST_SENT and (feed := await self.process.parse(document)):
            return feed
        return await asyncio.get_running_loop().run_in_executor(_THREAD, parse_feed, *document)


_queue = ContextVar[_Queue | None]("parse queue", default=None)


@asynccontextmanager
async def parsing_many() -> AsyncIterator[None]:
    """Tasks started in the block may use a second process, which ends with it."""
    token = _queue.set(queue := _Queue(may_start_process=(os.cpu_count() or 1) > 1))
    try:
        yield
    finally:
        _queue.reset(token)
        if queue.process:
            queue.process.task.cancel()
            await asyncio.wait([queue.process.task])


async def parse_page(page: "Page", base_url: str | None = None) -> Feed:
    queue = _queue.get() or _Queue(may_start_process=False)
    return await queue.parse((page.body, base_url or page.url, page.headers.get("Content-Type")))
