"""Turns the bytes of a file that someone saved into text."""

import codecs
import json


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "ignore"), error.end


codecs.register_error("as_windows", _as_windows)


def decode(data: bytes) -> str:
    """UTF-8 or UTF-16, with or without a byte-order mark. A byte that fits neither is Windows-1252, as Excel saves."""
    return data.decode(json.detect_encoding(data), "as_windows")
