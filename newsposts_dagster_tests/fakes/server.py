"""The base of every fake: a loopback HTTP server with routes, a log of requests, and faults on demand."""

import contextlib
import json
import re
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from email.parser import BytesHeaderParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit


class Part(NamedTuple):
    content: bytes
    filename: str | None
    media_type: str


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    @property
    def data(self):
        """The query and the JSON or form body together."""
        if "json" in self.headers.get("Content-Type", ""):
            return self.query | json.loads(self.body or b"{}")
        return self.query | dict(parse_qsl(self.body.decode(errors="replace")))

    @property
    def parts(self):
        """A multipart body's fields by name. Empty for any other body."""
        boundary, found = self.headers.get_boundary(), {}
        for section in (b"\r\n" + self.body).split(f"\r\n--{boundary}".encode())[1:-1] if boundary else ():
            lines, _, content = section[2:].partition(b"\r\n\r\n")
            head = BytesHeaderParser().parsebytes(lines)
            name = head.get_param("name", header="content-disposition")
            found[name] = Part(content, head.get_filename(), head.get_content_type())
        return found

    @property
    def bearer(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ")


@dataclass
class Response:
    body: object = b""  # bytes and text as they are, an iterator piece by piece, anything else as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)


# A fault is given the work that the server would do, and returns a response, or None to drop the connection.
Fault = Callable[[Callable[[], Response]], Response | None]


def drop_before(work):
    return None


def drop_after(work):
    work()


def answer(status, body=b"", **headers):
    return lambda work: Response(body, status, {name.replace("_", "-"): value for name, value in headers.items()})


def answer_after(status, body=b""):
    return lambda work: work() and Response(body, status)


def land_late(seconds):
    """A gateway gives up at once, and the write happens later."""

    def fault(work):
        timer = threading.Timer(seconds, work)
        timer.daemon = True
        timer.start()
        return Response(b"", 504)

    return fault


def stall(seconds):
    return lambda work: time.sleep(seconds) or work()


def route(method, pattern):
    def mark(function):
        function.route = method, re.compile(pattern)
        return function

    return mark


class _Server(ThreadingHTTPServer):
    """Sleeps until a connection comes. `serve_forever` polls, which costs either CPU or a slow stop."""

    request_queue_size = 256

    def start(self):
        self._stopping = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        while not self._stopping:
            self.handle_request()

    def stop(self):
        if not self._stopping:
            self._stopping = True
            with socket.socket() as waker:  # with no look-up, since a test may have stubbed the resolver
                waker.connect(self.server_address)
            self._thread.join()
            self.server_close()


class FakeServer:
    def __init__(self):
        self.requests = []
        self.lock = threading.RLock()
        self._faults = []
        methods = (getattr(type(self), name) for name in dir(type(self)))
        self._routes = [method for method in methods if hasattr(method, "route")]
        self.port = 0
        self.start()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        fake = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                parts = urlsplit(self.path)
                length = int(self.headers.get("Content-Length", 0))
                if len(body := self.rfile.read(length)) < length:
                    return  # the client was killed halfway
                response = fake.handle(
                    Request(self.command, parts.path, dict(parse_qsl(parts.query)), self.headers, body)
                )
                with contextlib.suppress(OSError):
                    self.connection.shutdown(socket.SHUT_RDWR) if response is None else self.send(response)

            def send(self, response):
                body, kind = response.body, "text/html; charset=utf-8"
                if isinstance(body, dict | list):
                    body, kind = json.dumps(body), "application/json"
                body = body.encode() if isinstance(body, str) else body
                self.send_response(response.status)
                length = {"Content-Length": len(body)} if isinstance(body, bytes) else {}
                for name, value in {"Content-Type": kind, **length, **response.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                for piece in [body] if isinstance(body, bytes) else body:
                    self.wfile.write(piece)

            do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve

            def log_message(self, *args):
                pass

        self._server = _Server(("127.0.0.1", self.port), Handler)
        self.port = self._server.server_port
        self._server.start()

    def stop(self):
        """Connections are refused until `start`."""
        self._server.stop()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    def inject(self, method, pattern, fault: Fault, times=1):
        """Apply a fault to the next matching requests; with `times=None`, to all of them until `heal`."""
        self._faults.append([method, re.compile(pattern), fault, times])

    def inject_nth(self, method, pattern, number, fault: Fault):
        self.inject(method, pattern, lambda work: work(), number - 1)
        self.inject(method, pattern, fault)

    def heal(self):
        self._faults.clear()

    def calls(self, method, pattern):
        return [r for r in self.requests if r.method == method and re.fullmatch(pattern, r.path)]

    def fault_for(self, request) -> Fault | None:
        for planned in self._faults:
            method, pattern, fault, times = planned
            if times != 0 and re.fullmatch(method, request.method) and pattern.fullmatch(request.path):
                planned[3] = times and times - 1
                return fault
        return None

    def handle(self, request):
        with self.lock:
            self.requests.append(request)
            fault = self.fault_for(request)
        return fault(lambda: self._work(request)) if fault else self._work(request)

    def guard(self, request) -> Response | None:
        """A refusal that comes before any route, such as a bad token."""
        return None

    def _work(self, request):
        with self.lock:
            if refusal := self.guard(request):
                return refusal
            for function in self._routes:
                method, pattern = function.route
                if method == request.method and (match := pattern.fullmatch(request.path)):
                    result = function(self, request, *match.groups())
                    return result if isinstance(result, Response) else Response(result)
        return Response({"error": "Not found"}, 404)
