"""One structured call to an OpenAI-compatible server, failing over to other keys, models and servers in order."""

import itertools
import json
import logging
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from newsposts_dagster.clients.model.failures import Failure, Paused, classify, outage_from, reasons
from newsposts_dagster.clients.model.settings import CapField, Endpoint, ModelSettings
from newsposts_dagster.core.clock import now, retry_after
from newsposts_dagster.core.text import explain

if TYPE_CHECKING:
    from newsposts_dagster.clients.model.sdk import Client

log = logging.getLogger(__name__)

LONGEST_WAIT = timedelta(seconds=10)  # a Retry-After up to this is waited out inside the call

Message = dict[str, str]

PROBE: list[Message] = [{"role": "user", "content": 'This is a test. Answer with JSON, such as {"ok": "yes"}.'}]


class RequestRejected(Exception):
    """This one request was refused by a model that takes others. Asking again will not help."""


@dataclass(frozen=True)
class Reply:
    model: str
    content: str
    ending: Literal["complete", "cut_off", "declined"]
    prompt_tokens: int | None
    completion_tokens: int | None
    cost_usd: float | None
    purpose: str | None = None  # where it differs from that of the calls that it is recorded with

    def json(self) -> dict[str, Any] | None:
        """The reply's JSON object, even if a host that ignored the schema wrapped it in a fence or in prose."""
        text = self.content.rpartition("</think>")[2]
        for opening in itertools.islice(re.finditer(r'\{\s*["}]', text), 10):
            with suppress(ValueError, RecursionError):
                return dict(json.JSONDecoder(strict=False).raw_decode(text, opening.start())[0])
        return None

    def only_json(self) -> dict[str, Any] | None:
        """The object that is the whole reply, but for a reasoning block and a code fence, and that repeats no key.

        An object in prose may be one that the model quotes from its material, and does not mean.
        """
        text = re.sub(r"(?s)\A\s*<think>.*?</think>", "", self.content).strip()
        if fenced := re.fullmatch(r"(?si)```(?:json)?(.*)```", text):
            text = fenced[1]
        try:
            found = json.loads(text, strict=False, object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError):
            return None
        return found if isinstance(found, dict) else None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return found


Record = Callable[[Reply], object]  # is given every answer that may have been billed, used or not


@dataclass
class _Route:
    """One model, with one key, on one server."""

    endpoint: Endpoint
    client: "Client"
    model: str
    cap_field: CapField
    failure: Failure | None = None  # the last one

    def barred_by(self) -> Failure | None:
        last = self.failure
        return last if last and (last.kind == "no_credit" or (last.retry_at and last.retry_at > now())) else None


@dataclass(frozen=True)
class _Request:
    messages: Sequence[Message]
    response_format: dict[str, Any]
    max_tokens: int
    timeout: timedelta
    record: Record


