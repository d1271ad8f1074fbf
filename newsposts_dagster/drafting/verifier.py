"""The verifier: a model call that sees a source and its drafts, and nothing of how they were written."""

import json
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from newsposts_dagster.clients.model.calls import Message, Model, Record, Reply, RequestRejected, closed_object
from newsposts_dagster.clients.model.spending import record_calls, require_budget
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import BadUsage, Outage
from newsposts_dagster.core.text import explain, printable
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.rules.finding import Finding, Verdict
from newsposts_dagster.rules.passages import locate

log = logging.getLogger(__name__)

PURPOSE = "verify"  # in `model_calls`
MOST_FINDINGS = 8  # on one draft
OUTAGES_BEFORE_REST = 2  # in a row. One may be that story's own fault
REST = 60  # seconds without calls, so that each story of a run does not wait out a timeout

CAPPED = Verdict(not_checked="today's budget for the model is spent")
TURNED_OFF = Verdict(not_checked="the verifier is off")

_PROMPT = Path(__file__).parent / "prompts" / "verifier.txt"
_FIELDS = ("draft_words", "source_words", "problem")


@dataclass(frozen=True)
class Material:
    """What one call reads, and what its cost is recorded under."""

    source: str
    texts: Mapping[str, str]
    item_hash: str | None = None
    revision_id: int | None = None


class Verifier:
    """Make one for each run. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self.concurrency = model.settings.concurrency
        self._model = model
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
                log.warning("The verifier gave no answer: %s", explain(error))
                return verdicts or dict.fromkeys(texts, Verdict(not_checked="the verifier gave no answer"))
            if reply.ending == "declined":
                return verdicts or dict.fromkeys(texts, Verdict(not_checked="the verifier declined to read it"))
            answer = reply.only_json() if reply.ending == "complete" else None
            in_form = answer if answer and answer.keys() <= texts.keys() else {}  # another key may hold an objection
            for name, text in texts.items():
                if (earlier := verdicts.get(name)) is None or earlier.not_checked:
                    verdicts[name] = _verdict(in_form.get(name), text, source)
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
            reply = self._model.ask(
                messages, schema, "verdicts", lambda r: record(replace(r, purpose=PURPOSE)), room=room
            )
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
    again = "Send the whole JSON object again and nothing else, with every quotation copied exactly."
    return [
        {"role": "assistant", "content": printable(reply.content) or "{}"},
        {"role": "user", "content": f"That answer cannot be used:\n{listed}\n{again}"},
    ]


def _verdict(given: object, text: str, source: str) -> Verdict:
    """An objection that cannot be confirmed is not shown, but neither does it count as a pass."""
    if not isinstance(given, list):
        return Verdict(not_checked="the verifier's answer is not just a list of findings for each draft")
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
    drafted, reported = explain(text[slice(*in_draft)], 80), explain(source[slice(*in_source)], 200)
    problem = explain(given["problem"].strip().rstrip(".") or "This is not what the source says", 200)
    return Finding(f'"{drafted}": {problem}. The source has "{reported}"', *in_draft, by_verifier=True)


def read_within_budget(
    db: Db, settings: DraftingSettings, verifier: Verifier, asked: Sequence[Material]
) -> Iterator[dict[str, Verdict]]:
    """The verdicts in order, a few calls at a time, until the daily cap is reached."""

    def read(each: Material) -> tuple[dict[str, Verdict], list[Reply]]:
        replies = list[Reply]()
        return verifier.read(each.source, each.texts, replies.append), replies

    with ThreadPoolExecutor(verifier.concurrency) as pool:
        for start in range(0, len(asked), verifier.concurrency):
            group = asked[start : start + verifier.concurrency]
            try:
                require_budget(db, settings)
            except Outage:
                yield from (dict.fromkeys(each.texts, CAPPED) for each in group)
                continue
            for each, (verdicts, replies) in zip(group, pool.map(read, group), strict=True):
                record_calls(db, replies, PURPOSE, each.item_hash, each.revision_id)
                yield verdicts


def verify_claims(db: Db, settings: DraftingSettings, claims: Sequence[tuple[str, str]]) -> list[Verdict]:
    """A verdict on each claim, given with its source, even where `grounding.verify` is off."""
    turned_on = settings.grounding.model_copy(update={"verify": True})
    if (model := settings.model_copy(update={"grounding": turned_on}).verifier) is None:
        raise BadUsage("--verify needs a model; add a model section to newsposts.yaml")
    asked = [Material(source, {"post": claim}) for claim, source in claims]
    return [verdicts["post"] for verdicts in read_within_budget(db, settings, Verifier(Model(model)), asked)]
