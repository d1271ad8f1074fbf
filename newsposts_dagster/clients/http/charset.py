"""Turns the bytes of a feed or a web page into text."""

from contextlib import suppress

from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding, read_bom

from newsposts_dagster.core.files import decode

# Servers stamp Windows-1252 (or ISO-8859-1) on anything, and other bytes are never valid UTF-8 by chance.
_PRECEDENCE = {"utf-8": -1, "cp1252": 1}


def decode_page(body: bytes, content_type: str | None = None) -> str:
    """By its byte-order mark, its Content-Type or its own declaration, each label meaning what it does in a browser."""
    if read_bom(body)[0] or b"\0" in body[:4]:
        return decode(body)
    labels = filter(None, (http_content_type_encoding(content_type), html_body_declared_encoding(body) or "utf-8"))
    declared = sorted((e for e in labels if not e.startswith("utf-16")), key=lambda e: _PRECEDENCE.get(e, 0))
    if declared[:1] == ["utf-8"] and b"\x1b$" not in body[:100_000]:  # ISO-2022's escapes are valid UTF-8 too
        with suppress(UnicodeDecodeError):
            return body.decode()
    legacy = next((encoding for encoding in declared if encoding != "utf-8"), None)
    return body.decode(legacy, "replace") if legacy else decode(body)
