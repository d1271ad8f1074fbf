"""Reads a signed-in editor's form, within limits."""

from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

LARGEST_FORM = 2_000_000  # bytes, in which one character can take twelve
LONGEST_FIELD = 200_000  # characters: three times what the most generous platform takes
MOST_FIELDS = 1000
TOO_LARGE = "That is more text than any channel takes"


async def read_form(request: Request) -> dict[str, str]:
    if int(request.headers.get("content-length", 0)) > LARGEST_FORM:
        raise HTTPException(413, TOO_LARGE)
    body = bytearray()
    try:
        async for chunk in request.stream():  # a chunked body states no length
            body += chunk
            if len(body) > LARGEST_FORM:
                raise HTTPException(413, TOO_LARGE)
    except ClientDisconnect:
        raise HTTPException(400, "The form did not arrive whole") from None
    try:
        fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True, max_num_fields=MOST_FIELDS)
    except ValueError:
        raise HTTPException(413, "That form has more fields than any page") from None
    if any(len(name) + len(value) > LONGEST_FIELD for name, value in fields):
        raise HTTPException(413, TOO_LARGE)
    return {name: value.replace("\r\n", "\n") for name, value in fields}  # browsers send each line break as CRLF
