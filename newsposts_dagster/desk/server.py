"""Serves the outbox's pages and feeds on loopback."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from newsposts_dagster.channels.outbox import outbox_folder
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.runtime.home import Home


class _Pages(SimpleHTTPRequestHandler):
    def log_message(self, *_: Any, **__: Any) -> None:
        pass


@contextmanager
def serve_desk(current_home: Callable[[], Home], port: int, dagster_url: str) -> Iterator[str]:
    folder = outbox_folder(current_home().store.folder)
    folder.mkdir(exist_ok=True)
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), functools.partial(_Pages, directory=str(folder)))
    except OSError:
        raise Refused(f"port {port} is in use; choose another with --desk-port") from None
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
