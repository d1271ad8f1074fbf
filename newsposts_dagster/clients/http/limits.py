"""Per-host request limits and a shared download budget."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

PER_HOST = 6
STALL = 1.5  # seconds in which none of a host's requests ends
PAST_A_STALL = 32  # further requests that then start
UNCOUNTED_BYTES = 250_000  # a download this small never waits
SHARED_BYTES = 30_000_000


class Host:
    """A few requests at a time. When none of them ends for a while, more go, so hung ones cannot starve the rest."""

    def __init__(self) -> None:
        self.asked = 0
        self._active = 0
        self._waiting = deque[asyncio.Future[None]]()
        self._alarm: asyncio.TimerHandle | None = None

    async def enter(self, limit: asyncio.Timeout) -> None:
        if self._active < PER_HOST:
            self._active += 1
        else:
            with _clock_stopped(limit):
                await self._wait()
        self.asked += 1

    async def _wait(self) -> None:
        self._waiting.append(ticket := asyncio.get_running_loop().create_future())
        if self._alarm is None:
            self._admit(0)
        try:
            await ticket
        except asyncio.CancelledError:
            if not ticket.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        self._active -= 1
        self._admit(PER_HOST - self._active)

    def _admit(self, number: int) -> None:
        while number > 0 and self._waiting:
            if not (ticket := self._waiting.popleft()).cancelled():
                ticket.set_result(None)
                self._active += 1
                number -= 1
        if self._alarm:
            self._alarm.cancel()
        self._alarm = asyncio.get_running_loop().call_later(STALL, self._admit, PAST_A_STALL) if self._waiting else None


class Memory:
    """Once large downloads together hold `SHARED_BYTES`, they go on one at a time."""

    def __init__(self) -> None:
        self.held = 0
        self.over_budget = asyncio.Lock()


class Share:
    """What one piece of work has downloaded, and holds until it is closed."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self._bytes, self._has_turn = memory, 0, False
        self._asking = asyncio.Lock()

    async def grow(self, size: int, limit: asyncio.Timeout) -> None:
        self._bytes += size
        self._memory.held += size
        if self._bytes > UNCOUNTED_BYTES and self._memory.held > SHARED_BYTES and not self._has_turn:
            with _clock_stopped(limit):
                async with self._asking:
                    self._has_turn = self._has_turn or await self._memory.over_budget.acquire()

    def close(self) -> None:
        self._memory.held -= self._bytes
        if self._has_turn:
            self._memory.over_budget.release()


@contextmanager
def _clock_stopped(limit: asyncio.Timeout) -> Iterator[None]:
    """Time spent waiting for a turn is not the server's, so it does not count against the limit."""
    clock, deadline = asyncio.get_running_loop().time, limit.when()
    if deadline is None or limit.expired():
        yield
        return
    left = deadline - clock()
    limit.reschedule(None)
    yield
    limit.reschedule(clock() + left)
