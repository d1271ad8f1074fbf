"""A home under test. Drive it stage by stage in this process, which is quick, or as a user does, with `cli`."""

import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import pytest
import yaml

from newsposts_dagster.actions.access import OPERATOR, Actor
from newsposts_dagster.actions.compose import Composition, compose
from newsposts_dagster.actions.decide import Approval, approve, reject
from newsposts_dagster.actions.images import upload_image
from newsposts_dagster.actions.operate import pause, release, resume
from newsposts_dagster.actions.resolve import resolve
from newsposts_dagster.config import load_config
from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Run, Store
from newsposts_dagster.doors.cli.wording import words
from newsposts_dagster.doors.slack.review_pass import collect_decisions
from newsposts_dagster.drafting.stage import draft_items
from newsposts_dagster.ingest.identity.claim import claim_entries
from newsposts_dagster.ingest.poll import poll
from newsposts_dagster.publishing.dispatcher import dispatch, tidy
from newsposts_dagster.review.passes import ask_editors, tell_editors
from newsposts_dagster.review.view import load_reviews
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.triage.duplicates import flag_duplicates
from newsposts_dagster.triage.ranking import update_ranking
from newsposts_dagster.triage.relevance import judge_relevance
from newsposts_dagster.triage.source_weights import update_source_weights

REPOSITORY = Path(__file__).resolve().parent.parent
NEWSPOSTS = [sys.executable, "-m", "newsposts_dagster"]
EDITOR = Actor("command line", "desk")
EDITOR_ID = "U0EDITOR"

preloaded = None  # set only under pytest: a benchmark must pay for each command's start


def shared_data(name):
    """A folder of outside test data, which is kept beside the repository."""
    folder = REPOSITORY.parent / "shared/data" / name
    if not folder.exists():
        pytest.skip(f"needs ../shared/data/{name}, which is not part of this repository", allow_module_level=True)
    return folder


def environment(**extra):
    return {name: value for name, value in os.environ.items() if not name.startswith("NEWSPOSTS_")} | extra


