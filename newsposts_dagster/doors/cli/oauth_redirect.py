"""Waits for a browser to come back from a consent page: on loopback, or as an address that the user pastes."""

import os
import queue
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.cli.output import say
from newsposts_dagster.publishing.connect import SignIn

MINUTES = 10


def _listen(sign_in: SignIn, answers: queue.Queue[str]) -> ThreadingHTTPServer | None:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            ours = sign_in.is_answered_by(self.path)
            self.send_response(200 if ours else 400)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"Close this tab and return to the terminal." if ours else b"This is not the sign-in.")
            if ours:
                answers.put(self.path)

        def log_message(self, format: str, *args: object) -> None:
            """The request line holds the code."""

    address = urlsplit(sign_in.page.redirect_url)
    if address.scheme != "http" or address.hostname not in ("localhost", "127.0.0.1"):
        return None
    try:
        return ThreadingHTTPServer(("127.0.0.1", address.port or 80), Handler)
    except OSError as error:
        say(f"Cannot listen on port {address.port or 80} ({error.strerror}), so the address has to be pasted.")
        return None


def _read_paste(answers: queue.Queue[str], only_way: bool) -> None:
    # Unbuffered: Python cannot exit while a thread waits inside sys.stdin.
    with suppress(OSError), os.fdopen(0, "rb", buffering=0, closefd=False) as typed:
        if pasted := next(filter(bytes.strip, typed), None):
            answers.put(pasted.decode(errors="replace"))
    if only_way:
        answers.put("")


def visit(sign_in: SignIn) -> str:
    answers: queue.Queue[str] = queue.Queue()
    with ExitStack() as stack:
        if server := _listen(sign_in, answers):
            stack.enter_context(server)
            threading.Thread(target=server.serve_forever, daemon=True).start()
            stack.callback(server.shutdown)
        say(f"Open this address and approve. The app must list {sign_in.page.redirect_url} as a redirect URL.")
        if advice := sign_in.page.advice:
            say(advice)
        say(f"\n{sign_in.page.url}\n")
        if server:
            say("If the browser ends on a page that does not load, paste that page's address here.")
        else:
            say(
                "The browser then goes to the redirect URL, which probably will not load. Paste its whole address here."
            )
        threading.Thread(target=_read_paste, args=[answers, server is None], daemon=True).start()
        try:
            address = answers.get(timeout=MINUTES * 60)
        except queue.Empty:
            raise Refused(f"nobody signed in within {MINUTES} minutes") from None
    if not address:
        raise Refused("no address was pasted")
    return address
