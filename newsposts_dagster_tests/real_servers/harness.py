"""Runs a third-party server for the length of a test module, behind a proxy that takes the fakes' faults."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import httpx
import pytest

from newsposts_dagster_tests.fakes.server import FakeServer, Response
from newsposts_dagster_tests.newsroom import eventually
from newsposts_dagster_tests.running import free_ports

PER_HOP = {"connection", "content-encoding", "content-length", "content-type", "transfer-encoding", "keep-alive"}


def free_port():
    return free_ports(1)[0]


def npm_package(name, version):
    """Its folder. It is installed once, into the user's cache."""
    if not shutil.which("npm"):
        pytest.skip("needs Node.js 20 and npm")
    prefix = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), f"newsposts-tests/{name}-{version}")
    if not (folder := prefix / "node_modules" / name).exists():
        options = ["--no-audit", "--no-fund", "--ignore-scripts", "--prefix", prefix]
        subprocess.run(["npm", "install", *options, f"{name}@{version}"], check=True)
    return folder


@contextmanager
def serving(command, port, log, **options):
    """Waits until the port answers. Afterwards it stops the command and its workers."""
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)

    def listening():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        eventually(listening)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def see_through(room):
    """Publishes until nothing is left to send or look for, as if each wait were over."""
    for _ in range(5):
        room.publish()
        if not room.sql("SELECT 1 FROM post_parts WHERE state IN ('scheduled', 'uncertain')"):
            return
        room.let_requests_land()
        room.tamper("UPDATE post_parts SET retry_at = NULL, due_at = now()")


class Proxy(FakeServer):
    def __init__(self, port):
        limits = httpx.Limits(max_keepalive_connections=0)  # snac closes a connection without saying so
        self.direct = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, trust_env=False, limits=limits)
        super().__init__()

    def stop(self):
        super().stop()
        self.direct.close()

    def _work(self, request):
        target = request.path + (f"?{urlencode(request.query)}" if request.query else "")
        reply = self.direct.request(request.method, target, headers=dict(request.headers), content=request.body)
        headers = {name: value for name, value in reply.headers.items() if name not in PER_HOP}
        return Response(reply.content, reply.status_code, headers | {"Content-Type": reply.headers.get("content-type")})
