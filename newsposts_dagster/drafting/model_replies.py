"""Asks a model for drafts: one call, and one more if the reply has faults, or the checks have findings."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from newsposts_dagster.clients.model.calls import Message, Model, Reply, RequestRejected
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.errors import Outage, Refused
from newsposts_dagster.core.text import explain, one_line, printable
from newsposts_dagster.drafting.prompt import PASSAGES
from newsposts_dagster.drafting.verifier import Verifier

MOST_PASSAGES = 20


class Declined(Exception):
    """The reply says why it holds no draft."""


@dataclass(frozen=True)
class Task:
    name: str
    channels: Collection[str]
    source_text: str  # all that the verifier is given, besides the drafts
    messages: list[Message]
    schema: dict[str, Any]
    repair: Callable[[Mapping[str, str]], str]  # what to tell the model of each channel's fault
    draft_from: Callable[[dict[str, Any], str, str], Draft]  # the answer, the model and the channel
    room: int = 1  # multiplies the token cap


@dataclass(frozen=True)
class TaskResult:
    drafts: dict[str, Draft]
    reasons: dict[str, str]  # why each other channel has none
    declined: bool  # the model chose to write nothing


def strings(given: object) -> list[str]:
    lines = [one_line(each) for each in given if isinstance(each, str)] if isinstance(given, list) else []
    return list(dict.fromkeys(filter(None, lines)))


def passages_of(answer: dict[str, Any]) -> list[str]:
    return strings(answer.get(PASSAGES))[:MOST_PASSAGES]


def ask_for_drafts(model: Model, verifier: Verifier | None, task: Task, replies: list[Reply]) -> TaskResult:
    """Raises `Outage` only when there is no draft to keep."""
    messages, room = task.messages, task.room
    drafts, faults = dict[str, Draft](), dict.fromkeys(task.channels, "")

    def for_the_rest(reason: str, declined: bool = False) -> TaskResult:
        return TaskResult(drafts, {name: reason for name in task.channels if name not in drafts}, declined)

    for _ in range(2):
        try:
            reply = model.ask(messages, task.schema, task.name, replies.append, room=room)
            if reply.ending == "declined":
                raise Declined(reply.content or "content filter")
            offered, faults = _drafts_in(task, reply, faults)
        except Declined as why:
            return for_the_rest(f"the model declined ({explain(why, 150)})", declined=True)
        except RequestRejected as error:
            return for_the_rest(f"the model rejected the request ({error})")
        except Outage as error:
            if not drafts:
                raise
            return for_the_rest(f"the model's reply was invalid, and the retry failed: {error}")
        for name, draft in _verified(verifier, task, offered, drafts, replies).items():
            if name not in drafts or _improves(draft, drafts[name]):
                drafts[name] = draft
            if draft.findings:
                faults[name] = "; ".join(finding.message for finding in draft.findings)
        if not faults:
            break
        if reply.ending == "cut_off":
            room *= 2
        else:
            answered = {"role": "assistant", "content": printable(reply.content) or "{}"}
            messages = [*messages, answered, {"role": "user", "content": task.repair(faults)}]
    invalid = {name: f"the model's reply was invalid twice ({faults[name]})" for name in faults if name not in drafts}
    return TaskResult(drafts, invalid, declined=False)


def _drafts_in(task: Task, reply: Reply, names: Collection[str]) -> tuple[dict[str, Draft], dict[str, str]]:
    """The valid drafts, and the fault of each other channel."""
    if reply.ending == "cut_off":
        return {}, dict.fromkeys(names, "the reply was cut off")
    if (answer := reply.json()) is None:
        return {}, dict.fromkeys(names, "the reply is not a JSON object")
    drafts, faults = {}, {}
    for name in names:
        try:
            drafts[name] = task.draft_from(answer, reply.model, name)
        except Refused as fault:
            faults[name] = str(fault)
    return drafts, faults


def _verified(
    verifier: Verifier | None, task: Task, offered: dict[str, Draft], kept: dict[str, Draft], replies: list[Reply]
) -> dict[str, Draft]:
    """A text that is offered again keeps its verdict: asking twice would only give it a second chance to pass."""
    if verifier is None:
        return offered
    verdicts = {name: old.verdict for name, old in kept.items() if name in offered and offered[name].parts == old.parts}
    if texts := {name: draft.prose for name, draft in offered.items() if name not in verdicts}:
        verdicts |= verifier.read(task.source_text, texts, replies.append)
    return {name: draft.with_verdict(verdicts[name]) for name, draft in offered.items()}


def _improves(new: Draft, old: Draft) -> bool:
    """A repair that could not be checked never hides what was found in the draft before it."""
    only_hides_its_evidence = new.parts == old.parts and not new.passages
    ours, theirs = ((draft.check == "failed", len(draft.findings)) for draft in (new, old))
    return ours < theirs and not only_hides_its_evidence
