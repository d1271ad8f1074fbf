"""A destination or an account may hold a secret, such as a webhook's address. Such a value is kept only as a hash."""

import hashlib
import re

_CONCEALED = re.compile("hidden:[0-9a-f]{16}")


def concealed(value: str) -> str:
    """As the SQL function of this name gives it."""
    return value if _CONCEALED.fullmatch(value) else f"hidden:{hashlib.sha256(value.encode()).hexdigest()[:16]}"


def is_same(one: str, other: str) -> bool:
    """Either may be concealed."""
    return concealed(one) == concealed(other)
