"""Reads a signed-in editor's form or upload, within limits."""

from collections.abc import AsyncIterator
from typing import IO
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from newsposts_dagster.actions.images import LARGEST_UPLOAD

LARGEST_FORM = 2_000_000  # bytes, in which one character can take twelve
LONGEST_FIELD = 200_000  # characters: three times what the most generous platform takes
MOST_FIELDS = 1000
TOO_LARGE = "That is more text than any channel takes"


async def _body(request: Request, most: int, too_large: str) -> AsyncIterator[bytes]:
    if int(request.headers.get("content-length", 0)) > most:
        raise HTTPException(413, too_large)
    size = 0
    try:
        async for chunk in request.stream():  # a chunked body states no length
            if (size := size + len(chunk)) > most:
                raise HTTPException(413, too_large)
            yield chunk
    except ClientDisconnect:
        raise HTTPException(400, "The form did not arrive whole") from None


async def read_upload(request: Request, file: IO[bytes]) -> None:
    async for chunk in _body(request, LARGEST_UPLOAD, f"That file is larger than {LARGEST_UPLOAD // 10**6} megabytes"):
        await run_in_threadpool(file.write, chunk)


async def read_form(request: Request) -> dict[str, str]:
    body = b"".join([chunk async for chunk in _body(request, LARGEST_FORM, TOO_LARGE)])
    try:
        fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True, max_num_fields=MOST_FIELDS)
    except ValueError:
        raise HTTPException(413, "That form has more fields than any page") from None
    if any(len(name) + len(value) > LONGEST_FIELD for name, value in fields):
        raise HTTPException(413, TOO_LARGE)
    return {name: value.replace("\r\n", "\n") for name, value in fields}  # browsers send each line break as CRLF
