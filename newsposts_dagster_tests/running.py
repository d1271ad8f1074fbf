"""`newsposts up` under test, and a client for the Dagster that it starts."""

import contextlib
import json
import re
import signal
import socket
import subprocess
import sys
import time

import httpx
import psutil

from newsposts_dagster_tests.newsroom import NEWSPOSTS, eventually


def free_ports(number):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(number)]


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def listeners(process):
    try:
        return [each for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN]
    except psutil.NoSuchProcess:  # a run that has just ended
        return []


class Up:
    def __init__(self, env, log, *arguments):
        self.port, self.desk_port = free_ports(2)
        self.url, self.desk_url, self._log = f"http://127.0.0.1:{self.port}", f"http://127.0.0.1:{self.desk_port}", log
        command = [*NEWSPOSTS, "up", "--port", str(self.port), "--desk-port", str(self.desk_port), *arguments]
        with log.open("w") as output:
            self.process = subprocess.Popen(command, env=env, stdout=output, stderr=output)

    def __enter__(self):
        try:
            self.await_output(self.url)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        print(self.output, file=sys.stderr)
        if self.process.poll() is None:
            family = self.family
            self.process.send_signal(signal.SIGINT)
            assert self.process.wait(60) == 0
            assert alive(family) == []

    @property
    def output(self):
        return self._log.read_text()

    @property
    def signin_link(self):
        return re.search(r"\S+/signin\?\S+", self.output)[0]

    @property
    def dagster_link(self):
        return re.search(r"Dagster +(http\S+)", self.output)[1]

    @property
    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def await_output(self, words):
        eventually(lambda: words in self.output or self.process.poll() is not None)
        assert words in self.output

    def kill_everything(self):
        for process in [psutil.Process(self.process.pid), *self.family]:
            with contextlib.suppress(psutil.Error):
                process.kill()
        self.process.wait()

    def graphql(self, query):
        headers = {"Authorization": f"Bearer {self.dagster_link.partition('token=')[2] or 'none'}"}
        options = {"headers": headers, "timeout": 60, "verify": False}  # plain http, and certificates are slow to load
        reply = httpx.post(f"{self.url}/graphql", json={"query": query}, **options).json()
        assert "errors" not in reply, json.dumps(reply)
        return reply["data"]

    def partitions(self, asset):
        time.sleep(0.4)  # tests ask in a loop, which would take a core from the work that they wait for
        query = """{assetNodeOrError(assetKey: {path: ["%s"]}) {
                       ... on AssetNode {partitionStats {numFailed numMaterialized}}}}"""
        return self.graphql(query % asset)["assetNodeOrError"]["partitionStats"]
