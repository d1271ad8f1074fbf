"""The one shape of an error, and the status of each refusal."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import psycopg
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from newsposts_dagster.actions.receipts import DoorWords
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.core.errors import NewspostsError, Outage
from newsposts_dagster.core.text import explain

log = logging.getLogger(__name__)

MOST_FIELDS = 20
TRY_SOON = {"Retry-After": "10"}

_words = DoorWords(next_steps={RefusalCode.REPLACED: "; read the review again, and name its present revision"})

# Any other refusal is a conflict with the story's state, 409.
_STATUSES = {
    **dict.fromkeys(
        [RefusalCode.NOT_AN_EDITOR, RefusalCode.NOT_PERMITTED, RefusalCode.ONLY_A_WRITER, RefusalCode.NEEDS_SENIOR], 403
    ),
    **dict.fromkeys(
        [
            RefusalCode.ALL_SKIPPED,
            RefusalCode.BAD_IMAGE,
            RefusalCode.BAD_TEXTS,
            RefusalCode.BAD_TIME,
            RefusalCode.NO_ARTICLE,
            RefusalCode.NO_SUCH_CHANNEL,
            RefusalCode.NO_SUCH_DRAFT,
            RefusalCode.NO_SUCH_FIELD,
            RefusalCode.NOT_A_LINK,
            RefusalCode.NOT_FOR_POSTS,
            RefusalCode.NOTE_TOO_LONG,
            RefusalCode.ONLY_FOR_POSTS,
            RefusalCode.OTHER,
        ],
        422,
    ),
}

_MEANINGS = {
    400: "The body is not JSON, or the request could mean several newsrooms or items.",
    401: "There is no token, or it is not valid.",
    403: "The token lacks the scope, or its editor the role or the newsroom.",
    404: "There is no such item.",
    408: "The body took too long to arrive.",
    409: "The story's state does not allow it, as when the revision is not the current one.",
    413: "The body is too large.",
    415: "The body is not application/json.",
    422: "A value cannot be used.",
    429: "Too many requests. Wait for as long as Retry-After says.",
    503: "The database is away.",
}


class Fault(BaseModel):
    code: str = Field(description="For programs, such as `missing_scope` or `replaced`.")
    message: str = Field(description="For people. Its words may change.")
    fields: dict[str, str] = Field(description="What is wrong with each value or channel, where that is known.")


class Error(BaseModel):
    error: Fault


class ApiError(Exception):
    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        fields: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers
        # Any of these may quote the request.
        named = {explain(name, 100): explain(why) for name, why in list((fields or {}).items())[:MOST_FIELDS]}
        self.body = Error(error=Fault(code=code, message=explain(message, 2000), fields=named))


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Error, "description": _MEANINGS[status]} for status in statuses}


def _field(place: str, *path: str | int) -> str:
    """Such as `images.0.alt`. A part in brackets is the tag of a union's member, which the client never wrote."""
    return ".".join(part for part in map(str, path) if not part.startswith("(")) or place


def _invalid(error: RequestValidationError) -> ApiError:
    faults = error.errors()[:MOST_FIELDS]
    if faults[0]["type"] == "json_invalid":
        return ApiError(400, "bad_request", f"the body is not JSON: {faults[0]['ctx']['error']}")
    fields = {_field(*fault["loc"]): fault["msg"].removeprefix("Value error, ") for fault in faults}
    return ApiError(422, "invalid", "; ".join(f"{name}: {why}" for name, why in fields.items()), fields)


def _as_api_error(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case RequestValidationError():
            return _invalid(error)
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return ApiError(error.status_code, code, f"{error.detail}; see openapi.json", headers=error.headers)
        case Refusal():
            problems = error.facts.get("problems")
            fields = problems if isinstance(problems, dict) else None
            code = "refused" if error.code is RefusalCode.OTHER else error.code.name.lower()
            return ApiError(_STATUSES.get(error.code, 409), code, _words(error), fields)
        case psycopg.OperationalError():
            return ApiError(503, "unavailable", "the database is away; try again in a moment", headers=TRY_SOON)
        case Outage():
            return ApiError(503, "unavailable", str(error), headers=TRY_SOON)
        case NewspostsError():
            return ApiError(422, "refused", str(error))
    log.error("The API failed: %s", explain(repr(error)))
    return ApiError(500, "internal", "something went wrong; the cause is in the server's output")


def error_response(error: Exception) -> JSONResponse:
    fault = _as_api_error(error)
    return JSONResponse(fault.body.model_dump(), fault.status, fault.headers)
