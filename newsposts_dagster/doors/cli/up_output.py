"""What `up` prints: where to click, then each story, post and alert as it happens."""

import os
import shlex
import shutil
import sys
import threading
import webbrowser
from pathlib import Path

from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.secret_key import signin_link
from newsposts_dagster.doors.cli.output import say
from newsposts_dagster.doors.desk.address import desk_url
from newsposts_dagster.reports.schedule import last_event_id, published_after
from newsposts_dagster.review.view import load_reviews
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.alerts import alerts_after
from newsposts_dagster.store.reviews import select_reviews


def _command(home: Path) -> str:
    """How to call newsposts on this home from another terminal."""
    program = "newsposts" if shutil.which("newsposts") else str(Path(sys.executable).with_name("newsposts"))
    return shlex.join([program, "--home", str(home)])


def _has_screen() -> bool:
    """Without a display, `webbrowser` would start a text browser in this terminal."""
    at_a_mac = sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ
    return sys.stdout.isatty() and bool(at_a_mac or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


class Announcer:
    def __init__(self, db: Db, home: Home, dagster: str, desk: str, *, demo: bool) -> None:
        self._dagster, self._desk, self._command = dagster, desk, _command(home.path)
        self._demo = demo
        self._links = {e.name: signin_link(home.store, db, desk_url(home), e.name) for e in home.config.editors}
        self._revision = self._alert = 0
        self._attempt = last_event_id(db)

    def ready(self) -> None:
        say()
        for editor, link in self._links.items():
            say(f"  Desk     {link}" + ("" if self._demo else f"  (signs in {editor})"))
        say(f"  Dagster  {self._dagster}\n")
        say("Polling now. Ctrl-C stops everything.")
        if self._demo and _has_screen():
            # In a thread, since some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=[*self._links.values()][:1], daemon=True).start()

    def tick(self, db: Db, config: Config) -> None:
        waiting = select_reviews(db, "closed_at IS NULL AND revision_id > %s", [self._revision])
        if ids := [row.revision_id for row in waiting]:
            self._revision = max(ids)
            for review in load_reviews(db, ids):
                say(f"\nTo review: {review.title}" + (" (possible duplicate)" if review.duplicate else ""))
                if review.lapse(config):
                    say(f"  {review.standing(config)}")
                if (approvers := config.with_role(review.need.role)) and not config.slack:
                    name = shlex.quote(approvers[0].name)
                    say(f"  at the desk, or: {self._command} review approve {review.item_hash[:8]} --as {name}")
        for post in published_after(db, self._attempt):
            self._attempt = post.event_id
            url = post.url if (post.url or "").startswith("http") else f"{self._desk}/outbox/{post.channel}/"
            say(f"\nPublished to {post.channel}: {post.title}\n  {url}")
        for alert in alerts_after(db, self._alert):
            self._alert = alert.id
            say(f"\n{alert.message}")
