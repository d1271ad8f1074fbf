"""Under `up`, keeps a Socket Mode connection for as long as the config has an app token, and answers on it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from newsposts_dagster.clients.slack.api import Slack, SlackError, SlackSettings
from newsposts_dagster.core.clock import backoff
from newsposts_dagster.core.text import explain
from newsposts_dagster.doors.slack.socket_requests import answer_request
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.alerts import AlertCode, clear_alert, raise_alert

if TYPE_CHECKING:
    from newsposts_dagster.doors.slack.socket import Ack, SlackSocket

log = logging.getLogger(__name__)

TICK = 0.25
FIRST_RETRY = timedelta(seconds=1)
LONGEST_RETRY = timedelta(minutes=1)
FAILURES_BEFORE_ALERT = 3
GOODBYE_SECONDS = 30  # Slack closes a socket about 10 s after its warning


def _by_app(home: Home) -> list[dict[str, Home]]:
    """The newsrooms that have an app token. As a rule they inherit the same one, and so share a socket."""
    apps: dict[object, dict[str, Home]] = {}
    for name, each in home.newsrooms.items():
        if (slack := each.config.slack) and slack.app_token:
            apps.setdefault((slack.api_url, slack.app_token), {})[name] = each
    return list(apps.values())


@contextmanager
def listen_to_slack(current_home: Callable[[], Home]) -> Iterator[None]:
    stopping, threads = threading.Event(), list[threading.Thread]()

    def start(app: int) -> None:
        """The last listener waits for an app token, and once it has one starts another that does."""
        listener = _Listener(current_home, app, stopping, on_first_token=lambda: start(app + 1))
        (thread := threading.Thread(target=listener.run, name="slack socket", daemon=True)).start()
        threads.append(thread)

    start(0)
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join(5)


@dataclass
class _Listener:
    current_home: Callable[[], Home]
    app: int  # its place in `_by_app`
    stopping: threading.Event
    on_first_token: Callable[[], None] | None
    socket: "SlackSocket | None" = None

    def _newsrooms(self) -> dict[str, Home]:
        return next(iter(_by_app(self.current_home())[self.app :]), {})

    def _settings(self) -> SlackSettings | None:
        return next((home.config.slack for home in self._newsrooms().values()), None)

    def run(self) -> None:
        while not self.stopping.is_set():
            if (settings := self._settings()) and self.on_first_token:
                self.on_first_token()
                self.on_first_token = None
            try:
                self._serve(settings)
            except Exception as error:  # nothing may end this thread, or `up`
                log.warning("Slack's buttons stopped (%s); trying again", explain(error))
                self.stopping.wait(5)
        if self.socket:
            self.socket.close()

    def _unchanged(self, settings: SlackSettings | None) -> bool:
        """Wait one tick. False once `up` is stopping, or Slack's settings are no longer these."""
        return not self.stopping.wait(TICK) and self._settings() == settings

    def _serve(self, settings: SlackSettings | None) -> None:
        """Until these settings change."""
        if settings is None:
            self._replace_socket(None)
            self._report(None)
            while self._unchanged(settings):
                pass
            return
        from newsposts_dagster.doors.slack.socket import SlackSocket

        slack, failures, next_try = Slack(settings), 0, 0.0
        spare: SlackSocket | None = None
        try:
            while self._unchanged(settings):
                if self.socket and not self.socket.is_connected():
                    self._replace_socket(None)  # or its reader spins for as long as Slack is away
                serving = self.socket and self.socket.slack is slack and not self.socket.ending
                if serving or time.monotonic() < next_try:
                    continue
                spare = spare or SlackSocket(slack, self._receive)
                if (problem := _connect(spare)) is None:
                    self._replace_socket(spare)
                    spare = None
                elif self.socket and self.socket.slack is not slack:  # the config no longer has its token
                    self._replace_socket(None)
                failures = failures + 1 if problem else 0
                next_try = time.monotonic() + backoff(failures, FIRST_RETRY, LONGEST_RETRY).total_seconds()
                if not problem or failures >= FAILURES_BEFORE_ALERT:
                    self._report(problem)
        finally:
            if spare:
                spare.close()

    def _replace_socket(self, new: "SlackSocket | None") -> None:
        """Slack never sends a click twice, and may give one to the old socket until it closes that itself."""
        old, self.socket = self.socket, new

        def retire(socket: "SlackSocket") -> None:
            deadline = time.monotonic() + (GOODBYE_SECONDS if socket.ending else 0)
            while socket.is_connected() and time.monotonic() < deadline and not self.stopping.wait(TICK):
                pass
            socket.close()

        if old:
            threading.Thread(target=retire, args=[old], name="old slack socket", daemon=True).start()

    def _report(self, problem: str | None) -> None:
        """A newsroom that has lost its app token has no buttons to be down."""
        home = self.current_home()
        with_token = {name for homes in _by_app(home) for name in homes}
        for name, each in home.newsrooms.items():
            if (ours := name in self._newsrooms()) or name not in with_token:
                with each.store.connect() as db:
                    if problem and ours:
                        said = f"Slack's buttons are down: {problem}\nReactions and replies still work."
                        raise_alert(db, AlertCode.SLACK_SOCKET, said)
                    else:
                        clear_alert(db, AlertCode.SLACK_SOCKET)

    def _receive(self, payload: dict[str, Any], ack: "Ack") -> None:
        if newsrooms := self._newsrooms():
            answer_request(newsrooms, payload, ack)


def _connect(socket: "SlackSocket") -> str | None:
    """What went wrong, if anything."""
    try:
        socket.open()
    except SlackError as error:
        return str(error)
    return None if socket.is_connected() else "the socket could not be opened"
