"""What a model server's error means, and what several of them mean together."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import explain

Kind = Literal["no_credit", "throttled", "denied", "rejected", "transient"]
PauseCause = Literal["cap", "credit", "rate_limit"]

_BY_TYPE: dict[str, Kind] = {
    "insufficient_funds": "no_credit",
    "insufficient_quota": "no_credit",
    "quota_for_entity_exceeded": "no_credit",
    "rate_limit_exceeded": "throttled",
    "rate_limit_error": "throttled",
    "authentication_error": "denied",
    "customer_verification_required": "denied",
    "model_not_found": "denied",
    "exceed_context_size_error": "rejected",
    "failed_dependency": "transient",
    "internal_server_error": "transient",
}
_BY_STATUS: dict[int, Kind] = {401: "denied", 402: "no_credit", 404: "denied", 429: "throttled"}


class Unavailable(Outage):
    """The account or the server's load is at fault, never the request."""


class Paused(Unavailable):
    """No call should be made for now, for any story."""

    def __init__(self, message: str, cause: PauseCause, until: datetime | None = None) -> None:
        super().__init__(message)
        self.cause, self.until = cause, until


@dataclass(frozen=True)
class Failure:
    kind: Kind
    message: str
    retry_at: datetime | None = None  # from Retry-After


def classify(model: str, status: int, error: object, retry_at: datetime | None) -> Failure:
    """By the error's type before its status: a gateway has sent budget errors as 500, and OpenAI sends them as 429.

    `rejected` leaves open whether the story or the account is at fault.
    """
    if isinstance(error, list) and error and isinstance(error[0], dict):  # Gemini's
        error = error[0].get("error")
    fields = error if isinstance(error, dict) else {}
    if status == 200 and isinstance(fields.get("code"), int):
        status = fields["code"]
    names = [str(fields.get("type")), str(fields.get("code"))]
    kind = next((_BY_TYPE[name] for name in names if name in _BY_TYPE), _BY_STATUS.get(status))
    if kind is None:  # `invalid_request_error` comes last, since OpenAI gives that type to a wrong key too
        kind = "rejected" if status in (400, 403, 413, 422) or "invalid_request_error" in names else "transient"
    if status == 402 and retry_at:  # the credit is only reserved, by calls that are under way
        kind = "throttled"
    detail = fields.get("message") or fields.get("detail")
    message = f"{model}: " + ("the answer ended in an error" if status == 200 else f"HTTP {status}")
    message += f" {explain(detail, 150)}" if detail else ""
    return Failure(kind, message, retry_at if kind in ("throttled", "transient") else None)


def reasons(failures: Sequence[Failure]) -> str:
    return "; ".join(dict.fromkeys(failure.message for failure in failures))


def outage_from(failures: Sequence[Failure]) -> Outage | None:
    """None when the request itself is at fault: it was rejected, and nothing that might still take it is left."""
    passing = [failure for failure in failures if failure.kind in ("throttled", "transient")]
    kinds, waits = {failure.kind for failure in failures}, [f.retry_at for f in passing if f.retry_at]
    if passing and len(waits) == len(passing):
        return Paused(f"the model's server asked for a wait ({reasons(failures)})", "rate_limit", min(waits))
    if not passing and "rejected" in kinds:
        return None
    if not passing and "no_credit" in kinds:
        return Paused(f"the model account is out of credit ({reasons(failures)}); add credit", "credit")
    if kinds == {"denied"}:
        advice = "check the model's name, key and credit with newsposts doctor"
        return Unavailable(f"the model refuses every request ({reasons(failures)}); {advice}")
    return (Outage if "transient" in kinds else Unavailable)(f"the model gave no answer ({reasons(failures)})")
