"""`make campaign`. Exits with 1 if any promise was broken."""

import argparse
import sys

from benchmarks.campaign.audit import COLUMNS
from benchmarks.campaign.rounds import Results, play_round
from benchmarks.campaign.worker import SABOTAGE
from newsposts_dagster_tests.fakes.platforms import PLATFORMS

STORIES = 70
ACCOUNTS = 4  # of each kind


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deliveries", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rate", type=float, default=0.12, help="share of requests that go wrong")
    parser.add_argument("--sabotage", choices=SABOTAGE, help="break the protocol, to see the campaign notice")
    parser.add_argument("--kinds", nargs="+", choices=PLATFORMS, default=PLATFORMS)
    given = parser.parse_args()
    results, seed = Results(), given.seed * 1000
    while results.total["deliveries"] < given.deliveries:
        play_round(
            results,
            seed := seed + 1,
            stories=STORIES,
            accounts=ACCOUNTS,
            rate=given.rate,
            sabotage=given.sabotage,
            kinds=given.kinds,
        )
        print(f"{results.total['deliveries']:,} deliveries; breaches: {results.breaches or 'none'}", file=sys.stderr)
    print(f"| kind | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for kind, counts in (*results.kinds.items(), ("all", results.total)):
        print(f"| {kind} | {' | '.join(f'{counts[column]:,}' for column in COLUMNS)} |")
    print("\nFaults: " + ", ".join(f"{name} {number:,}" for name, number in results.faults.most_common()))
    sys.exit(bool(results.breaches))


if __name__ == "__main__":
    main()
