"""One structured call to an OpenAI-compatible server, with fallback models."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from pydantic import Field

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.settings import Duration, General, Name, Secret, ServiceUrl, Settings, Words
from newsposts_dagster.core.text import explain

Message = dict[str, str]


class ModelSettings(Settings):
    base_url: ServiceUrl = "https://ai-gateway.vercel.sh/v1"
    api_key: Secret | None = None
    name: Name = "anthropic/claude-sonnet-4.5"
    fallbacks: Words = Field([], description="Models to try, in order, when the one before gives no answer.")
    timeout: Duration = timedelta(seconds=60)
    concurrency: int = Field(8, ge=1, le=64, description="Calls in flight at once.")
    max_tokens: int = Field(4000, ge=1, description="Cap on a reply, hidden reasoning included.")
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = Field(
        "max_tokens", description="OpenAI's own API needs `max_completion_tokens`."
    )


class WithModel(General):
    model: ModelSettings | None = None


class RequestRejected(Exception):
    """Every model refused this one request as invalid. Asking again will not help."""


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
        try:
            found, _ = json.JSONDecoder(strict=False).raw_decode(text, max(text.find("{"), 0))
        except (ValueError, RecursionError):
            return None
        return found if isinstance(found, dict) else None


class Model:
    def __init__(self, settings: ModelSettings) -> None:
        import openai

        self.settings = settings
        self._client = openai.OpenAI(
            base_url=settings.base_url,
            api_key=settings.api_key.get_secret_value() if settings.api_key else "none",
            timeout=settings.timeout.total_seconds(),
            max_retries=0,
        )

    def ask(self, messages: Sequence[Message], schema: dict[str, Any], name: str, *, room: int = 1) -> Reply:
        """The first answer from the models in turn. `room` multiplies the token cap. Raises `Outage` if none comes."""
        import openai

        failures, rejected = [], True
        for model in (self.settings.name, *self.settings.fallbacks):
            request: dict[str, Any] = {
                "model": model,
                "messages": messages,
                "response_format": {
                    "type": "json_schema",
                    "json_schema": {"name": name, "strict": True, "schema": schema},
                },
                self.settings.max_tokens_field: self.settings.max_tokens * room,
            }
            try:
                return _read(
                    json.loads(self._client.chat.completions.with_raw_response.create(**request).content), model
                )
            except openai.APIStatusError as error:
                detail = error.body.get("message") if isinstance(error.body, dict) else None
                failures.append(f"{model}: HTTP {error.status_code} {explain(detail or '', 150) if detail else ''}")
                rejected &= error.status_code in (400, 413, 422)
            except openai.APIError as error:
                failures.append(f"{model}: {explain(error)}")
                rejected = False
            except (ValueError, LookupError, TypeError, AttributeError):
                failures.append(f"{model}: the answer was not a chat completion")
                rejected = False
        reasons = "; ".join(failure.strip() for failure in failures)
        raise RequestRejected(reasons) if rejected else Outage(f"the model gave no answer ({reasons})")


def _read(body: dict[str, Any], asked: str) -> Reply:
    choice, usage = body["choices"][0], body.get("usage") or {}
    message, finish = choice["message"], choice.get("finish_reason")
    declined = message.get("refusal") or finish == "content_filter"
    gateway = (message.get("provider_metadata") or {}).get("gateway") or {}
    costs = (str(cost) for cost in (usage.get("cost"), gateway.get("cost")))
    return Reply(
        model=explain(body.get("model") or asked, 200),
        content=str(message.get("refusal") or message.get("content") or ""),
        ending="declined" if declined else "complete" if finish == "stop" else "cut_off",
        prompt_tokens=usage.get("prompt_tokens"),
        completion_tokens=usage.get("completion_tokens"),
        cost_usd=next((float(cost) for cost in costs if re.fullmatch(r"\d+(\.\d+)?(e-\d+)?", cost)), None),
    )


def record_calls(
    db: Db, replies: Sequence[Reply], purpose: str, item_hash: str | None = None, revision_id: int | None = None
) -> None:
    db.cursor().executemany(
        """INSERT INTO model_calls (item_hash, revision_id, purpose, model, prompt_tokens, completion_tokens, cost_usd)
           VALUES (%s, %s, %s, %s, %s, %s, %s)""",
        [(item_hash, revision_id, purpose, r.model, r.prompt_tokens, r.completion_tokens, r.cost_usd) for r in replies],
    )
