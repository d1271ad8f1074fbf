import contextlib
import io
import json
import sys

import pytest

from newsposts_dagster.doors.cli import main


@pytest.fixture
def cli(room, monkeypatch):
    """The command line in this process, which is quicker. Gives what it printed, parsed if `--json` was given."""

    def call(*arguments, status=0):
        out, errors = io.StringIO(), io.StringIO()
        with monkeypatch.context() as patch, contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
            patch.setattr("os.environ", room.env.copy())
            patch.setattr(sys, "argv", ["newsposts", *map(str, arguments)])
            patch.setattr("newsposts_dagster.doors.cli.collect_garbage_seldom", lambda: None)
            with pytest.raises(SystemExit) as ended:
                main()
        assert ended.value.code == status, out.getvalue() + errors.getvalue()
        return json.loads(out.getvalue()) if "--json" in arguments else out.getvalue() + errors.getvalue()

    return call
