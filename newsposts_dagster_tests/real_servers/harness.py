"""Runs a third-party server for the length of a test module, behind a proxy that takes the fakes' faults."""

import os
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

import httpx

from newsposts_dagster_tests.fakes.server import FakeServer, Response
from newsposts_dagster_tests.newsroom import eventually
from newsposts_dagster_tests.running import free_ports

PER_HOP = {"connection", "content-encoding", "content-length", "content-type", "transfer-encoding", "keep-alive"}


def free_port():
    return free_ports(1)[0]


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


class Proxy(FakeServer):
    def __init__(self, port):
        self.direct = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, trust_env=False)
        super().__init__()

    def stop(self):
        super().stop()
        self.direct.close()

    def _work(self, request):
        target = request.path + (f"?{urlencode(request.query)}" if request.query else "")
        reply = self.direct.request(request.method, target, headers=dict(request.headers), content=request.body)
        headers = {name: value for name, value in reply.headers.items() if name not in PER_HOP}
        return Response(reply.content, reply.status_code, headers | {"Content-Type": reply.headers.get("content-type")})
