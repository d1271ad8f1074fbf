"""What goes wrong with a request."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import timedelta

from benchmarks.campaign.crew import Crew
from benchmarks.campaign.timing import LAG, LATENCY, TIMEOUT
from newsposts_dagster.core.clock import now
from newsposts_dagster_tests.fakes import server
from newsposts_dagster_tests.fakes.platform import FakePlatform

MOST_FAILED_LOOKS = 0.12  # one search makes many requests, so past this share few would finish

_TO_THE_CALLER = {"worker frozen mid-request": Crew.freeze, "worker killed mid-request": Crew.kill}


def inject_faults(
    fake: FakePlatform,
    rng: random.Random,
    rate: float,
    only: str | None,
    tally: Counter[str],
    crews: Callable[[], Iterable[Crew]],
) -> None:
    """Make this share of the fake's publishing requests, uploads and look-ups go wrong.

    With `only`, that is the one fault of publishing requests and uploads.
    """

    def strike(name: str) -> server.Fault:
        """The platform goes on to write, or to fail, while its caller is out of action."""
        then = rng.choice((server.stall(0), server.stall(0), server.answer(503)))

        def fault(work: Callable[[], server.Response]) -> server.Response | None:
            callers = ((crew, crew.caller_of(fake.port)) for crew in crews())
            tally[name] += any(pid and _TO_THE_CALLER[name](crew, pid) for crew, pid in callers)
            return then(work)

        return fault

    publishing: dict[str, Callable[[], server.Fault]] = {
        "reply dropped before the write": lambda: server.drop_before,
        "reply dropped after the write": lambda: server.drop_after,
        "error before the write": lambda: server.answer(503),
        "error after the write": lambda: server.answer_after(rng.choice((500, 502, 504))),
        "late commit": lambda: server.land_late(rng.uniform(0.2, TIMEOUT)),
        "rate limit": lambda: fake.throttled(now() + timedelta(seconds=1)),
        **{name: lambda name=name: strike(name) for name in _TO_THE_CALLER},
    }
    if only:
        publishing = {only: publishing[only]}
    searching: dict[str, Callable[[], server.Fault]] = {"failed look-up": lambda: server.answer(503)}

    targets = [(fake.publishing, publishing, rate), (fake.searching, searching, min(rate, MOST_FAILED_LOOKS))]
    if fake.staging:
        targets.append((fake.staging, publishing, rate))

    def fault_for(request: server.Request) -> server.Fault | None:
        for route, faults, share in targets:
            if matches(request, route) and rng.random() < share:
                name = rng.choice(list(faults))
                tally[name] += name not in _TO_THE_CALLER
                return faults[name]()
        return server.stall(LATENCY) if matches(request, fake.publishing) else None

    fake.lag, fake.fault_for = LAG, fault_for
    fake.refuses_duplicates = False  # where a platform has that backstop, it would hide our faults


def matches(request: server.Request, route: tuple[str, str]) -> bool:
    return request.method == route[0] and bool(re.fullmatch(route[1], request.path))