def newsposts(*arguments, status=0, env=None, **options):
    """Any of `subprocess.run`'s options, or any variable that is not newsposts' own, gives it a new interpreter."""
    arguments, env = list(map(str, arguments)), env or environment()
    if preloaded and preloaded.can_run(env) and not options:
        done = preloaded.run(arguments, env)
    else:
        done = subprocess.run([*NEWSPOSTS, *arguments], capture_output=True, text=True, env=env, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return result


def set_paused(db, config, channel, paused, by=None):
    """Returns what the command line would print."""
    return words((pause if paused else resume)(db, config, Actor("command line", by), channel))


class Newsroom:
    def __init__(self, path, url, site):
        self.path, self.site = path, site
        (path / "data").mkdir(parents=True)
        self.store = Store(url, path / "data")
        self.db = self.store.connect()
        self.env = environment(NEWSPOSTS_HOME=str(path), NEWSPOSTS_DATABASE_URL=url)
        self.written, self.others = {}, {}
        self.configure(
            first_poll=100,
            sources=[{"name": "news", "url": site.feed_url()}],
            editors=[{"name": "desk", "slack": EDITOR_ID}, {"name": "night", "slack": "U0NIGHT"}],
            channels={"box": {"kind": "outbox"}},
        )

    def configure(self, **keys):
        """Replace these top-level keys of newsposts.yaml."""
        self.written |= keys
        (self.path / "newsposts.yaml").write_text(yaml.safe_dump(self.written, sort_keys=False))
        self.config = load_config(self.path)

    @property
    def home(self):
        return Home(self.path, self.config, self.store)

    def add_newsroom(self, name, **keys):
        """Another newsroom of this home, which is driven in the same way. By default it follows the same feed."""
        self.others[name] = OtherNewsroom(self, name, keys)
        return self.others[name]

    def close(self):
        for newsroom in (self, *self.others.values()):
            newsroom.db.close()

    def cli(self, *arguments, **options):
        return newsposts(*arguments, env=self.env, **options)

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)

    def sql(self, query, *params):
        cursor = self.db.execute(query, params or None)
        return cursor.fetchall() if cursor.description is not None else []

    def tamper(self, query, *params):
        """Write with the triggers off: to move time on, or to plant what the schema would refuse."""
        with self.db.transaction():
            self.db.execute("SET LOCAL session_replication_role = replica")
            self.sql(query, *params)

    def rows_read(self, table, work):
        """How many rows of the table Postgres reads for `work`, once it knows the table's size."""
        query = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = %s"
        self.sql(f"ANALYZE {table}")
        with self.db.transaction():
            [(before,)] = self.sql(query, table)
            work()
            return self.sql(query, table)[0][0] - before

    @staticmethod
    def live_run():
        return Run(str(uuid.uuid4()), partition_of(now()))

    def ingest(self):
        run = self.live_run()
        polled = poll(self.db, self.config, run, everything=True)
        claim_entries(self.db, self.config, run)
        update_source_weights(self.db, {source.label: source.weight for source in self.config.sources})
        judge_relevance(self.db, self.config, run)
        flag_duplicates(self.db, self.config, run)
        update_ranking(self.db, self.config)
        return polled

    def draft(self, run=None):
        return draft_items(self.db, self.config, run or self.live_run(), self.config.review)

    def poll(self):
        """All that the poll job does."""
        self.ingest()
        result = self.draft()
        ask_editors(self.db, self.config)
        return result

    def publish(self, skip_backoff=True):
        tidy(self.db, self.config)
        return dispatch(self.store, self.config, self.config.channels, skip_backoff=skip_backoff)

    def settle(self):
        """All that follows a poll: collect decisions, publish, and update the cards."""
        collect_decisions(self.db, self.config)
        ask_editors(self.db, self.config)
        self.publish()
        tell_editors(self.db, self.config)

    def story(self, title="Port reopens after storm", summary="Ships are moving again.", **options):
        """Publish a story on the site, poll, and return its item's hash."""
        self.site.publish(title, summary, **options)
        self.poll()
        return self.item(title).item_hash

    def decide(self, item_hash, verdict="approved", actor=EDITOR, revision_id=None, **options):
        """On the current revision, unless another is given."""
        draft = (self.db, self.config, actor, item_hash, revision_id or self.item(item_hash).revision_id)
        return approve(*draft, Approval(**options)) if verdict == "approved" else reject(*draft, **options)

    def resolve(self, item_hash, channel, how, actor=EDITOR):
        return resolve(self.db, self.config, actor, item_hash, channel, how, warned=True)

    def release(self, *, moved):
        release(self.db, self.config, OPERATOR, self.store, moved=moved)

    def approved(self, *arguments, **options):
        item_hash = self.story(*arguments, **options)
        self.decide(item_hash)
        return item_hash

    def compose(self, text="Polls open at seven.", actor=EDITOR, **options):
        """Returns the new item's hash."""
        return compose(self.db, self.config, actor, Composition(text, **options)).item_hash

    def upload(self, content, alt="", name="photo.png"):
        with tempfile.TemporaryFile() as file:
            file.write(content)
            return upload_image(self.db, self.config, EDITOR, file, name, alt)

    def review(self, item_hash):
        return load_reviews(self.db, [self.item(item_hash).revision_id])[0]

    def item(self, title_or_hash):
        [item] = self.sql("SELECT * FROM items WHERE %s IN (title, item_hash)", title_or_hash)
        return item

    @property
    def statuses(self):
        return dict(self.sql("SELECT title, status FROM items"))

    @property
    def posts(self):
        return self.sql("SELECT * FROM posts ORDER BY id")

    @property
    def states(self):
        return [post.state for post in self.posts]

    @property
    def alerts(self):
        return [row.message for row in self.sql("SELECT message FROM alerts WHERE cleared_at IS NULL ORDER BY id")]

    def let_requests_land(self):
        """As if each attempt's deadline had passed."""
        self.tamper("UPDATE post_parts SET attempt_deadline = now() - interval '1 hour' WHERE attempt > 0")


class OtherNewsroom(Newsroom):
    def __init__(self, main, name, keys):
        self.main, self.name, self.path, self.site, self.env = main, name, main.path, main.site, main.env
        self.store = main.store.of(name)
        self.db = self.store.connect()
        self.written = {}
        usual = {"sources": [{"name": "news", "url": self.site.feed_url()}], "channels": {"box": {"kind": "outbox"}}}
        self.configure(**usual | keys)

    def configure(self, **keys):
        """Replace these keys of its section."""
        self.written |= keys
        self.main.configure(newsrooms=self.main.written.get("newsrooms", {}) | {self.name: self.written})

    @property
    def config(self):
        return self.main.config.newsrooms[self.name]

    @property
    def home(self):
        return self.main.home.newsroom(self.name)

    def cli(self, *arguments, **options):
        return super().cli("--newsroom", self.name, *arguments, **options)
