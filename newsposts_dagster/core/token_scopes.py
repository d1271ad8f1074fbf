"""What an API token may be used for. Its editor's role applies as well."""

from enum import StrEnum


class TokenScope(StrEnum):
    READ = "read"
    SUBMIT = "submit"
    DECIDE = "decide"


USUAL_SCOPES = (TokenScope.READ, TokenScope.SUBMIT)
