"""`make campaign`. Exits with 1 if any promise was broken, or if a guard's absence went unnoticed."""

import argparse
import itertools
import json
import logging
import sys

from benchmarks.campaign.audit import COLUMNS
from benchmarks.campaign.guards import GUARDS, breaches_without
from benchmarks.campaign.incidents import SCRIPTS
from benchmarks.campaign.rounds import Results, play_round
from newsposts_dagster.core.text import shorten
from newsposts_dagster_tests.fakes.platforms import PLATFORMS


def _without_guards(names: list[str], seed: int) -> bool:
    print("| guard removed | must show | breaches |\n|---|---|---|")
    noticed = True
    for name in names or GUARDS:
        breaches = breaches_without(guard := GUARDS[name], seed=seed)
        noticed &= guard.breach in breaches
        shown = ", ".join(f"{column} {number}" for column, number in breaches.items())
        print(f"| {name} | {guard.breach} | {shown or 'NONE'} |", flush=True)
    return noticed


def _print(results: Results) -> None:
    print(f"| kind | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for kind, counts in (*results.kinds.items(), ("all", results.total)):
        print(f"| {kind} | {' | '.join(f'{counts[column]:,}' for column in COLUMNS)} |")
    print("\nFaults: " + ", ".join(f"{name} {number:,}" for name, number in results.faults.most_common()))
    for trail in results.trails[:20]:
        print(shorten(trail, 1500))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deliveries", type=int, default=10_000)
    parser.add_argument("--stories", type=int, default=70, help="in each round")
    parser.add_argument("--accounts", type=int, default=3, help="of each kind")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rate", type=float, default=0.12, help="share of requests that go wrong")
    parser.add_argument("--kinds", nargs="+", choices=PLATFORMS, default=PLATFORMS)
    parser.add_argument("--scripts", nargs="+", choices=SCRIPTS, default=SCRIPTS, help="what the operator does")
    parser.add_argument("--without", nargs="*", choices=GUARDS, help="remove each of these guards in turn, or all")
    parser.add_argument("--json", action="store_true", help="print only the breaches")
    given = parser.parse_args()
    logging.disable()  # of the faults that it causes itself
    if given.without is not None:
        sys.exit(not _without_guards(given.without, given.seed))
    results, size = Results(), {key: getattr(given, key) for key in ("stories", "accounts", "rate", "kinds")}
    for seed, script in enumerate(itertools.cycle(given.scripts), given.seed * 1000):
        if results.total["deliveries"] >= given.deliveries:
            break
        play_round(results, seed, script, **size)
        done = f"{results.total['deliveries']:,} deliveries"
        print(f"{done}, after a {script} round; breaches: {results.breaches or 'none'}", file=sys.stderr)
    if given.json:
        print(json.dumps(results.breaches))
    else:
        _print(results)
    sys.exit(bool(results.breaches))


if __name__ == "__main__":
    main()
