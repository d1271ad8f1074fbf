"""The product's own clone of a site. It has no working tree: a commit is the remote's tip plus the named files."""

import fcntl
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import TypeVar

from newsposts_dagster.channels.outcomes import Blocked, NotWritten
from newsposts_dagster.clients.http.wire import NoReply
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.text import explain

MOST_PUSHES = 10
THROTTLED_FOR = timedelta(minutes=10)  # git does not pass on Retry-After
TIP = "refs/heads/tip"

# Variables such as GIT_DIR, left by a hook or a shell, would point git at another repository.
_INHERITED = re.compile(r"(?!GIT_)|GIT_(?:SSH|SSL_|PROXY_|CONFIG_(?:GLOBAL|SYSTEM|NOSYSTEM)|EXEC_PATH)")
_DENIED = re.compile(
    r"authentication failed|could not read (?:username|password)|permission (?:to \S+ )?denied|returned error: 40[134]"
    r"|host key verification|repository .*not found|not appear to be a git repository|protected branch",
    re.IGNORECASE,
)

T = TypeVar("T")


class _Damaged(Blocked):
    """A command failed for what may be the clone's own fault."""


@dataclass(frozen=True)
class Remote:
    address: str
    branch: str
    author: str
    email: str
    authorization: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Commit:
    message: str
    files: Mapping[str, bytes | None]  # None deletes


def _refusal(doing: str, said: bytes) -> NotWritten:
    words = said.decode(errors="replace")
    reason = f"git could not {doing}: {explain(words)}"
    if "returned error: 429" in words:
        return NotWritten(reason, "wait", now() + THROTTLED_FOR)
    return NotWritten(reason, "hold" if _DENIED.search(words) else "retry")


