"""What an operator does to an installation while it is delivering."""

import contextlib
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.campaign.crew import Crew
from benchmarks.campaign.editor import Editor
from benchmarks.campaign.installation import Installation
from newsposts_dagster.actions.access import OPERATOR
from newsposts_dagster.actions.operate import release, resume
from newsposts_dagster.core.errors import Outage, Refused
from newsposts_dagster.publishing.renaming import rename_channel
from newsposts_dagster.runtime.backup import backup, restore

RIVAL = "rival"  # a channel on another newsroom's account, which must never post
UNNOTICED = 2.0  # seconds for which workers run before the operator answers a hold

_OUTSIDE_THE_CONFIG = "SELECT FROM post_parts WHERE channel <> ALL(%s::text[])"
_PUBLISHED = "SELECT FROM publish_log WHERE state = 'published' AND item_hash = ANY(%s::text[])"

_HAND_EDIT = """
INSERT INTO publish_log (item_hash, channel, decision_id, revision_id, digest, final_text,
                         fresh_from, wanted_at, due_at)
SELECT d.item_hash, draft.key, d.id, d.revision_id, d.digest, draft.value ->> 'text', now(), now(), now()
FROM decisions d JOIN revisions r ON r.id = d.revision_id, jsonb_each(r.content) draft WHERE d.verdict = 'rejected'"""


class Operator:
    def __init__(self, main: Installation, channels: dict[str, dict[str, Any]], editors: dict[str, Editor]) -> None:
        """`channels` and `editors` are by newsroom."""
        self.main, self.channels, self.editors = main, channels, editors
        self._folder: Path = main.path.parent
        self._other: Installation | None = None

    def crews(self) -> list[Crew]:
        return [crew for each in (self.main, self._other) if (crew := each and each.crew)]

    def close(self) -> None:
        for each in filter(None, (self.main, self._other)):
            each.close()

    def approve_the_rest(self) -> None:
        self.main.ask_each(lambda db, config: self.editors[db.newsroom].approve_the_rest(db, config))

    def _resume(self) -> None:
        """Once the workers have followed any rename that the database had not heard of."""
        for newsroom, channels in self.channels.items():
            self.main.wait_for(newsroom, f"NOT EXISTS ({_OUTSIDE_THE_CONFIG})", list(channels))
        self.main.ask_each(lambda db, config: resume(db, config, OPERATOR, None))
        self.approve_the_rest()

    def _await_a_late_post(self) -> None:
        """So that the earlier state lacks an approval which has been acted on."""
        for newsroom, editor in self.editors.items():
            self.main.wait_for(newsroom, f"EXISTS ({_PUBLISHED})", editor.approved_late)

    def release(self, *, moved: bool = False) -> None:
        with contextlib.suppress(Refused):  # it was not held, and the audit will show what came of that
            self.main.ask(lambda db: release(db, self.main.config, OPERATOR, self.main.store, moved=moved))
        self._resume()

    def hand_edit(self) -> None:
        """A script tries to schedule the rejected stories in SQL."""
        for newsroom in self.channels:
            with contextlib.suppress(psycopg.IntegrityError):
                self.main.ask(lambda db: db.execute(_HAND_EDIT), newsroom)

    def rename(self) -> None:
        """Every channel gets a new name in the config. The command is run for every other one."""
        old = {newsroom: [name for name in own if name != RIVAL] for newsroom, own in self.channels.items()}
        self.channels = {
            newsroom: {name if name == RIVAL else f"{name}_2": keys for name, keys in own.items()}
            for newsroom, own in self.channels.items()
        }
        self.main.set_channels(self.channels)
        for newsroom, home in self.main.home.newsrooms.items():
            for name in old[newsroom][::2]:
                with contextlib.suppress(Outage):  # it is being sent to, so the workers will carry it over
                    rename_channel(home.store, home.config, name, f"{name}_2")

    def channels_away(self) -> None:
        """Half of them leave the config, and return once their posts have been set aside."""
        self.main.set_channels(staying := {name: dict(list(own.items())[::2]) for name, own in self.channels.items()})
        for newsroom, own in staying.items():
            self.main.wait_for(newsroom, f"NOT EXISTS ({_OUTSIDE_THE_CONFIG} AND state = 'scheduled')", list(own))
        self.main.set_channels(self.channels)

    def backup(self) -> None:
        backup(self.main.home, self._folder / "backup")
        self.approve_the_rest()

    def restore(self) -> None:
        self._await_a_late_post()
        self.main.rest()
        self.main.ask(lambda db: restore(self.main.home, db, self._folder / "backup"))
        self.main.close()  # as after the command, no connection that knew the old tables is left
        self.main.open().work()
        self._resume()

    def snapshot(self) -> None:
        self.main.copy_to(self._folder / "snapshot")
        self.main.open().work()
        self.approve_the_rest()

    def snapshot_put_back(self) -> None:
        self._await_a_late_post()
        self.main.close()
        shutil.rmtree(self.main.path)
        Installation(self._folder / "snapshot").copy_to(self.main.path)
        self.main.open().work()
        time.sleep(UNNOTICED)
        self.release()

    def copy_started(self) -> None:
        """Both run."""
        self._other = self.main.copy_to(self._folder / "copy").open().work(2)
        self.main.open().work()

    def copy_takes_over(self) -> None:
        """The original is lost, and the copy is behind it."""
        assert self._other
        self._await_a_late_post()
        self.main.close()
        self.main, self._other = self._other, None
        self.main.rest()
        self.main.work()
        self.release()

    def move(self) -> None:
        self.main = self.main.copy_to(self._folder / "moved").open().work()
        time.sleep(UNNOTICED)
        self.release(moved=True)


# Rounds take these in turn. The steps come at even shares of the round's posts.
SCRIPTS: dict[str, tuple[Callable[[Operator], None], ...]] = {
    "restore": (Operator.copy_started, Operator.backup, Operator.rename, Operator.restore),
    "move": (Operator.hand_edit, Operator.channels_away, Operator.move, Operator.rename),
    "snapshot": (Operator.rename, Operator.snapshot, Operator.channels_away, Operator.snapshot_put_back),
    "takeover": (Operator.copy_started, Operator.approve_the_rest, Operator.hand_edit, Operator.copy_takes_over),
    "plain": (),
}
