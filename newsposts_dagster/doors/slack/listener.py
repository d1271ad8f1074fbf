"""Under `up`, keeps a Socket Mode connection for as long as the config has an app token, and answers on it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import psycopg

from newsposts_dagster.clients.slack.api import Slack, SlackError, SlackSettings, escape
from newsposts_dagster.core.clock import backoff
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import explain
from newsposts_dagster.doors.slack.clicks import Answer, Interaction, refusal_of
from newsposts_dagster.doors.slack.member import Member
from newsposts_dagster.review.passes import ask_editors, tell_editors
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.alerts import AlertCode, clear_alert, raise_alert

if TYPE_CHECKING:
    from newsposts_dagster.doors.slack.socket import Ack, SlackSocket

log = logging.getLogger(__name__)

TICK = 0.25
FIRST_RETRY = timedelta(seconds=1)
LONGEST_RETRY = timedelta(minutes=1)
FAILURES_BEFORE_ALERT = 3
LOCK_TIMEOUT = "2s"  # Slack gives up on a click after 3 s, and then it must not take effect
GOODBYE_SECONDS = 30  # Slack closes a socket about 10 s after its warning


@contextmanager
def listen_to_slack(current_home: Callable[[], Home]) -> Iterator[None]:
    listener = _Listener(current_home)
    thread = threading.Thread(target=listener.run, name="slack socket", daemon=True)
    thread.start()
    try:
        yield
    finally:
        listener.stopping.set()
        thread.join(5)


class _Listener:
    def __init__(self, current_home: Callable[[], Home]) -> None:
        self.current_home = current_home
        self.stopping = threading.Event()
        self.socket: SlackSocket | None = None

    def run(self) -> None:
        while not self.stopping.is_set():
            settings = self.current_home().config.slack
            try:
                self._serve(settings)
            except Exception as error:  # nothing may end this thread, or `up`
                log.warning("Slack's buttons stopped (%s); trying again", explain(error))
                self.stopping.wait(5)
        if self.socket:
            self.socket.close()

    def _unchanged(self, settings: SlackSettings | None) -> bool:
        """Wait one tick. False once `up` is stopping, or Slack's settings are no longer these."""
        return not self.stopping.wait(TICK) and self.current_home().config.slack == settings

    def _serve(self, settings: SlackSettings | None) -> None:
        """Until these settings change."""
        if settings is None or settings.app_token is None:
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
        with self.current_home().store.connect() as db:
            if problem:
                raise_alert(
                    db,
                    AlertCode.SLACK_SOCKET,
                    f"Slack's buttons are down: {problem}\nReactions and replies still work.",
                )
            else:
                clear_alert(db, AlertCode.SLACK_SOCKET)

    def _receive(self, payload: dict[str, Any], ack: "Ack") -> None:
        """Commit, acknowledge, and only then talk to Slack."""
        home = self.current_home()
        if (settings := home.config.slack) is None:
            return
        slack, acknowledged = Slack(settings), False
        member = payload.get("user_id") or payload["user"]["id"]
        try:
            with home.store.connect() as db:
                db.execute("SELECT set_config('lock_timeout', %s, false)", [LOCK_TIMEOUT])
                sender = Member(db, home.config, member)
                answer = Interaction(sender, home.store, settings.channel, payload).carry_out()
                acknowledged = True
                _respond(slack, member, payload, answer, ack)
                db.execute("RESET lock_timeout")
                if answer.later:
                    _respond(slack, member, payload, answer.later())
                if sender.is_editor and not answer.dialog:
                    with suppress(Outage):  # the sensor tries again, and reports it
                        tell_editors(db, home.config, may_block=False)
                        ask_editors(db, home.config, may_block=False)
        except Exception as error:
            log.warning("A request from Slack failed: %s", explain(error))
            if not acknowledged:
                busy = isinstance(error, psycopg.OperationalError)
                why = "the database is busy or away; try again" if busy else "newsposts met an error; see its log"
                _respond(slack, member, payload, refusal_of(payload, Outage(why)), ack)


def _connect(socket: "SlackSocket") -> str | None:
    """What went wrong, if anything."""
    try:
        socket.open()
    except SlackError as error:
        return str(error)
    return None if socket.is_connected() else "the socket could not be opened"


def _respond(slack: Slack, member: str, payload: dict[str, Any], answer: Answer, ack: "Ack | None" = None) -> None:
    from slack_sdk.errors import SlackClientError

    if ack:
        with suppress(SlackClientError, OSError):  # the socket has dropped; what was committed stands
            ack(answer.ack)
    ephemeral = answer.ephemeral
    if answer.dialog:
        try:
            slack.call("views.open", trigger_id=payload["trigger_id"], view=answer.dialog)
        except SlackError as error:
            ephemeral = f"The dialog did not open ({error}). Try again, or reply in the card's thread."
    if ephemeral:
        channel = (payload.get("channel") or {}).get("id") or slack.settings.channel
        slack.call("chat.postEphemeral", channel=channel, user=member, text=escape(ephemeral), parse="none")
