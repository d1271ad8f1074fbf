"""Keeps secrets out of any text that is stored or shown."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote, quote_plus, unquote, urlsplit

MASK = "***"
SHORTEST = 6  # masking anything shorter would garble ordinary words
SHORTEST_IN_PROSE = 12  # a shorter one may be a word that a story happens to use

_known: set[str] = set()
_from_variables: set[str] = set()
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s@]+@")
_SECRET_PARAMETER = re.compile(
    r"([?&](?:[\w-]*(?:token|secret|password|apikey|signature)|(?:[\w-]*[_-])?(?:key|auth|sig))=)[^&\s'\"]+",
    re.IGNORECASE,
)


# As an id or a token is written: long, with no space, and with a run of letters and digits that is no word or date.
_OPAQUE = re.compile(r"(?=\S{16})(?=.*(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{8})[\w.~+/=-]+")
_ADDRESS_PART = re.compile(r"(/|[?&][^=&#]*=)((?<=/)[^/?#]+|[^&#]+)")  # of the path, or a parameter's value
_PUBLIC_IDS = ("?channel_id=", "?playlist_id=")  # YouTube's


def spellings(secrets: Iterable[str]) -> set[str]:
    return {spell(secret) for secret in secrets for spell in (str, lambda text: quote(text, safe=""), quote_plus)}


def remember(secret: str) -> None:
    """Have `redact` mask this value from now on."""
    if len(secret) >= SHORTEST:
        _known.update(spellings([secret]))


def redact(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _SECRET_PARAMETER.sub(rf"\1{MASK}", _PASSWORD_IN_URL.sub(f"{MASK}@", text))


def masked_address(url: str) -> str:
    """As `redact`, and also without any part of the path or the query that is written as a token is."""

    def masked(part: re.Match[str]) -> str:
        is_token = part[1] not in _PUBLIC_IDS and _OPAQUE.fullmatch(unquote(part[2]))
        return part[1] + MASK if is_token else part[0]

    scheme, slashes, rest = redact(url).partition("://")
    return scheme + slashes + _ADDRESS_PART.sub(masked, rest)


def note_variable(value: str) -> None:
    """A `${VARIABLE}` may or may not be secret, so text is not masked for it, but `is_private` knows it."""
    if len(value := value.strip().rstrip("/")) >= SHORTEST:
        _from_variables.add(value)


def is_private(text: str) -> bool:
    """Whether it holds a secret or a variable's value, in any case."""
    folded = text.casefold()
    return redact(text) != text or any(value.casefold() in folded for value in _known | _from_variables)


def holds_secret(text: str) -> bool:
    # A copy, since another thread may remember a secret meanwhile.
    return any(secret in text for secret in _known.copy() if len(secret) >= SHORTEST_IN_PROSE)


@dataclass(frozen=True)
class AddressSecrets:
    """The private values in a URL from the config."""

    certain: frozenset[str] = frozenset()  # its password, a parameter named as a token, a token from a variable
    likely: frozenset[str] = frozenset()  # those, and any part that is written as a token is

    def __bool__(self) -> bool:
        return bool(self.certain or self.likely)

    @property
    def in_prose(self) -> set[str]:
        return {secret for secret in self.certain if len(secret) >= SHORTEST_IN_PROSE}

    def is_in(self, part: str) -> bool:
        """Whether this segment or parameter of a link is a secret, or holds one."""
        return part.rpartition("=")[2] in self.certain or any(secret in part for secret in self.in_prose)


def secrets_in(url: str) -> AddressSecrets:
    parts = urlsplit(url)
    named = {(match[1][1:].lower(), unquote(match[0][len(match[1]) :])) for match in _SECRET_PARAMETER.finditer(url)}
    values = [*parts.path.split("/"), *(pair.partition("=")[2] for pair in parts.query.split("&"))]
    opaque = set(filter(_OPAQUE.fullmatch, map(unquote, values)))
    # Some sites call a search term `key`.
    certain = {value for name, value in named if name != "key=" or value in opaque}
    certain |= {value for value in opaque if any(value in unquote(given) for given in _from_variables.copy())}
    certain |= {secret for secret in _known.copy() if len(secret) >= SHORTEST_IN_PROSE and secret in url} | {
        unquote(parts.password or "")
    }
    certain = {secret for secret in certain if len(secret) >= SHORTEST}
    return AddressSecrets(frozenset(certain), frozenset(certain | opaque | {value for _, value in named}))
