"""Serves the desk, the API and the hooks, from a thread of `up` or `serve`."""

import errno
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ipaddress import IPv4Address

import uvicorn

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.files import write_atomically
from newsposts_dagster.doors.desk.address import address_file
from newsposts_dagster.doors.desk.app import Desk
from newsposts_dagster.runtime.home import Home


@contextmanager
def serve_desk(
    current_home: Callable[[], Home], port: int, dagster_url: str, listen: IPv4Address | None = None
) -> Iterator[str]:
    """Yields its address on this machine."""
    app = Desk(current_home, dagster_url).app()
    host = listen or current_home().config.desk.listen
    try:
        listener = socket.create_server(
            (str(host), port), family=socket.AF_INET6 if host.version == 6 else socket.AF_INET
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Refused(f"port {port} is in use; choose another with --desk-port") from None
        raise Refused(f"the desk cannot listen: {error.strerror}; check desk.listen and --desk-port") from None
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            access_log=False,  # it would hold each sign-in link
            log_config=None,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=3,
        )
    )
    thread = threading.Thread(target=server.run, args=([listener],), name="desk", daemon=True)
    with listener:
        local = "127.0.0.1" if host.is_unspecified else host
        if host.version == 6:
            local = "[::1]" if host.is_unspecified else f"[{host}]"
        url = f"http://{local}:{listener.getsockname()[1]}"
        write_atomically(address_file(current_home()), url.encode())
        thread.start()
        try:
            yield url
        finally:
            address_file(current_home()).unlink(missing_ok=True)
            server.should_exit = True
            thread.join()
