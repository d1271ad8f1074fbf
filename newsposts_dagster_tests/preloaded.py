"""Runs a command in a fork of a process that has done the slow imports, which are most of what a command costs.

The command still has its own process, arguments, variables, output and exit status, and imports its own modules.
"""

import atexit
import gc
import importlib
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

# None of these may read a NEWSPOSTS_ variable or start a thread when it is imported.
IMPORTS = (
    *("aiohttp", "dagster", "dagster_postgres", "fastfeedparser", "httpx", "huggingface_hub.file_download", "numpy"),
    *("openai.resources.chat", "rich.table", "slack_sdk", "trafilatura", "typer", "newsposts_dagster.runtime.home"),
)


def _read_at_start(env):
    """The variables that Python or a library may have read before the fork."""
    return {name: value for name, value in env.items() if not name.startswith(("NEWSPOSTS_", "PYTEST_"))}


class Preloaded:
    def __init__(self):
        self._env, self._server = _read_at_start(os.environ), None

    def can_run(self, env):
        """Commands that race each other in threads start as real ones do. macOS's libraries do not survive a fork."""
        alone = threading.current_thread() is threading.main_thread()
        return sys.platform == "linux" and alone and _read_at_start(env) == self._env

    def run(self, arguments, env):
        if not self._server:
            self._start()
        with tempfile.TemporaryDirectory() as folder:
            outputs = Path(folder, "stdout"), Path(folder, "stderr")
            try:
                self._pipe.send((arguments, env, Path.cwd(), outputs))
                status = self._pipe.recv()
            except BaseException:  # such as the test's timeout
                self.close()
                raise
            return subprocess.CompletedProcess(arguments, status, *(path.read_text() for path in outputs))

    def _start(self):
        self._pipe, theirs = Pipe()
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno())],
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )

    def close(self):
        if self._server:
            os.killpg(self._server.pid, signal.SIGKILL)
            self._server.wait()
            self._pipe.close()
            self._server = None


def _serve(pipe):
    """Returns only in a fork, with the request that it is for."""
    gc.disable()
    for module in IMPORTS:
        importlib.import_module(module)
    gc.freeze()  # or a fork's collections would copy every page
    gc.enable()
    with pipe:
        while True:
            request = pipe.recv()
            if not (child := os.fork()):
                return request
            pipe.send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _run_command(arguments, env, folder, outputs):
    """Returns its exit status."""
    for stream, path in zip((sys.stdout, sys.stderr), outputs, strict=True):
        with path.open("ab") as file:
            os.dup2(file.fileno(), stream.fileno())
    os.chdir(folder)
    os.environ.update(env)
    sys.argv[1:] = arguments
    try:
        runpy.run_module("newsposts_dagster", run_name="__main__", alter_sys=True)
    except SystemExit as end:
        if not isinstance(end.code, str):
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    return 0


def _main():
    status = 1

    @atexit.register  # first, so that it runs after every other handler
    def skip_freeing_modules():
        """Freeing them would copy every page, which costs more than most commands do."""
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)

    status = _run_command(*_serve(Connection(int(sys.argv[1]))))


if __name__ == "__main__":
    _main()
