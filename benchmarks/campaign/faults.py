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
    struck: Counter[str],
    crews: Callable[[], Iterable[Crew]],
) -> None:
    """Make this share of the fake's requests go wrong: any, where it takes threads or images, and else those that
    publish, upload and search. `tally` counts each fault, and `struck` the faults at each route that was called.

    With `only`, that is the one fault of publishing requests and uploads, and of the rest only look-ups fail.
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
    searching: dict[str, Callable[[], server.Fault]] = {
        "failed read": lambda: rng.choice((server.answer(503), server.drop_before))
    }
    is_everywhere = (fake.takes_replies or fake.takes_images) and not only

    def fault_for(request: server.Request) -> server.Fault | None:
        if publishes(fake, request) or matches(request, fake.staging) or (is_everywhere and request.method != "GET"):
            faults, share = publishing, rate
        elif is_everywhere or matches(request, fake.searching):
            faults, share = searching, min(rate, MOST_FAILED_LOOKS)
        else:
            return None
        is_hit = rng.random() < share
        struck[f"{type(fake).__name__}.{_route_of(fake, request)}"] += is_hit
        if is_hit:
            name = rng.choice(list(faults))
            tally[name] += name not in _TO_THE_CALLER
            return faults[name]()
        return server.stall(LATENCY) if publishes(fake, request) else None

    fake.lag, fake.fault_for = LAG, fault_for
    fake.refuses_duplicates = False  # where a platform has that backstop, it would hide our faults


def matches(request: server.Request, route: tuple[str, str] | None) -> bool:
    return route is not None and request.method == route[0] and bool(re.fullmatch(route[1], request.path))


def publishes(fake: FakePlatform, request: server.Request) -> bool:
    return matches(request, fake.publishing) or matches(request, fake.replying)


def _route_of(fake: FakePlatform, request: server.Request) -> str:
    return next((each.__name__ for each in fake._routes if matches(request, each.route)), request.method)
