"""5,000 fresh stories at once, under `up`, with a fake Slack and no language model: python -m benchmarks.burst"""

import argparse
import itertools
import json
import random
import time
from datetime import timedelta
from pathlib import Path

import psutil
from huggingface_hub import hf_hub_download

from benchmarks.measuring import measured, postgres_of, print_heading, print_row, scratch_home
from newsposts_dagster.triage.settings import DuplicateSettings
from newsposts_dagster_tests.fakes.site import FakeSite
from newsposts_dagster_tests.fakes.slack import FakeSlack
from newsposts_dagster_tests.newsroom import EDITOR_ID, environment, eventually
from newsposts_dagster_tests.running import Up

FEEDS = 250
REPEATS = 0.2  # the share of stories that reword an earlier one
PATIENCE = 600

_POLLS = "SELECT count(*) FROM dagster.runs WHERE pipeline_name = 'poll' AND status = 'SUCCESS'"


def stories(number: int) -> list[tuple[str, str]]:
    """Titles and summaries in English words, as common as in real text, so that the sentence model reads them all."""
    tokenizer = json.loads(Path(hf_hub_download(DuplicateSettings().sentence_model, "tokenizer.json")).read_bytes())
    vocabulary = [word for word in tokenizer["model"]["vocab"] if word.isascii() and word.isalpha() and len(word) > 1]
    weights = list(itertools.accumulate(1 / rank for rank in range(3, len(vocabulary) + 3)))
    draw, texts = random.Random(0), list[list[str]]()
    for _ in range(number):
        words = draw.choices(vocabulary, cum_weights=weights, k=55)
        if texts and draw.random() < REPEATS:
            words = [draw.choice(pair) for pair in zip(words, draw.choice(texts), strict=True)]
        texts.append(words)
    return [(" ".join(words[:11]).capitalize(), " ".join(words[11:]).capitalize() + ".") for words in texts]


def publish(site: FakeSite, number: int) -> None:
    for index, (title, summary) in enumerate(stories(number)):
        site.publish(title, summary, feed=f"feed{index % FEEDS}", age=timedelta(seconds=number - index))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stories", type=int, default=5000)
    number = parser.parse_args().stories
    with (
        FakeSite() as site,
        FakeSlack() as slack,
        scratch_home(
            sources=[site.feed_url(f"feed{feed}") for feed in range(FEEDS)],
            poll_every="1h",
            editors=[{"name": "desk", "slack": EDITOR_ID}],
            slack=slack.settings | {"app_token": slack.app_token},
        ) as home,
        home.store.connect() as db,
        Up(environment(NEWSPOSTS_HOME=str(home.path)), home.path / "up.log") as up,
    ):
        eventually(lambda: db.one(int, _POLLS), PATIENCE)
        publish(site, number)
        time.sleep(10)
        with measured(psutil.Process(up.process.pid), postgres_of(home), own=False) as cost:
            began, polls = time.perf_counter(), db.one(int, _POLLS)
            db.execute("UPDATE install SET poll_wanted = true")
            eventually(lambda: slack.cards, PATIENCE)
            first = time.perf_counter() - began
            eventually(lambda: db.one(int, _POLLS) > polls, PATIENCE)
        assert db.one(int, "SELECT count(compared_at) FROM items") == number
        assert db.one(int, "SELECT count(vector) FROM recent_stories") > number * 0.9, "the sentence model was not used"
        print_heading("Fresh stories", "First card s", "All handled s", "CPU s", "Cards")
        print_row(number, first, cost.wall, cost.cpu, len(slack.cards))


if __name__ == "__main__":
    main()
