"""Keeps secrets out of any text that is stored or shown."""

import re
from urllib.parse import quote

MASK = "***"
SHORTEST = 6  # masking anything shorter would garble ordinary words

_known: set[str] = set()
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s@]+@")
_SECRET_PARAMETER = re.compile(r"([?&][\w-]*(?:token|key|secret|password|auth|sig)[\w-]*=)[^&\s'\"]+", re.IGNORECASE)


def remember(secret: str) -> None:
    """Have `redact` mask this value from now on."""
    if len(secret) >= SHORTEST:
        _known.update((secret, quote(secret, safe="")))


def redact(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _SECRET_PARAMETER.sub(rf"\1{MASK}", _PASSWORD_IN_URL.sub(f"{MASK}@", text))
