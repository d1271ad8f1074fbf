"""Keeps the embedded Postgres running for exactly as long as any process uses it.

Users hold a shared lock on one file. The keeper asks for the exclusive lock, which the kernel grants when the last
user has gone, even by `kill -9`. It runs as a script, on the standard library alone, so that it starts at once.
"""

import fcntl
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any


def keep(users: Path, command: list[str], options: dict[str, Any]) -> None:
    unused = threading.Event()
    changed = threading.Event()

    def await_last_user() -> None:
        fcntl.flock(os.open(users, os.O_RDWR), fcntl.LOCK_EX)  # held until exit, so a new user waits for the stop
        unused.set()
        changed.set()

    def await_exit(server: "subprocess.Popen[bytes]") -> None:
        server.wait()
        changed.set()

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=await_last_user, daemon=True).start()
    while True:
        server = subprocess.Popen(command, **options)
        waiter = threading.Thread(target=await_exit, args=[server])
        waiter.start()
        changed.wait()
        changed.clear()
        if unused.is_set():
            server.send_signal(signal.SIGINT)
            waiter.join()
            return
        time.sleep(0.5)


if __name__ == "__main__":
    keep(Path(sys.argv[1]), *json.loads(sys.argv[2]))
