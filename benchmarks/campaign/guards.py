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
class Edit:
    file: str
    new: str
    old: str | None = None  # what `new` replaces. Without it, `new` goes at the end, and overrides what it defines

    def applied_in(self, root: Path) -> str:
        text = "" if self.file == _MIGRATION else (root / self.file).read_text()
        for expected in [self.old] if self.old else re.findall(r"def \w+\(", self.new):
            if expected not in text or (self.old and text.count(expected) > 1):
                raise LookupError(
                    f"{self.file} no longer holds {expected!r} once; update benchmarks/campaign/guards.py"
                )
        return text.replace(self.old, self.new) if self.old else f"{text}\n{self.new}\n"


@dataclass(frozen=True)
class Guard:
    without_it: str
    breach: str  # the count that must show its absence
    script: str
    edits: tuple[Edit, ...]
    fault: str | None = None  # the one that it guards against, which then hits half of the publishing requests
    newsrooms: int = 1
    kinds: tuple[str, ...] = UNKEYED


def _python(module: str, new: str, old: str | None = None) -> Edit:
    return Edit(f"newsposts_dagster/{module}.py", new, old)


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

_PROOF_NEEDED = "ledger_refuses('a send is undone only on proof that nothing was written')"
_NO_HOLD = "def hold(*arguments): pass\ndef is_held(db): return False"
_FORGET = "def follow_config(*arguments, **options): pass\ndef carry_over(*arguments): pass"

# A restore also counts as downtime, after which the head of each queue is searched for.
_NO_DOUBT = """CREATE OR REPLACE FUNCTION after_restore() RETURNS void LANGUAGE sql AS
               'SELECT start_afresh_here(); UPDATE last_use SET down_until = NULL';"""

_ANY_ORDER = """CREATE OR REPLACE FUNCTION may_reply(item text, channel text, part int) RETURNS boolean
                LANGUAGE sql AS 'SELECT true';"""

_HASTE = """
_in_turn = mark_unknown
def mark_unknown(db, post, *arguments):
    _in_turn(db, post, *arguments)
    replies.add_next(db, post.id)"""

_FIRST_POSTS_ONLY = """
_any_part = already_posted
def already_posted(worker, post):
    return not post.part and _any_part(worker, post)"""

_OWN_KEY = "derived_key('reply', settle_key(first.id)::text, (parent.part + 1)::text)"
_EACH_PART = "for part in posts.thread_of(db, post)]\n    return next("

_LOST_REPLY = "reply dropped after the write"

GUARDS = {
    "no-retry": Guard(
        "A request whose reply is lost is made again",
        "duplicates",
        "plain",
        (_python("clients/http/wire", _RETRY),),
        _LOST_REPLY,
    ),
    "unknown-outcome": Guard(
        "An unknown outcome counts as unsent",
        "duplicates",
        "plain",
        (_python("publishing/sending", _HOPE),),
        _LOST_REPLY,
    ),
    "dead-sender": Guard(
        "The post of a worker that stopped goes back into the queue, and Postgres allows it",
        "duplicates",
        "plain",
        (_python("store/posts", _REQUEUE), Edit("sql/023_accounts.sql", "true", _PROOF_NEEDED)),
        "worker killed mid-request",
    ),
    "look-up": Guard(
        "A search finds nothing",
        "duplicates",
        "plain",
        (_python("publishing/reconcile", "def look_up(*arguments): return LookUp(())"),),
        _LOST_REPLY,
    ),
    "copy-hold": Guard("A copy is not held", "duplicates", "takeover", (_python("store/copies", _NO_HOLD),)),
    "restore-doubt": Guard(
        "A restore trusts the backup's ledger", "duplicates", "restore", (Edit(_MIGRATION, _NO_DOUBT),)
    ),
    "look-first": Guard(
        "A story from before a restore is sent without a search",
        "duplicates",
        "restore",
        (_python("publishing/search_before_send", "def already_posted(*arguments): return False"),),
    ),
    "approval": Guard(
        "Postgres takes a ledger row that has no approval",
        "unapproved",
        "move",
        (Edit(_MIGRATION, "DROP TRIGGER require_approval ON publish_log;"),),
    ),
    "chosen-time": Guard(
        "A resend forgets the chosen time",
        "early",
        "restore",
        (_python("store/posts", "now()", "max(post.wanted_at, now())"),),
    ),
    "channel-return": Guard(
        "A channel that returns does not carry on",
        "lost",
        "move",
        (_python("store/posts", "def bring_back(*arguments): pass"),),
    ),
    "account-owner": Guard(
        "Two newsrooms may use one account",
        "duplicates",
        "plain",
        (_python("store/accounts", "def claim(db, *arguments): return Owner('', db.newsroom)"),),
        newsrooms=2,
    ),
    "rename": Guard(
        "A new name gets none of the old one's posts", "lost", "move", (_python("publishing/renaming", _FORGET),)
    ),
    "reply-order": Guard(
        "A reply leaves while the part before it is in doubt, and Postgres allows it",
        "out of order",
        "plain",
        (_python("store/posts", _HASTE), Edit(_MIGRATION, _ANY_ORDER)),
        "reply dropped before the write",
        kinds=("telegram", "webhook"),
    ),
    "reply-key": Guard(
        "A reply has the key of its first post",
        "lost",
        "plain",
        (_python("store/replies", "first.key", _OWN_KEY),),
        kinds=("bluesky",),
    ),
    "reply-doubt": Guard(
        "After a restore, the rest of a thread follows a part that was found, with no doubt and no search",
        "duplicates",
        "restore",
        (
            _python("store/posts", "if False:", "if reply.doubted_since:"),
            _python("publishing/search_before_send", _FIRST_POSTS_ONLY),
        ),
        kinds=("telegram", "webhook"),
    ),
    "reply-retraction": Guard(
        "A retraction covers only the first post",
        "not retracted",
        "plain",
        (_python("actions/correct", "for part in [post]]\n    return next(", _EACH_PART),),
        kinds=("bluesky", "discord", "mastodon", "telegram", "x"),
    ),
    "kept-images": Guard(
        "A correction on Mastodon does not name the images again",
        "unapproved",
        "plain",
        (_python("channels/platforms/mastodon", "[]", "self._attached(session, post, post_id)"),),
        kinds=("mastodon",),
    ),
}


def breaches_without(guard: Guard, *, stories: int = 12, seed: int = 1) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as scratch:
        for folder in _COPIED:
            shutil.copytree(REPOSITORY / folder, Path(scratch, folder))
        for edit in guard.edits:
            Path(scratch, edit.file).write_text(edit.applied_in(Path(scratch)))
        options = {
            "deliveries": 1,
            "stories": stories,
            "seed": seed,
            "scripts": guard.script,
            "newsrooms": guard.newsrooms,
        }
        if guard.fault:
            options |= {"fault": guard.fault, "rate": 0.5}
        command = [sys.executable, "-m", "benchmarks.campaign", *(f"--{key}={value}" for key, value in options.items())]
        command += ["--json", "--kinds", *guard.kinds]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
    if not done.stdout or "crashed rounds" in (breaches := json.loads(done.stdout)):
        raise RuntimeError(f"the round crashed, which shows nothing:\n{done.stderr}")
    return breaches
