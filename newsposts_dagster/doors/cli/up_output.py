"""What `up` and `serve` print: where to click, then each story, post and alert as it happens."""

import os
import shlex
import shutil
import sys
import threading
import webbrowser
from dataclasses import dataclass
from pathlib import Path

from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db, in_newsroom
from newsposts_dagster.core.desk_paths import desk_path
from newsposts_dagster.core.secret_key import signin_link
from newsposts_dagster.doors.cli.output import say
from newsposts_dagster.doors.desk.address import desk_url
from newsposts_dagster.reports.schedule import last_event_id, published_after
from newsposts_dagster.review.view import load_reviews
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.runtime.rota import Rota, served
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


@dataclass
class _Printed:
    """The last of each that a newsroom has had printed."""

    attempt: int
    revision: int = 0
    alert: int = 0


class Announcer:
    def __init__(self, home: Home, dagster: str | None, desk: str, *, demo: bool = False) -> None:
        self._dagster, self._desk, self._command = dagster, desk, _command(home.path)
        self._demo, self._rota = demo, Rota()
        self._links: dict[str, str] = {}
        self._printed: dict[str, _Printed] = {}
        for name, each in served(home).items():
            with each.store.connect() as own:
                self._printed[name] = _Printed(last_event_id(own))
                for editor in each.config.editors:
                    if editor.name not in self._links:
                        self._links[editor.name] = signin_link(each.store, own, desk_url(home), editor.name)

    def ready(self) -> None:
        say()
        for editor, link in self._links.items():
            say(f"  Desk     {link}" + ("" if self._demo else f"  (signs in {editor})"))
        if self._dagster:
            say(f"  Dagster  {self._dagster}\n\nPolling now. Ctrl-C stops everything.")
        else:
            say(f"  API      {self._desk}/api/v1/openapi.json\n")
            say("Serving until Ctrl-C. Polling and posting are left to your Dagster, or to newsposts run.")
        if self._demo and _has_screen():
            # In a thread, since some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=[*self._links.values()][:1], daemon=True).start()

    def tick(self, db: Db, home: Home) -> None:
        """One newsroom at a time."""
        newsrooms = served(home)
        for name in self._rota.take(newsrooms, 1):
            if name not in self._printed:
                with newsrooms[name].store.connect() as own:
                    self._printed[name] = _Printed(last_event_id(own))
            with in_newsroom(db, name):
                self._print_news(db, newsrooms[name].config, self._printed[name])

    def _print_news(self, db: Db, config: Config, printed: _Printed) -> None:
        name, command, desk = config.newsroom, self._command, self._desk + desk_path(config.newsroom)
        start = f"\n{name}: " if config.has_newsrooms else "\n"
        command += f" --newsroom {name}" if config.has_newsrooms else ""
        waiting = select_reviews(db, "closed_at IS NULL AND revision_id > %s", [printed.revision])
        if ids := [row.revision_id for row in waiting]:
            printed.revision = max(ids)
            for review in load_reviews(db, ids):
                say(f"{start}To review: {review.title}" + (" (possible duplicate)" if review.duplicate else ""))
                if review.lapse(config):
                    say(f"  {review.standing(config)}")
                if (approvers := config.with_role(review.need.role)) and not config.slack:
                    editor = shlex.quote(approvers[0].name)
                    say(f"  at the desk, or: {command} review approve {review.item_hash[:8]} --as {editor}")
        for post in published_after(db, printed.attempt):
            printed.attempt = post.event_id
            url = post.url if (post.url or "").startswith("http") else f"{desk}/outbox/{post.channel}/"
            say(f"{start}Published to {post.channel}: {post.title}\n  {url}")
        for alert in alerts_after(db, printed.alert):
            printed.alert = alert.id
            say(start + alert.message)
