"""Keeps secrets out of any text that is stored or shown."""

import re
from urllib.parse import quote

MASK = "***"
SHORTEST = 6  # masking anything shorter would garble ordinary words
SHORTEST_IN_PROSE = 12  # a shorter one may be a word that a story happens to use

_known: set[str] = set()
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s@]+@")
_SECRET_PARAMETER = re.compile(
    r"([?&](?:[\w-]*(?:token|secret|password|apikey|signature)|(?:[\w-]*[_-])?(?:key|auth|sig))=)[^&\s'\"]+",
    re.IGNORECASE,
)


def remember(secret: str) -> None:
    """Have `redact` mask this value from now on."""
    if len(secret) >= SHORTEST:
        _known.update((secret, quote(secret, safe="")))


def redact(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _SECRET_PARAMETER.sub(rf"\1{MASK}", _PASSWORD_IN_URL.sub(f"{MASK}@", text))


def holds_secret(text: str) -> bool:
    # A copy, since another thread may remember a secret meanwhile.
    return any(secret in text for secret in _known.copy() if len(secret) >= SHORTEST_IN_PROSE)
