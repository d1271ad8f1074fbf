"""The figures in docs/duplicates.md.

    python -m benchmarks.same_event FOLDER

FOLDER holds allsides-dev.jsonl and sts-headlines-dev.jsonl; docs/duplicates.md says where they come from.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Run, Store, migrate
from newsposts_dagster.rules.story_words import StoryWords
from newsposts_dagster.runtime.postgres.server import embedded_postgres
from newsposts_dagster.triage.duplicates import flag_duplicates
from newsposts_dagster.triage.encoder import load_encoder, read_story
from newsposts_dagster.triage.scorer import compare
from newsposts_dagster.triage.settings import DuplicateSettings, TriageSettings
from newsposts_dagster.triage.window import ComparedStory

DEFAULTS = DuplicateSettings()
THRESHOLDS = (0.21, 0.23, 0.25, 0.27, 0.29)
BLOCKS = 5
LARGE = 100_000
HELD_OUT_FROM = 365  # the rows from here on were kept back while ways to measure rarity were compared

ONE_POLL = """if True:
    import sys, time, psutil
    from newsposts_dagster.core.database import Run, Store
    from newsposts_dagster.triage.duplicates import TriageSettings, flag_duplicates
    db, settings = Store(sys.argv[1], None).connect(), TriageSettings()
    wall, cpu = time.perf_counter(), time.process_time()
    compared = flag_duplicates(db, settings, Run("run", "hour")).compared
    print(f"{compared} new items in a fresh process: {time.perf_counter() - wall:.2f} s, "
          f"{time.process_time() - cpu:.2f} CPU s, "
          f"and {sum(psutil.Process(db.info.backend_pid).cpu_times()[:2]):.2f} in Postgres")"""


def read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def outcomes(rows, flags):
    """For each row: whether it is a repeat, whether it was flagged, and whether with an item of its own story."""
    story, seen, table = {row["id"]: row["story"] for row in rows}, set(), []
    for row, flag in zip(rows, flags, strict=True):
        table.append((row["story"] in seen, flag is not None, story.get(flag) == row["story"]))
        seen.add(row["story"])
    return np.array(table)


def f1(table):
    repeats, flags, right = table.sum(axis=0)
    return 2 * right / (repeats + flags)


def show(name, table):
    repeats, flags, right = table.sum(axis=0)
    false = table[~table[:, 0], 1].mean()
    print(
        f"{name:52} P {right / flags:.3f}  R {right / repeats:.3f}  F1 {f1(table):.3f}  false flags {false:.1%}", end=""
    )
    late = table[HELD_OUT_FROM:]
    print(f"  held out: F1 {f1(late):.3f}  false flags {late[~late[:, 0], 1].mean():.1%}")


def stream(rows, stories, **settings):
    matches = compare(stories, DuplicateSettings(**settings))
    return outcomes(rows, [match.earlier.id if match and match.flagged else None for match in matches])


def accuracy(rows, stories, encoder):
    blocks = np.array_split(np.arange(len(rows)), BLOCKS)
    for name, settings in (("with age", {}), ("text alone", {"age_penalty": 0})):
        tables = {threshold: stream(rows, stories, threshold=threshold, **settings) for threshold in THRESHOLDS}
        show(name, tables[DEFAULTS.threshold])
        held_out = [max(tables.values(), key=lambda t: f1(np.delete(t, block, axis=0)))[block] for block in blocks]
        show("  threshold chosen on the other time blocks", np.concatenate(held_out))
        print("  F1 by block:", *(f"{f1(table):.3f}" for table in held_out))
    words = [replace(story, vector=None) for story in stories]
    show("no sentence model, with age", stream(rows, words))
    show("no sentence model, text alone", stream(rows, words, age_penalty=0))
    titles = [read_story(encoder, story.id, story.time, story.text.title, "") for story in stories]
    show("headlines only, with age", stream(rows, titles))
    show("all at one time", stream(rows, [replace(story, time=stories[0].time) for story in stories]))


def filler(headlines):
    """Other news: five real headlines to a story, with their vectors' weighted mean to save embedding them all."""
    pick = random.Random(1).sample
    for number in range(LARGE):
        parts = pick(headlines, 5)
        vector = np.array([3, 1, 1, 1, 1]) @ np.array([np.frombuffer(part.vector, np.int8) for part in parts]) / 7
        text = StoryWords(parts[0].text.title, ". ".join(part.text.title for part in parts[1:]))
        yield ComparedStory(f"filler {number}", parts[0].time, text, vector.round().astype(np.int8).tobytes())


def add_items(db, stories, compared_at=None):
    with db.cursor().copy(
        """COPY items (item_hash, event, canonical_url, link, title, summary, source, partition_key, run_id,
                       first_seen_at, fresh_from, compared_at, status) FROM STDIN"""
    ) as copy:
        for s in stories:
            state = (s.time, s.time, compared_at, "rejected" if compared_at else "new")
            copy.write_row((*[s.id] * 4, s.text.title, s.text.summary, "source", "hour", "run", *state))


def large_window(rows, stories, headlines):
    start = headlines[0].time
    stories = [replace(story, time=start + n * datetime.resolution) for n, story in enumerate(stories)]
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_postgres(Path(folder)) as url,
        Store(url, Path(folder)).connect() as db,
    ):
        migrate(db)
        stored = list(filler(headlines))
        add_items(db, stored, start)
        with db.cursor().copy(
            "COPY recent_stories (item_hash, story_time, terms, sketch, vector, model) FROM STDIN"
        ) as copy:
            while stored:
                s = stored.pop()
                copy.write_row((s.id, s.time, s.terms, s.sketch, s.vector, DEFAULTS.sentence_model))
        db.execute("VACUUM ANALYZE")
        for first in (0, 50, 100):
            add_items(db, stories[first : first + 50])
            subprocess.run([sys.executable, "-c", ONE_POLL, url], check=True)
        add_items(db, stories[150:])
        flag_duplicates(db, TriageSettings(), Run("run", "hour"))
        flags = dict(db.execute("SELECT item_hash, duplicate_of FROM items WHERE duplicate_of IS NOT NULL").fetchall())
    show(f"all at one time, after {LARGE:,} others", outcomes(rows, [flags.get(row["id"]) for row in rows]))
    print(f"  flags that point at one of those others: {sum(flag.startswith('filler') for flag in flags.values())}")


def main(folder):
    rows = read(folder / "allsides-dev.jsonl")
    wall, cpu = time.perf_counter(), time.process_time()
    encoder, problem = load_encoder(DEFAULTS)
    if problem:
        sys.exit(problem)
    stories = [read_story(encoder, r["id"], datetime.fromisoformat(r["time"]), r["title"], r["summary"]) for r in rows]
    stream(rows, stories)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{len(rows) / wall:.0f} items a second, {len(rows) / cpu:.0f} a CPU second, loading the model included")
    accuracy(rows, stories, encoder)
    start, titles = now(), sorted({pair[side] for pair in read(folder / "sts-headlines-dev.jsonl") for side in "ab"})
    headlines = [read_story(encoder, title, start, title, "") for title in titles]
    large_window(rows, stories, [headline for headline in headlines if headline.vector])


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
