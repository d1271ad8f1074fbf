import sys

import pytest

from newsposts_dagster_tests.newsroom import environment, newsposts


@pytest.mark.skipif(sys.platform != "linux", reason="commands are forked only on Linux")
@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["--help"], 0), (["status"], 2), (["--home", "a file/home", "init"], 1)],
    ids=["success", "a status", "a message"],
)
def test_a_preloaded_command_ends_as_a_new_process_does(tmp_path, monkeypatch, arguments, status):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a file").touch()
    forked = newsposts(*arguments, status=status)
    new = newsposts(*arguments, status=status, env=environment(NEW_PROCESS="1"))
    assert forked.args == arguments != new.args
    assert (forked.stdout, forked.stderr) == (new.stdout, new.stderr) != ("", "")
