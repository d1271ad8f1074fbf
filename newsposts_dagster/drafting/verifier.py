"""The verifier: a model call that sees a source and its drafts, and nothing of how they were written."""

import json
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from newsposts_dagster.clients.model.calls import Message, Model, Record, Reply, RequestRejected, closed_object
from newsposts_dagster.clients.model.settings import ModelSettings
from newsposts_dagster.clients.model.spending import record_calls, require_budget
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import BadUsage, Outage
from newsposts_dagster.core.text import explain, printable
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.passages import locate

PURPOSE = "verify"  # in `model_calls`
MOST_FINDINGS = 8  # on one draft
OUTAGES_BEFORE_REST = 2  # in a row. One may be that story's own fault
REST = 60  # seconds without calls, so that each story of a run does not wait out a timeout

_PROMPT = Path(__file__).parent / "prompts" / "verifier.txt"
_FIELDS = ("draft_words", "source_words", "problem")


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...] = ()  # both of whose quotes were found
    not_checked: str | None = None  # why the absence of findings proves nothing


class Verifier:
    """Make one for each run. Threads may share it."""

    def __init__(self, settings: ModelSettings) -> None:
        self._model = Model(settings)
        self._instructions = _PROMPT.read_text("utf-8").strip()
        self._outages, self._last_outage, self._rest_until = 0, "", 0.0

    def read(self, source: str, texts: Mapping[str, str], record: Record) -> dict[str, Verdict]:
        """A verdict on each text, from one call, or two if the answer cannot be used. An outage is a verdict too."""
        material = json.dumps({"source": source, "drafts": texts}, ensure_ascii=False)
        messages = [{"role": "system", "content": self._instructions}, {"role": "user", "content": material}]
        verdicts, room = dict[str, Verdict](), 1
        for _ in range(2):
            try:
                reply = self._ask(messages, _schema(texts), record, room)
            except (Outage, RequestRejected) as error:
                return verdicts or dict.fromkeys(texts, Verdict(not_checked=explain(error)))
            if reply.ending == "declined":
                return verdicts or dict.fromkeys(texts, Verdict(not_checked="the verifier declined to read it"))
            answer = (reply.json() if reply.ending == "complete" else None) or {}
            for name, text in texts.items():
                if (earlier := verdicts.get(name)) is None or earlier.not_checked:
                    verdicts[name] = _verdict(answer.get(name), text, source)
            if not (faults := {name: v.not_checked for name, v in verdicts.items() if v.not_checked}):
                break
            if reply.ending == "cut_off":
                room *= 2
            else:
                messages = [*messages, *_second_request(reply, faults)]
        return verdicts

    def _ask(self, messages: list[Message], schema: dict[str, Any], record: Record, room: int) -> Reply:
        if time.monotonic() < self._rest_until:
            raise Outage(self._last_outage)
        try:
            reply = self._model.ask(messages, schema, "verdicts", record, room=room)
        except Outage as error:
            self._outages, self._last_outage = self._outages + 1, str(error)
            if self._outages >= OUTAGES_BEFORE_REST:
                self._rest_until = time.monotonic() + REST
            raise
        self._outages = 0
        return reply


def _schema(texts: Mapping[str, str]) -> dict[str, Any]:
    finding = closed_object({field: {"type": "string"} for field in _FIELDS})
    return closed_object({name: {"type": "array", "items": finding} for name in texts})


def _second_request(reply: Reply, faults: Mapping[str, str]) -> list[Message]:
    listed = "\n".join(f'- "{name}": {fault}' for name, fault in faults.items())
    again = "Send the whole JSON object again, with every quotation copied exactly."
    return [
        {"role": "assistant", "content": printable(reply.content) or "{}"},
        {"role": "user", "content": f"That answer cannot be used:\n{listed}\n{again}"},
    ]


def _verdict(given: object, text: str, source: str) -> Verdict:
    """An objection that cannot be confirmed is not shown, but neither does it count as a pass."""
    if not isinstance(given, list):
        return Verdict(not_checked="the verifier's answer has no list of findings for this draft")
    confirmed = [finding for each in given[: 10 * MOST_FINDINGS] if (finding := _confirmed(each, text, source))]
    if given and not confirmed:
        return Verdict(not_checked="the verifier quoted words that are not in the draft or not in the source")
    return Verdict(tuple(dict.fromkeys(confirmed))[:MOST_FINDINGS])


def _confirmed(given: object, text: str, source: str) -> Finding | None:
    if not isinstance(given, dict) or not all(isinstance(given.get(field), str) for field in _FIELDS):
        return None
    in_draft, in_source = locate(given["draft_words"], text), locate(given["source_words"], source)
    if in_draft is None or in_source is None:
        return None
    drafted, reported = explain(text[slice(*in_draft)], 120), explain(source[slice(*in_source)], 240)
    problem = explain(given["problem"].strip().rstrip(".") or "This is not what the source says", 240)
    return Finding(f'"{drafted}": {problem}. The source has "{reported}"', *in_draft)


def verify_claims(db: Db, settings: DraftingSettings, claims: Sequence[tuple[str, str]]) -> list[Verdict]:
    """A verdict on each claim, given with its source, even where `grounding.verify` is off. The daily cap applies."""
    turned_on = settings.grounding.model_copy(update={"verify": True})
    if (model := settings.model_copy(update={"grounding": turned_on}).verifier) is None:
        raise BadUsage("--verify needs a model; add a model section to newsposts.yaml")
    verifier, verdicts, replies = Verifier(model), list[Verdict](), list[Reply]()

    def read(pair: tuple[str, str]) -> Verdict:
        return verifier.read(pair[1], {"post": pair[0]}, replies.append)["post"]

    with ThreadPoolExecutor(model.concurrency) as pool:
        for start in range(0, len(claims), model.concurrency):
            try:
                require_budget(db, settings)
            except Outage as capped:
                return verdicts + [Verdict(not_checked=str(capped))] * (len(claims) - start)
            verdicts += pool.map(read, claims[start : start + model.concurrency])
            record_calls(db, replies, PURPOSE)
            replies.clear()
    return verdicts
