"""One structured call to an OpenAI-compatible server, failing over in order, and the record of what calls cost."""

import itertools
import json
import logging
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from newsposts_dagster.core.clock import now, retry_after
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.model_failures import Failure, Paused, classify, outage_from, reasons
from newsposts_dagster.core.settings import Duration, General, Name, Secret, ServiceUrl, Settings, Words
from newsposts_dagster.core.text import explain

if TYPE_CHECKING:
    from newsposts_dagster.core.model_client import Client

log = logging.getLogger(__name__)

LONGEST_WAIT = timedelta(seconds=10)  # a Retry-After up to this is waited out inside the call

Message = dict[str, str]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(Settings):
    input: Dollars = Field(description="US dollars for a million tokens of prompt.")
    output: Dollars = Field(description="US dollars for a million tokens of reply.")


class Endpoint(Settings):
    base_url: ServiceUrl = Field(description="An OpenAI-compatible server.")
    api_key: Annotated[list[Secret], BeforeValidator(lambda keys: keys if isinstance(keys, list) else [keys])] = Field(
        [], description="A key, or a list of keys to try in order."
    )
    name: Name = Field(description="The model's name there.")
    fallbacks: Words = Field([], description="Models to try, in order, when the one before gives no answer.")
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = Field(
        "max_tokens", description="OpenAI's own API needs `max_completion_tokens`."
    )
    price: Price | None = Field(None, description="Gives a cost to calls for which the server reports none.")


class ModelSettings(Endpoint):
    base_url: ServiceUrl = Field("https://ai-gateway.vercel.sh/v1", description="Any OpenAI-compatible server.")
    name: Name = Field("anthropic/claude-sonnet-4.5", description="The model's name there.")
    endpoints: list[Endpoint] = Field([], description="Other servers to try, in order. Each has its own keys.")
    timeout: Duration = Field(timedelta(seconds=60), description="For one call.")
    concurrency: int = Field(8, ge=1, le=64, description="Calls in flight at once.")
    max_tokens: int = Field(4000, ge=1, description="Cap on a reply, hidden reasoning included.")
    max_usd_per_day: Dollars | None = Field(None, description="Drafting pauses for the day once calls cost this much.")

    def only(self, name: str) -> "ModelSettings":
        """This model on the first server, with nothing to stand in for it."""
        return self.model_copy(update={"name": name, "fallbacks": [], "endpoints": []})


class WithModel(General):
    model: ModelSettings | None = Field(None, description="Leave it out to use the headline drafter.")


class RequestRejected(Exception):
    """This one request was refused as invalid. Asking again will not help."""


@dataclass(frozen=True)
class Reply:
    model: str
    content: str
    ending: Literal["complete", "cut_off", "declined"]
    prompt_tokens: int | None
    completion_tokens: int | None
    cost_usd: float | None

    def json(self) -> dict[str, Any] | None:
        """The reply's JSON object, even if a host that ignored the schema wrapped it in a fence or in prose."""
        text = self.content.rpartition("</think>")[2]
        for opening in itertools.islice(re.finditer(r'\{\s*["}]', text), 10):
            try:
                return dict(json.JSONDecoder(strict=False).raw_decode(text, opening.start())[0])
            except (ValueError, RecursionError):
                continue
        return None


@dataclass
class _Route:
    """One model, with one key, on one server."""

    endpoint: Endpoint
    client: "Client"
    model: str
    failure: Failure | None = None  # the last one

    def barred_by(self) -> Failure | None:
        last = self.failure
        return last if last and (last.kind == "no_credit" or (last.retry_at and last.retry_at > now())) else None


