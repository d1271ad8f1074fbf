"""What surrounds `up`: a feed that keeps publishing, editors in Slack, a model, Mastodon, and a monitor."""

import io
import random
import re
import threading
import time
from collections import Counter
from contextlib import redirect_stderr, suppress
from datetime import timedelta

import httpx
import yaml

from newsposts_dagster_tests.fakes.mastodon import FakeMastodon
from newsposts_dagster_tests.fakes.model import FakeModel
from newsposts_dagster_tests.fakes.site import FakeSite
from newsposts_dagster_tests.fakes.slack import FakeSlack
from newsposts_dagster_tests.leaks import planted
from newsposts_dagster_tests.newsroom import EDITOR_ID
from newsposts_dagster_tests.running import Up

STORY_EVERY = 6
FATES = {"approved": 5, "rejected": 2, "approved by a stranger": 1, "ignored": 1, "old": 1}
REACTIONS = {"approved": [EDITOR_ID], "rejected": [EDITOR_ID, "x"], "approved by a stranger": ["U0STRANGER"]}
HEARTBEAT = f"/ping/{planted('heartbeat')}"


def number_in(text):
    return re.search(r"Story number (\d+)", text)[1]


class QuietUp(Up):
    """Leaves its output in its log."""

    def __exit__(self, *exception):
        with redirect_stderr(io.StringIO()):
            super().__exit__(*exception)


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.site, self.model, self.slack, self.mastodon = FakeSite(), FakeModel(), FakeSlack(), FakeMastodon()
        self.model.key, self.slack.token, self.mastodon.token = map(planted, ("model", "xoxb", "mastodon"))
        self.model.keys = {self.model.key}
        self.slack.page = 200  # the tests' short pages would use up the rate limit once many cards are open
        self.mastodon.honours_keys = False  # so that a second send shows
        self.site.pages[HEARTBEAT] = "ok"
        self.fates, self.approved = {}, {}  # by story number; `approved` holds the text on the card
        self.health, self.answers = None, Counter()
        self.quiet, self.over = threading.Event(), threading.Event()
        self._seen = set()

    def configure(self, home, **changes):
        config = {
            "sources": [f"{self.site.feed_url()}?token={planted('feed')}"],
            "poll_every": "20s",
            "first_poll": 100,
            "heartbeat_url": self.site.url + HEARTBEAT,
            "editors": [{"name": "desk", "slack": EDITOR_ID}],
            "review": {"max_open": 1000},
            "duplicates": {"sentence_model": "off"},
            "model": self.model.settings,
            "slack": self.slack.settings,
            "channels": {"toots": self.mastodon.settings},
        }
        (home / "newsposts.yaml").write_text(yaml.safe_dump(config | changes))

    def start(self, desk_url):
        threading.Thread(target=self._stream, daemon=True).start()
        threading.Thread(target=self._watch, args=[desk_url], daemon=True).start()

    def publish(self, fate, summary="Ships are moving again."):
        with self.site.lock:
            number = str(len(self.fates))
            self.fates[number] = fate
            age = timedelta(days=3) if fate == "old" else timedelta(minutes=5)
            self.site.publish(f"Story number {number}", summary, age=age)
        return number

    @property
    def posted(self):
        return set(map(number_in, self.mastodon.texts))

    def _stream(self):
        while not self.quiet.wait(STORY_EVERY):
            self.publish(*self.random.choices(list(FATES), FATES.values()))

    def _watch(self, desk_url):
        """The editors and the monitor."""
        with httpx.Client(timeout=15) as monitor:
            while not self.over.is_set():
                with self.slack.lock:
                    for card in self.slack.cards:
                        if card["ts"] not in self._seen:
                            self._seen.add(card["ts"])
                            self._review(card)
                answer = "no answer"
                with suppress(httpx.HTTPError):
                    answer = monitor.get(f"{desk_url}/healthz").text.strip()
                self.answers[answer] += answer != self.health
                self.health = answer
                time.sleep(1)

    def _review(self, card):
        shown = self.slack.shown(card)
        number = number_in(shown)
        if self.fates[number] == "approved":
            self.approved[number] = re.search(r"Just in: Story number \d+ \S+/story/\w{10}", shown)[0]
        if reaction := REACTIONS.get(self.fates[number]):
            self.slack.react(card, *reaction)
