"""Accuracy and speed of the grounding check: `python -m benchmarks.grounding FOLDER`.

FOLDER holds JSON Lines files of `doc`, `source`, `claim` and `supported`.
"""

import json
import random
import sys
import time
from pathlib import Path
from statistics import mean, quantiles
from unittest.mock import patch

from newsposts_dagster.rules.grounding import check_grounding, splices

POSTS = Path(__file__).parent.parent / "newsposts_dagster_tests/rules/faithful_posts.jsonl"
FALSE_ALARMS, FOLDS, CANDIDATES = 0.08, 5, (2, 3, 4, 5, 6)


def read(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def scores(files, flagged):
    """Balanced accuracy, catch and false alarms, each as the mean over files."""
    catch = mean(mean(flagged(row) for row in rows if not row["supported"]) for rows in files)
    alarms = mean(mean(flagged(row) for row in rows if row["supported"]) for rows in files)
    return (catch + 1 - alarms) / 2, catch, alarms


def show(name, figures):
    print("{:32} balanced accuracy {:.3f}  catch {:.3f}  false alarms {:.3f}".format(name, *figures))


def by_article(rows):
    articles = {}
    for row in rows:
        articles.setdefault(row["doc"], []).append(row)
    return list(articles.values())


def cross_validate(files):
    """Chooses the splice threshold on four fifths of the articles, and scores it on the rest."""
    for seams in CANDIDATES:
        with patch.object(splices, "SEAMS", seams):
            for row in (row for rows in files for row in rows):
                row[seams] = bool(check_grounding(row["claim"], row["source"]))
    for rows in files:
        for number, article in enumerate(by_article(rows)):
            for row in article:
                row["fold"] = number % FOLDS
    chosen = []
    for fold in range(FOLDS):
        training = [[row for row in rows if row["fold"] != fold] for rows in files]
        tried = {seams: scores(training, lambda row, seams=seams: row[seams]) for seams in CANDIDATES}
        chosen.append(max(tried, key=lambda seams: (tried[seams][2] <= FALSE_ALARMS, tried[seams][0])))
    show(f"cross-validated {chosen}", scores(files, lambda row: row[chosen[row["fold"]]]))


def resample(files, chance):
    articles = [by_article(rows) for rows in files]
    samples = [
        scores([[row for one in chance.choices(x, k=len(x)) for row in one] for x in articles], lambda r: r["flagged"])
        for _ in range(400)
    ]
    cuts = [quantiles(column, n=20) for column in zip(*samples, strict=True)]
    show("resampled by article, 5%", [cut[0] for cut in cuts])
    show("resampled by article, 95%", [cut[-1] for cut in cuts])


def main(folder):
    chance = random.Random(0)
    named = {path.stem: read(path) for path in sorted(folder.glob("*.jsonl"))}
    files = list(named.values())
    rows = [row for rows in files for row in rows]
    chance.shuffle(rows)  # so that the source is seldom one that was just read
    wall, cpu = time.perf_counter(), time.process_time()
    for row in rows:
        row["flagged"] = bool(check_grounding(row["claim"], row["source"]))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{len(rows) / cpu:.0f} claims a CPU second, {len(rows) / wall:.0f} a second")
    for name, rows in named.items():
        show(name, scores([rows], lambda row: row["flagged"]))
    show("mean", scores(files, lambda row: row["flagged"]))
    resample(files, chance)
    cross_validate(files)
    for number in range(1, 6):
        flags = [bool(check_grounding(p, x["source"])) for x in read(POSTS) if x["set"] == number for p in x["posts"]]
        print(f"faithful posts, set {number}: {sum(flags)} of {len(flags)} flagged")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
