"""`make campaign`. Exits with 1 if any promise was broken, or if a guard's absence went unnoticed."""

import argparse
import json
import logging
import math
import multiprocessing
import os
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed

from benchmarks.campaign.guards import GUARDS, breaches_without
from benchmarks.campaign.incidents import SCRIPTS
from benchmarks.campaign.rounds import Results, play_round
from benchmarks.campaign.tables import campaign_table, guards_table
from newsposts_dagster.core.text import count, shorten
from newsposts_dagster_tests.fakes.platforms import PLATFORMS


def _without_guards(given: argparse.Namespace) -> bool:
    """Whether each absence was noticed."""

    def play(name: str) -> dict[str, int]:
        try:
            breaches = breaches_without(GUARDS[name], seed=given.seed)
        except RuntimeError as crash:
            print(f"Without {name}, {crash}", file=sys.stderr)
            return {}
        print(f"Without {name}: {breaches or 'no breach'}", file=sys.stderr)
        return breaches

    names = given.without or list(GUARDS)
    with ThreadPoolExecutor(2 * given.jobs) as pool:  # these short rounds mostly wait
        breaches = dict(zip(names, pool.map(play, names), strict=True))
    print(guards_table(breaches))
    return all(GUARDS[name].breach in found for name, found in breaches.items())


def _campaign(given: argparse.Namespace) -> bool:
    """Whether every promise was kept. A round that crashes fails the campaign, and the others go on."""
    options = {key: getattr(given, key) for key in ("stories", "accounts", "newsrooms", "rate", "kinds", "fault")}
    rounds = math.ceil(given.deliveries / (given.stories * given.accounts * given.newsrooms * len(given.kinds)))
    results, crashed, began = Results(), 0, time.monotonic()
    with ProcessPoolExecutor(min(given.jobs, rounds), multiprocessing.get_context("fork")) as pool:
        plan = [(given.seed * 1000 + number, given.scripts[number % len(given.scripts)]) for number in range(rounds)]
        playing = {pool.submit(play_round, seed, script, **options): f"{script} round {seed}" for seed, script in plan}
        for played in as_completed(playing):
            if error := played.exception():
                crashed += 1
                print(f"{playing[played]} crashed:", *traceback.format_exception(error), file=sys.stderr)
                continue
            results.add(result := played.result())
            so_far = f"{results.total['deliveries']:,} deliveries in {time.monotonic() - began:.0f} s"
            print(f"{playing[played]}: {result.breaches or 'no breach'}; {so_far}", file=sys.stderr)
            for trail in result.trails[:40]:
                print(shorten(trail, 1500), file=sys.stderr)
    breaches = results.breaches | ({"crashed rounds": crashed} if crashed else {})
    if given.json:
        print(json.dumps(breaches))
    else:
        took = f"{(time.monotonic() - began) / 60:.1f} minutes on {count(os.cpu_count(), 'core')}"
        print(f"{count(rounds, 'round')} took {took}{f', and {crashed} CRASHED' if crashed else ''}.\n")
        print(campaign_table(results))
    return not breaches


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deliveries", type=int, default=10_000, help="at least; it plays whole rounds")
    parser.add_argument("--stories", type=int, default=70, help="in each round")
    parser.add_argument("--accounts", type=int, default=1, help="of each kind")
    parser.add_argument("--newsrooms", type=int, choices=(1, 2, 3), default=1, help="each with all those accounts")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="rounds at once")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rate", type=float, default=0.12, help="share of requests that go wrong")
    parser.add_argument("--fault", help="the only way in which publishing goes wrong, as the results name it")
    parser.add_argument("--kinds", nargs="+", choices=PLATFORMS, default=list(PLATFORMS))
    parser.add_argument("--scripts", nargs="+", choices=SCRIPTS, default=list(SCRIPTS), help="what the operator does")
    parser.add_argument("--without", nargs="*", choices=GUARDS, help="remove each of these guards in turn, or all")
    parser.add_argument("--json", action="store_true", help="print only the breaches")
    given = parser.parse_args()
    logging.disable()  # of the faults that it causes itself
    sys.exit(not (_campaign if given.without is None else _without_guards)(given))


if __name__ == "__main__":
    main()