class Model:
    """Make one for each run: it remembers which routes have no credit or asked for a wait. Threads may share it."""

    def __init__(self, settings: ModelSettings) -> None:
        from newsposts_dagster.clients.model.sdk import connect

        self.settings = settings
        self._routes = []
        for endpoint in (settings, *settings.endpoints):
            keys = [key.get_secret_value() for key in endpoint.api_key] or ["none"]
            clients = [connect(endpoint.base_url, key) for key in keys]
            names, field = (endpoint.name, *endpoint.fallbacks), _cap_field(endpoint)
            self._routes += [_Route(endpoint, client, name, field) for name in names for client in clients]

    def ask(
        self, messages: Sequence[Message], schema: dict[str, Any], name: str, record: Record, *, room: int = 1
    ) -> Reply:
        """The first answer from the routes in turn. Raises `Outage` if none comes, or `RequestRejected`.

        `room` multiplies the token cap and the timeout.
        """
        shape = {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": schema}}
        request = _Request(messages, shape, self.settings.max_tokens * room, self.settings.timeout * room, record)
        try:
            return self._first_answer(request)
        except Paused as pause:
            if pause.until is None or pause.until - now() > LONGEST_WAIT:
                raise
            time.sleep(max(0, (pause.until - now()).total_seconds()))
        return self._first_answer(request)

    def probe(self, record: Record) -> Reply:
        """The answer to a request that holds no story. Raises `Outage` if none comes."""
        return self.ask(PROBE, closed_object({"ok": {"type": "string"}}), "check", record)

    def _first_answer(self, request: _Request) -> Reply:
        failures: list[Failure] = []
        for route in self._routes:
            outcome = route.barred_by() or _call(route, request)
            if isinstance(outcome, Failure) and outcome.kind == "rejected":
                outcome = _whose_fault(outcome, route, request)
            if isinstance(outcome, Reply):
                if failures:
                    log.warning("%s answered in place of others (%s)", outcome.model, reasons(failures))
                return outcome
            route.failure = route.barred_by() or outcome
            failures.append(outcome)
        raise outage_from(failures) or RequestRejected(reasons(failures))


def _cap_field(endpoint: Endpoint) -> CapField:
    at_openai = f".{urlsplit(endpoint.base_url).hostname}".endswith(".api.openai.com")
    return endpoint.max_tokens_field or ("max_completion_tokens" if at_openai else "max_tokens")


def _whose_fault(refusal: Failure, route: _Route, request: _Request) -> Failure:
    """A refusal is the story's only if the same request is answered without the story.

    The status cannot tell: Anthropic sends 400 for lack of credit, Gemini for a bad key, and OpenRouter sends 403
    both for a barred key and for one story's moderation.
    """
    probed = refusal if request.messages is PROBE else _call(route, replace(request, messages=PROBE))
    if isinstance(probed, Reply):
        return refusal
    return replace(probed, kind="denied") if probed.kind == "rejected" else probed


def _call(route: _Route, request: _Request) -> Reply | Failure:
    import openai

    field = route.cap_field
    sent = {"model": route.model, "messages": request.messages, "response_format": request.response_format}
    try:
        return _outcome(route.client.complete({**sent, field: request.max_tokens}, request.timeout), route, request)
    except openai.APIStatusError as error:
        misnamed = (error.code, error.param) == ("unsupported_parameter", "max_tokens")  # OpenAI behind a proxy
        if misnamed and field == "max_tokens" and route.endpoint.max_tokens_field is None:
            route.cap_field = "max_completion_tokens"
            return _call(route, request)
        retry_at = retry_after(error.response.headers.get("Retry-After"), now())
        return classify(route.model, error.status_code, error.body, retry_at)
    except (openai.APIError, OSError) as error:
        return Failure("transient", f"{route.model}: {explain(error)}")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return Failure("transient", f"{route.model}: the answer was not a chat completion")


def _outcome(body: dict[str, Any], route: _Route, request: _Request) -> Reply | Failure:
    """A server that has already sent its 200 reports a later error in the body."""
    if body.get("error") and not body.get("choices"):
        return classify(route.model, 200, body["error"], None)
    choice, reply = body["choices"][0], _read(body, route)
    failed = choice.get("finish_reason") == "error"
    if not failed or reply.cost_usd:
        request.record(reply)
    return classify(route.model, 200, choice.get("error") or body.get("error"), None) if failed else reply


def _read(body: dict[str, Any], route: _Route) -> Reply:
    choice, usage = body["choices"][0], body.get("usage") or {}
    message, finish = choice.get("message") or {}, choice.get("finish_reason")
    if not (message or finish):
        raise ValueError("an empty choice")
    declined = message.get("refusal") or finish == "content_filter"
    gateway = (message.get("provider_metadata") or body.get("providerMetadata") or {}).get("gateway") or {}
    counts = (str(usage.get(part)) for part in ("prompt_tokens", "completion_tokens"))
    read, written = (int(number) if re.fullmatch(r"\d{1,9}", number) else None for number in counts)
    priced = None
    if (price := route.endpoint.price) and read is not None and written is not None:
        priced = (read * price.input + written * price.output) / 1e6
    if usage.get("is_byok") is True:  # the provider bills the user's own key, and `cost` is only the gateway's fee
        upstream = _dollars((usage.get("cost_details") or {}).get("upstream_inference_cost"), priced)
        cost = None if upstream is None else upstream + (_dollars(usage.get("cost"), gateway.get("cost")) or 0)
    else:
        cost = _dollars(usage.get("cost"), gateway.get("cost"), priced)
    named = str(body.get("model") or route.model)  # llama.cpp gives its file's path, and a site would publish that
    return Reply(
        model=explain(route.model if named.startswith("/") else named, 200),
        content=str(message.get("refusal") or message.get("content") or ""),
        ending="declined" if declined else "complete" if finish == "stop" else "cut_off",
        prompt_tokens=read,
        completion_tokens=written,
        cost_usd=cost,
    )


def _dollars(*given: object) -> float | None:
    """The first that is an amount, as a number or as text."""
    return next((float(text) for text in map(str, given) if re.fullmatch(r"\d+(\.\d+)?(e-\d+)?", text)), None)


def closed_object(properties: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of an object with exactly these keys, as strict structured output demands."""
    return {"type": "object", "additionalProperties": False, "required": list(properties), "properties": properties}
