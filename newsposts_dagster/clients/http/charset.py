"""Turns the bytes of a feed or a web page into text."""

import codecs
from contextlib import suppress

from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding, read_bom

from newsposts_dagster.core.files import decode

# Servers stamp Windows-1252 (or ISO-8859-1) on anything, and other bytes are never valid UTF-8 by chance.
_PRECEDENCE = {"utf-8": -1, "cp1252": 1}
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}


def _as_a_browser(error: UnicodeError) -> tuple[str, int]:
    """Browsers know the characters that Windows added to these encodings, and Python's codecs do not."""
    assert isinstance(error, UnicodeDecodeError)
    pair = error.object[error.start : error.start + 2]
    if error.encoding == "gb18030" and pair[0] == 0x80:
        return "€", error.start + 1
    lowest = {"euc_jp": 0xA1, "iso2022_jp_ext": 0x21}.get(error.encoding)
    if lowest and len(pair) == 2 and all(0 <= byte - lowest < 94 for byte in pair):
        # Shift_JIS holds the same table of 94 by 94 characters, two rows to each first byte.
        first, second = divmod((pair[0] - lowest) * 94 + pair[1] - lowest, 188)
        shifted = bytes([first + (0x81 if first < 0x1F else 0xC1), second + (0x40 if second < 0x3F else 0x41)])
        return shifted.decode("cp932", "replace")[0], error.start + 2
    return "\ufffd", error.end


codecs.register_error("as_a_browser", _as_a_browser)


def _is_iso_2022(body: bytes) -> bool:
    """Its escapes are valid UTF-8 too. The search for one byte is many times faster."""
    return b"\x1b" in body and b"\x1b$" in body[:100_000]


def decode_page(body: bytes, content_type: str | None = None) -> str:
    """By its byte-order mark, its Content-Type or its own declaration, each label meaning what it does in a browser."""
    if read_bom(body)[0] or b"\0" in body[:4]:
        return decode(body)
    labels = filter(None, (http_content_type_encoding(content_type), html_body_declared_encoding(body) or "utf-8"))
    declared = sorted((e for e in labels if not e.startswith("utf-16")), key=lambda e: _PRECEDENCE.get(e, 0))
    if declared[:1] == ["utf-8"] and not _is_iso_2022(body):
        with suppress(UnicodeDecodeError):
            return body.decode()
    legacy = next((encoding for encoding in declared if encoding != "utf-8"), None)
    if not legacy:
        return decode(body)
    return body.decode(_SUPERSETS.get(codecs.lookup(legacy).name, legacy), "as_a_browser")
