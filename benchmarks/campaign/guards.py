"""Shows that the campaign can fail, by a round on a scratch copy of the source that lacks one guard."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from newsposts_dagster_tests.newsroom import REPOSITORY

_COPIED = ("newsposts_dagster", "newsposts_dagster_tests", "benchmarks", "sql")
_MIGRATION = "sql/999_without_a_guard.sql"
UNKEYED = ("x", "linkedin", "facebook")  # these platforms would not stop a repeat themselves


@dataclass(frozen=True)
class Guard:
    breach: str  # the column that must show its absence
    script: str
    file: str
    new: str
    old: str | None = None  # what `new` replaces. Without it, `new` goes at the end, and overrides what it defines
    rate: float = 0.3

    def removed_from(self, text: str) -> str:
        if self.old is None:
            if missing := [each for each in re.findall(r"def \w+\(", self.new) if each not in text]:
                raise LookupError(f"{self.file} no longer holds {missing[0]!r}; update benchmarks/campaign/guards.py")
            return f"{text}\n{self.new}\n"
        if text.count(self.old) != 1:
            raise LookupError(f"{self.file} no longer holds {self.old!r} once; update benchmarks/campaign/guards.py")
        return text.replace(self.old, self.new)


def _in_package(breach: str, script: str, module: str, new: str, old: str | None = None, rate: float = 0.3) -> Guard:
    return Guard(breach, script, f"newsposts_dagster/{module}.py", new, old, rate)


_RETRY = """
_once = Wire.request
def request(*arguments, **options):
    try:
        return _once(*arguments, **options)
    except NoReply:
        return _once(*arguments, **options)
Wire.request = request"""

_HOPE = """
_careful = _request
def _request(*arguments):
    outcome = _careful(*arguments)
    return NotWritten(outcome.reason, "retry") if isinstance(outcome, Unknown) else outcome"""

_REQUEUE = """
def doubt_orphans(db, name):
    db.execute("UPDATE publish_log SET state = 'scheduled' WHERE channel = %s AND state = 'sending'", [name])"""

_NO_HOLD = "def hold(*arguments): pass\ndef is_held(db): return False"
_NO_DOUBT = "CREATE OR REPLACE FUNCTION after_restore() RETURNS void LANGUAGE sql AS 'SELECT start_afresh_here()';"
_FORGET = "def follow_config(*arguments, **options): pass\ndef carry_over(*arguments): pass"

GUARDS = {
    "no-retry": _in_package("duplicates", "plain", "clients/http/wire", _RETRY, rate=0.5),
    "unknown-outcome": _in_package("duplicates", "plain", "publishing/sending", _HOPE, rate=0.5),
    "dead-sender": _in_package("duplicates", "plain", "store/posts", _REQUEUE, rate=0.5),
    "look-up": _in_package("duplicates", "plain", "publishing/reconcile", "def look_up(*arguments): return LookUp(())"),
    "copy-hold": _in_package("duplicates", "takeover", "store/copies", _NO_HOLD),
    "restore-doubt": Guard("duplicates", "restore", _MIGRATION, _NO_DOUBT),
    "look-first": _in_package(
        "duplicates", "restore", "publishing/search_before_send", "def already_posted(*arguments): return False"
    ),
    "approval": Guard("unapproved", "move", _MIGRATION, "DROP TRIGGER require_approval ON publish_log;"),
    "chosen-time": _in_package("early", "restore", "store/posts", "now()", "max(post.wanted_at, now())"),
    "channel-return": _in_package("lost", "move", "store/posts", "def bring_back(*arguments): pass"),
    "rename": _in_package("lost", "move", "publishing/renaming", _FORGET),
}


def breaches_without(
    guard: Guard, *, stories: int = 30, seed: int = 1, kinds: tuple[str, ...] = UNKEYED
) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as scratch:
        for folder in _COPIED:
            shutil.copytree(REPOSITORY / folder, Path(scratch, folder))
        file = Path(scratch, guard.file)
        file.write_text(guard.removed_from(file.read_text() if file.exists() else ""))
        options = {"deliveries": 1, "stories": stories, "accounts": 1, "seed": seed, "rate": guard.rate}
        command = [sys.executable, "-m", "benchmarks.campaign", *(f"--{key}={value}" for key, value in options.items())]
        command += ["--json", "--scripts", guard.script, "--kinds", *kinds]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
    if not done.stdout:
        raise RuntimeError(f"the round crashed, which shows nothing:\n{done.stderr}")
    return json.loads(done.stdout)
