"""The command line. It has no rules of its own, and imports each part only when a command needs it."""

import io
import sys

from newsposts_dagster.runtime.startup import collect_garbage_seldom


def main() -> None:
    collect_garbage_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal that is not UTF-8

    from newsposts_dagster.core.errors import NewspostsError
    from newsposts_dagster.core.secrets import redact
    from newsposts_dagster.core.text import printable
    from newsposts_dagster.doors.cli.app import app
    from newsposts_dagster.doors.cli.wording import words

    sys.argv = [word.encode(errors="replace").decode() for word in sys.argv]  # bytes that are not text
    try:
        app(prog_name="newsposts")
    except NewspostsError as error:
        print(printable(redact(words(error))), file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"cannot use {error.filename}: {error.strerror}")
