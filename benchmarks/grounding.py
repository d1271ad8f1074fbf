"""Accuracy of the grounding checks, through `newsposts try grounding`: `python -m benchmarks.grounding DATA PART`.

DATA holds JSON Lines files of `id`, `doc`, `source`, `claim` and `supported`. PART is `study` or `held-out`, which
share no article, or `all`. With `--verify FOLDER`, a sample goes to the verifier too:
see `benchmarks.replay`.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import mean

from benchmarks.measuring import print_heading, print_row, scratch_home
from benchmarks.replay import Replay, digest, read_lines

SAMPLE = 22  # rows of each label from each file


def part_of(row):
    return "held-out" if int(digest(str(row["doc"])), 16) % 2 else "study"


def sample(rows):
    shuffled = sorted(rows, key=lambda row: digest(str(row["id"])))
    return [row for label in (False, True) for row in [r for r in shuffled if r["supported"] == label][:SAMPLE]]


def try_grounding(rows, *options, **config):
    """Adds the command's result to each row. The command is not given the labels."""
    with scratch_home(**config) as home:
        claims = home.path / "claims.jsonl"
        lines = (json.dumps({"id": n, "source": row["source"], "claim": row["claim"]}) for n, row in enumerate(rows))
        claims.write_text("\n".join(lines))
        command = [Path(sys.executable).with_name("newsposts"), "try", "grounding", claims, "--json", *options]
        done = subprocess.run(command, env=os.environ | {"NEWSPOSTS_HOME": str(home.path)}, stdout=subprocess.PIPE)
    for row, result in zip(rows, json.loads(done.stdout), strict=True):
        row.update(result | {"id": row["id"]})


def report(files):
    print_heading("Data", "Rows", "Caught", "False alarms", "Balanced accuracy", "Not checked")
    table = []
    for name, rows in files.items():
        shares = (mean(bool(r["findings"]) for r in rows if r["supported"] == label) for label in (False, True))
        table.append((name, len(rows), *shares, sum(bool(row.get("not_checked")) for row in rows)))
    _, sizes, catches, alarms, gaps = zip(*table, strict=True)
    for name, size, caught, false, gap in (*table, ("Mean", sum(sizes), mean(catches), mean(alarms), sum(gaps))):
        print_row(name, size, f"{caught:.1%}", f"{false:.1%}", f"{(caught + 1 - false) / 2:.3f}", gap)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["study", "held-out", "all"])
    parser.add_argument("--verify", type=Path, metavar="FOLDER")
    given = parser.parse_args()
    paths = sorted(given.data.glob("*.jsonl"))
    files = {path.stem: [row for row in read_lines(path) if given.part in (part_of(row), "all")] for path in paths}
    if given.verify:
        files = {name: sample(rows) for name, rows in files.items()}
        with Replay(given.verify) as server:
            try_grounding([row for rows in files.values() for row in rows], "--verify", model=server.settings)
        if not server.answers:
            return server.write_requests()
    else:
        try_grounding([row for rows in files.values() for row in rows])
    return report(files)


if __name__ == "__main__":
    main()
