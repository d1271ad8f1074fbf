"""Planted secrets: how they are marked, a service that echoes them, and a search of all that a home stores."""

import base64
import zlib
from contextlib import suppress

from newsposts_dagster_tests.fakes.server import Response

MARK = "planted5ecret"
# Basic authentication encodes a secret, and what it becomes depends on where it starts.
_FORMS = [MARK, *(base64.b64encode(f"{'x' * shift}{MARK}".encode()).decode()[4:-4] for shift in range(3))]


def planted(name):
    return f"{name}-{MARK}"


def echo(request, status):
    """A failure that repeats the request, in each field where some service puts its message."""
    said = f"{request.headers.get('Authorization', '')} {request.path} {request.query} {request.body[:300]} "
    said += " ".join(request.headers.values())
    words = dict.fromkeys(("message", "detail", "title", "error_description"), said)
    nested = "completions" in request.path or "/v25" in request.path
    return Response({"ok": False, "error": words if nested else said, "errors": [words], **words}, status)


def stored(db, data):
    """Every table, Dagster's too, and every file but Postgres's own and the private copy of the config."""
    for (table,) in db.execute("SELECT relid::regclass::text FROM pg_stat_user_tables").fetchall():
        yield table, "\n".join(_readable(value) for row in db.execute(f"SELECT * FROM {table}") for value in row)
    for path in data.rglob("*"):
        if path.is_file() and path.relative_to(data).parts[0] not in ("postgres", "running"):
            yield str(path), path.read_text(errors="replace")


def _readable(value):
    with suppress(zlib.error, TypeError):  # Dagster compresses its snapshots
        value = zlib.decompress(value)
    return str(value)


def leaks(places):
    """Each place that shows a planted secret, with the words around the first."""
    return {
        place: text[max(0, at - 150) : at + 50]
        for place, text in places
        for form in _FORMS
        if (at := text.find(form)) >= 0
    }