@dataclass
class Clone:
    remote: Remote
    folder: Path
    deadline: datetime
    tip: str | None = None  # None in a repository that has no commit yet

    def _environment(self) -> dict[str, str]:
        remote = self.remote
        config = {"remote.site.url": remote.address, "core.hooksPath": os.devnull, "push.gpgSign": "false"}
        if remote.authorization:  # not in the address, which other users can read in the list of processes
            config |= {"http.extraHeader": f"Authorization: {remote.authorization}", "http.followRedirects": "false"}
        environment = {name: value for name, value in os.environ.items() if _INHERITED.match(name)}
        for number, (key, value) in enumerate(config.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        for role in ("AUTHOR", "COMMITTER"):
            environment |= {f"GIT_{role}_NAME": remote.author, f"GIT_{role}_EMAIL": remote.email}
        return environment | {
            "GIT_CONFIG_COUNT": str(len(config)),
            "GIT_DIR": str(self.folder),
            "GIT_ALLOW_PROTOCOL": "file:ssh:http:https:git",
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ASKPASS": "",
            "GCM_INTERACTIVE": "never",
            "SSH_ASKPASS_REQUIRE": "never",
            "LC_ALL": "C",
        }

    def _run(self, *arguments: str, given: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
        late = f"git {arguments[0]} did not finish within the channel's `timeout`"
        if (left := (self.deadline - now()).total_seconds()) <= 0:
            raise Blocked(NotWritten(late, "retry"))
        pipe = subprocess.PIPE
        try:
            # In a session of its own, ssh has no terminal to ask on, and git's helpers can be ended with it.
            git = subprocess.Popen(
                ["git", *arguments],
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                env=self._environment(),
                start_new_session=True,
            )
        except FileNotFoundError:
            raise Blocked(NotWritten("the git program is not installed", "hold")) from None
        with git:
            try:
                output, errors = git.communicate(given, left)
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(git.pid, signal.SIGKILL)
                raise (NoReply(late) if arguments[0] == "push" else Blocked(NotWritten(late, "retry"))) from None
        return subprocess.CompletedProcess(arguments, git.returncode, output, errors)

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        done = self._run(*arguments, given=given)
        if done.returncode:
            raise _Damaged(_refusal(arguments[0], done.stderr))
        return done.stdout

    def _id(self, *arguments: str, given: bytes = b"") -> str:
        return self._git(*arguments, given=given).decode().strip()

    def remote_tip(self) -> str | None:
        """It needs no clone, so a broken one does not matter."""
        done = replace(self, folder=Path(os.devnull))._run("ls-remote", "--heads", "site")
        if done.returncode:
            raise Blocked(_refusal("read the repository", done.stderr))
        heads = {name: tip for tip, name in map(bytes.split, done.stdout.splitlines())}
        tip = heads.get(f"refs/heads/{self.remote.branch}".encode())
        if heads and not tip:
            raise Blocked(NotWritten(f'the repository has no branch "{self.remote.branch}"; set `branch`', "hold"))
        return tip.decode() if tip else None

    def _fetch(self, *options: str) -> None:
        self._git("fetch", "--quiet", "--no-tags", *options, "site", f"+refs/heads/{self.remote.branch}:{TIP}")
        self.tip = self._id("rev-parse", "--verify", TIP)

    def _refresh(self) -> None:
        if not self.folder.exists():
            self._git("init", "--quiet", "--bare", "--template=")
        self.tip = self.remote_tip()
        held = self._id("for-each-ref", "--format=%(objectname)", TIP)
        if self.tip and self.tip != held:
            self._fetch(*([] if held else ["--depth=1"]))

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Drafting and audits read the clone without the channel's lock."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with self.folder.with_suffix(".turn").open("w") as turn:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if now() >= self.deadline:
                    raise Blocked(NotWritten("another worker is using the site's clone", "retry"))
                time.sleep(0.05)
            yield

    def up_to_date(self, work: Callable[["Clone"], T]) -> T:
        """Do `work` at the remote's tip. The clone holds nothing of value, so a locked or broken one is made anew."""
        with self._alone():
            with suppress(_Damaged):
                self._refresh()
                return work(self)
            shutil.rmtree(self.folder, ignore_errors=True)
            self._refresh()
            return work(self)

    def known_tip(self) -> str | None:
        """A commit that was on the branch before now."""
        held = self._run("rev-parse", "--verify", "--quiet", TIP).stdout.decode().strip()
        return held or self.up_to_date(lambda clone: clone.tip)

    def files(self, *paths: str) -> dict[str, str]:
        """The id of each file at or under these paths."""
        listed = self._git("ls-tree", "-rz", self.tip, "--", *paths) if self.tip else b""
        entries = (line.partition("\t") for line in os.fsdecode(listed).split("\0") if line)
        return {name: about.split()[2] for about, _, name in entries}

    def contents(self, ids: Sequence[str]) -> list[bytes]:
        output, at, found = self._git("cat-file", "--batch", given="\n".join(ids).encode()), 0, []
        for _ in ids:
            start = output.index(b"\n", at) + 1
            size = output[at:start].split()[-1]
            if not size.isdigit():
                raise _Damaged(NotWritten("a file of the site cannot be read from the clone", "retry"))
            found.append(output[start : start + int(size)])
            at = start + int(size) + 1
        return found

    def read(self, path: str) -> bytes | None:
        found = self.files(path).get(path)
        return self.contents([found])[0] if found else None

    def files_saying(self, words: str, folder: str) -> list[str]:
        if not self.tip:
            return []
        done = self._run("grep", "-lzIF", "-e", words, self.tip, "--", folder)
        if done.returncode > 1:  # 1 is no match
            raise _Damaged(_refusal("grep", done.stderr))
        return [found.partition(":")[2] for found in os.fsdecode(done.stdout).split("\0") if found]

    def has_commit(self, saying: str, since: str | None) -> bool:
        """Whether a commit after `since` has these words in its message."""
        if not self.tip:
            return False
        reaches = bool(since) and not self._run("merge-base", "--is-ancestor", str(since), self.tip).returncode
        if not reaches and (self.folder / "shallow").exists():
            self._fetch("--unshallow")
        span = f"{since}..{self.tip}" if reaches else self.tip
        return bool(self._git("rev-list", "-1", "--fixed-strings", f"--grep={saying}", span))

    def _commit(self, commit: Commit) -> str:
        self._git("read-tree", self.tip or "--empty")
        for path, content in commit.files.items():
            if content is None:
                self._git("update-index", "-z", "--index-info", given=os.fsencode(f"0 {'0' * 40}\t{path}\0"))
            else:  # unlike --index-info, this refuses to replace a folder, or a file or link on the way to the path
                blob = self._id("hash-object", "-w", "--stdin", given=content)
                self._git("update-index", "--add", "--cacheinfo", "100644", blob, path)
        parent = ["-p", self.tip] if self.tip else []
        return self._id("commit-tree", self._id("write-tree"), *parent, given=commit.message.encode())

    def push(self, plan: Callable[["Clone"], Commit | None]) -> None:
        """Push what `plan` makes of the tip, and plan again on top of whoever got there first.

        `Blocked` proves that nothing was pushed. After `NoReply` the commit may be there.
        """
        for _ in range(MOST_PUSHES):
            if (commit := plan(self)) is None:
                return
            made = self._commit(commit)
            done = self._run("push", "--porcelain", "site", f"{made}:refs/heads/{self.remote.branch}")
            if not done.returncode:
                with suppress(Blocked):  # it only saves a fetch
                    self._git("update-ref", TIP, made)
                return
            refusal, parent = _refusal("push", done.stderr + done.stdout), self.tip
            if not re.search(rb"^!\t\S+\t\[(?:remote )?rejected\]", done.stdout, re.MULTILINE):
                raise NoReply(refusal.reason) if refusal.then == "retry" else Blocked(refusal)
            self._refresh()
            if self.tip == parent:
                raise Blocked(refusal)
        raise Blocked(NotWritten(f"others pushed first, {MOST_PUSHES} times in a row", "retry"))
