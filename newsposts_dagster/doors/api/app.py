"""Puts the API together, with its OpenAPI document."""

from collections.abc import Callable
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount

from newsposts_dagster.doors.api import lists, reviews, stories
from newsposts_dagster.doors.api.errors import documented, error_response
from newsposts_dagster.doors.api.gate import DOCUMENT, Gate
from newsposts_dagster.doors.desk.pages import root_of
from newsposts_dagster.runtime.home import Home

PATH = "/api/v1"


async def _refuse(_: Request, error: Exception) -> Response:
    return error_response(error)


# Any other exception goes on to the gate, which answers it.
_api = FastAPI(
    title="newsposts",
    version=version("newsposts"),
    description="Read a newsroom's stories and posts, add stories, and decide drafts. Nothing goes out unapproved.",
    openapi_url=None,
    redirect_slashes=False,
    generate_unique_id_function=lambda route: route.name,
    responses=documented(401, 403, 422, 429, 503),
    exception_handlers={HTTPException: _refuse, RequestValidationError: _refuse},
    telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
)
for _part in (lists, stories, reviews):
    _api.include_router(_part.router)


@_api.get(DOCUMENT, include_in_schema=False)
def document(request: Request) -> Response:
    return JSONResponse(_api.openapi() | {"servers": [{"url": root_of(request.state.home.config) + PATH}]})


def api_route(current_home: Callable[[], Home]) -> Mount:
    return Mount(PATH, Gate(_api, current_home))
