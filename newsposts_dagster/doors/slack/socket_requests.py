"""Answers one click, dialog or slash command from the socket, in the newsroom that it is for."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from newsposts_dagster.clients.slack.api import Slack, SlackError, SlackSettings, escape
from newsposts_dagster.clients.slack.blocks import Block
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Outage, Refused
from newsposts_dagster.doors.slack.answer import Answer, Payload
from newsposts_dagster.doors.slack.clicks import FOREIGN, Interaction, refusal_of
from newsposts_dagster.doors.slack.compose_dialog import within_scopes
from newsposts_dagster.doors.slack.member import Member
from newsposts_dagster.doors.slack.routing import in_channel, route_command, sender_of
from newsposts_dagster.doors.slack.wording import unexpected
from newsposts_dagster.review.passes import ask_editors, tell_editors
from newsposts_dagster.runtime.home import Home

if TYPE_CHECKING:
    from newsposts_dagster.doors.slack.socket import Ack

LOCK_TIMEOUT = "2s"  # Slack gives up on a click after 3 s, and then it must not take effect
ACK_LANDS = 1.0  # seconds; the ack travels by the socket, and would undo an update of its dialog that overtook it
_MARK = "@"  # before the newsroom's name in a dialog's metadata, since a submission names no message


@dataclass(frozen=True)
class _Target:
    home: Home
    payload: Payload
    refusal: str | None = None

    @property
    def slack(self) -> SlackSettings:
        assert self.home.config.slack
        return self.home.config.slack


def answer_request(newsrooms: Mapping[str, Home], payload: Payload, ack: "Ack") -> None:
    """Commit, acknowledge, and only then talk to Slack. Each of `newsrooms` has Slack."""
    member, acknowledged = payload.get("user_id") or payload["user"]["id"], False
    targets = [_Target(next(iter(newsrooms.values())), payload)]
    try:
        targets = _targets(newsrooms, member, payload)
        if len(targets) > 1:
            said = [f"{target.home.name}: {_answer_alone(target, member)}" for target in targets]
            acknowledged = True
            _respond(Slack(targets[0].slack), member, payload, Answer({"text": "\n".join(said)}), ack)
            return
        [target], slack, config = targets, Slack(targets[0].slack), targets[0].home.config
        with target.home.store.connect() as db:
            answer = _carry_out(db, target, member)
            acknowledged = True
            _respond(slack, member, payload, answer, ack)
            db.execute("RESET lock_timeout")
            if answer.later:
                landed, outcome = time.monotonic() + ACK_LANDS, _marked(target.home, answer.later())
                time.sleep(max(landed - time.monotonic(), 0) if outcome.update else 0)
                _respond(slack, member, payload, outcome)
            if Member(db, config, member).is_editor and not answer.dialog:
                with suppress(Outage):  # the sensor tries again, and reports it
                    tell_editors(db, config, may_block=False)
                    ask_editors(db, config, may_block=False)
    except Exception as error:
        why = unexpected(error)
        if not acknowledged:
            _respond(Slack(targets[0].slack), member, payload, refusal_of(payload, why), ack)


def _targets(newsrooms: Mapping[str, Home], member: str, payload: Payload) -> list[_Target]:
    first, configs = next(iter(newsrooms.values())), {name: home.config for name, home in newsrooms.items()}
    if "command" in payload:
        route = route_command(configs, payload.get("channel_id"), member, payload.get("text") or "", slash=True)
        return [_Target(newsrooms[name], payload | {"text": route.text}, route.refusal) for name in route.newsrooms]
    if payload.get("type") == "shortcut":  # it comes from no channel
        route = route_command(configs, None, member, "compose", slash=True)
        return [
            _Target(newsrooms[route.newsrooms[0]], payload, route.refusal and f"use /newsposts, and {route.refusal}")
        ]
    if payload.get("type") == "view_submission" and (about := payload["view"]["private_metadata"]).startswith(_MARK):
        name, _, about = about.removeprefix(_MARK).partition(" ")
        payload = payload | {"view": payload["view"] | {"private_metadata": about}}
        return [_Target(newsrooms[name], payload) if name in newsrooms else _Target(first, payload, FOREIGN)]
    if payload.get("type") != "block_actions" or not first.has_newsrooms:
        return [_Target(first, payload)]
    with first.main.store.connect() as db:
        if sender := sender_of(db, configs, payload):
            return [_Target(newsrooms[sender], payload)]
    here = in_channel(configs, (payload.get("channel") or {}).get("id"))
    return [_Target(newsrooms[here[0]] if here else first, payload, FOREIGN)]


def _carry_out(db: Db, target: _Target, member: str) -> Answer:
    home = target.home
    if target.refusal:
        return refusal_of(target.payload, Refused(target.refusal))
    db.execute("SELECT set_config('lock_timeout', %s, false)", [LOCK_TIMEOUT])
    answer = Interaction(Member(db, home.config, member), home.store, target.slack.channel, target.payload).carry_out()
    return _marked(home, answer)


def _marked(home: Home, answer: Answer) -> Answer:
    def mark(view: Block | None) -> Block | None:
        return view and view | {"private_metadata": f"{_MARK}{home.name} {view['private_metadata']}"}

    return replace(answer, dialog=mark(answer.dialog), update=mark(answer.update)) if home.has_newsrooms else answer


def _answer_alone(target: _Target, member: str) -> str:
    """For a command that several newsrooms obey, so that a fault in one keeps no other from pausing."""
    try:
        with target.home.store.connect() as db:
            answer = _carry_out(db, target, member)
    except Exception as error:
        answer = refusal_of(target.payload, unexpected(error))
    return str((answer.ack or {}).get("text"))


def _respond(slack: Slack, member: str, payload: dict[str, Any], answer: Answer, ack: "Ack | None" = None) -> None:
    from slack_sdk.errors import SlackClientError

    if ack:
        with suppress(SlackClientError, OSError):  # the socket has dropped; what was committed stands
            ack({"response_action": "update", "view": answer.update} if answer.update else answer.ack)
    elif answer.update:
        with suppress(SlackError):  # the member has closed it
            slack.call("views.update", view_id=payload["view"]["id"], view=answer.update)
    ephemeral = answer.ephemeral
    if answer.dialog:
        try:
            slack.call("views.open", trigger_id=payload["trigger_id"], view=within_scopes(slack, answer.dialog))
        except SlackError as error:
            instead = (
                "reply in the card's thread"
                if "message" in payload
                else "write “compose: your text” in the review channel"
            )
            ephemeral = f"The dialog did not open ({error}). Try again, or {instead}."
    if ephemeral:
        channel = (payload.get("channel") or {}).get("id") or slack.settings.channel
        slack.call("chat.postEphemeral", channel=channel, user=member, text=escape(ephemeral), parse="none")
        for block in answer.typed:
            slack.call("chat.postEphemeral", channel=channel, user=member, text="What you wrote", blocks=[block])