class Model:
    """Make one for each run: it remembers which routes have no credit or asked for a wait. Threads may share it."""

    def __init__(self, settings: ModelSettings) -> None:
        from newsposts_dagster.core.model_client import connect

        self.settings = settings
        self._routes = []
        for endpoint in (settings, *settings.endpoints):
            keys = [key.get_secret_value() for key in endpoint.api_key] or ["none"]
            clients = [connect(endpoint.base_url, key, settings.timeout) for key in keys]
            self._routes += [
                _Route(endpoint, c, name) for name in (endpoint.name, *endpoint.fallbacks) for c in clients
            ]

    def ask(self, messages: Sequence[Message], schema: dict[str, Any], name: str, *, room: int = 1) -> Reply:
        """The first answer from the routes in turn. `room` multiplies the token cap. Raises `Outage` if none comes."""
        shape = {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": schema}}
        request = {"messages": messages, "response_format": shape}
        try:
            return self._first_answer(request, room)
        except Paused as pause:
            if pause.until is None or pause.until - now() > LONGEST_WAIT:
                raise
            time.sleep(max(0, (pause.until - now()).total_seconds()))
        return self._first_answer(request, room)

    def _first_answer(self, request: dict[str, Any], room: int) -> Reply:
        failures: list[Failure] = []
        for route in self._routes:
            cap: dict[str, int] = {route.endpoint.max_tokens_field: self.settings.max_tokens * room}
            outcome = route.barred_by() or _call(route, {**request, **cap, "model": route.model})
            if isinstance(outcome, Reply):
                if failures:
                    log.warning("%s answered in place of others (%s)", outcome.model, reasons(failures))
                return outcome
            route.failure = route.barred_by() or outcome
            failures.append(outcome)
        raise outage_from(failures) or RequestRejected(reasons(failures))


def _call(route: _Route, request: dict[str, Any]) -> Reply | Failure:
    import openai

    try:
        body = json.loads(route.client.chat.completions.with_raw_response.create(**request).content)
        if body.get("error") and not body.get("choices"):
            return classify(route.model, 200, body["error"], None)
        return _read(body, route)
    except openai.APIStatusError as error:
        retry_at = retry_after(error.response.headers.get("Retry-After"), now())
        return classify(route.model, error.status_code, error.body, retry_at)
    except openai.APIError as error:
        return Failure("transient", f"{route.model}: {explain(error)}")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return Failure("transient", f"{route.model}: the answer was not a chat completion")


def _read(body: dict[str, Any], route: _Route) -> Reply:
    choice, usage = body["choices"][0], body.get("usage") or {}
    message, finish = choice["message"], choice.get("finish_reason")
    declined = message.get("refusal") or finish == "content_filter"
    gateway = (message.get("provider_metadata") or body.get("providerMetadata") or {}).get("gateway") or {}
    costs = (str(cost) for cost in (usage.get("cost"), gateway.get("cost")))
    cost = next((float(cost) for cost in costs if re.fullmatch(r"\d+(\.\d+)?(e-\d+)?", cost)), None)
    counts = (str(usage.get(part)) for part in ("prompt_tokens", "completion_tokens"))
    read, written = (int(number) if re.fullmatch(r"\d{1,9}", number) else None for number in counts)
    if cost is None and (price := route.endpoint.price) and read is not None and written is not None:
        cost = (read * price.input + written * price.output) / 1e6
    named = str(body.get("model") or route.model)  # llama.cpp gives its file's path, and a site would publish that
    return Reply(
        model=explain(route.model if named.startswith("/") else named, 200),
        content=str(message.get("refusal") or message.get("content") or ""),
        ending="declined" if declined else "complete" if finish == "stop" else "cut_off",
        prompt_tokens=read,
        completion_tokens=written,
        cost_usd=cost,
    )


def record_calls(
    db: Db, replies: Sequence[Reply], purpose: str, item_hash: str | None = None, revision_id: int | None = None
) -> None:
    db.cursor().executemany(
        """INSERT INTO model_calls (item_hash, revision_id, purpose, model, prompt_tokens, completion_tokens, cost_usd)
           VALUES (%s, %s, %s, %s, %s, %s, %s)""",
        [(item_hash, revision_id, purpose, r.model, r.prompt_tokens, r.completion_tokens, r.cost_usd) for r in replies],
    )


def start_of_day(settings: General) -> datetime:
    return now().astimezone(settings.zone).replace(hour=0, minute=0, second=0, microsecond=0)


def spent_today(db: Db, settings: General) -> float:
    query = "SELECT coalesce(sum(cost_usd), 0) FROM model_calls WHERE called_at >= %s"
    return float(scalar(db, query, [start_of_day(settings)]))


def require_budget(db: Db, settings: WithModel) -> None:
    """Raises `Paused`, an `Outage`, once today's calls, of every purpose, have cost `max_usd_per_day`."""
    if settings.model is None or (cap := settings.model.max_usd_per_day) is None:
        return
    if spent_today(db, settings) >= cap:
        message = f"today's model calls have reached model.max_usd_per_day (${cap:g}); raise it, or wait for midnight"
        raise Paused(message, "cap", start_of_day(settings) + timedelta(days=1))


def closed_object(properties: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of an object with exactly these keys, as strict structured output demands."""
    return {"type": "object", "additionalProperties": False, "required": list(properties), "properties": properties}


# The smallest request that shows whether a model answers.
PROBE: list[Message] = [{"role": "user", "content": 'Answer with the JSON {"ok": "yes"}.'}]
PROBE_SCHEMA = closed_object({"ok": {"type": "string"}})
