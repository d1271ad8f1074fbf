"""One Socket Mode connection, on slack-sdk's own client. Its owner opens another to replace it."""

import logging
import select
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from slack_sdk.socket_mode.builtin import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse

from newsposts_dagster.clients.slack.api import Slack

Ack = Callable[[dict[str, Any] | None], None]

PING_SECONDS = 3.0  # a socket that has not answered for four times as long is given up

# The SDK logs each failure at length, with the socket's secret address at times. The owner reports them instead.
_quiet = logging.Logger("slack socket", logging.CRITICAL)


class SlackSocket(SocketModeClient):
    def __init__(self, slack: Slack, receive: Callable[[dict[str, Any], Ack], None]) -> None:
        super().__init__("", _quiet, slack.client, auto_reconnect_enabled=False, ping_interval=PING_SECONDS)
        self.slack, self.ending = slack, False

        def on_request(_: object, request: Any) -> None:
            def ack(payload: dict[str, Any] | None) -> None:
                self.send_socket_mode_response(SocketModeResponse(request.envelope_id, payload))

            if request.type in ("interactive", "slash_commands"):
                receive(request.payload, ack)
            else:
                ack(None)

        self.socket_mode_request_listeners.append(on_request)

    def open(self) -> None:
        self.wss_uri = self.slack.socket_url()
        self.connect()

    def connect_to_new_endpoint(self, force: bool = False) -> None:
        """Called when Slack says that it will close the socket. The SDK's own way reads no click meanwhile."""
        self.ending = True

    def is_connected(self) -> bool:
        """The SDK reads on from a socket that was closed without warning, until four pings have gone unanswered."""
        if not (session := self.current_session) or not (open_socket := session.sock):
            return False
        try:  # a peek beneath TLS takes nothing from the reader
            return not select.select([open_socket], [], [], 0)[0] or bool(
                socket.socket.recv(open_socket, 1, socket.MSG_PEEK)
            )
        except TimeoutError:  # the reader took it first
            return True
        except (OSError, ValueError):
            return False

    def disconnect(self) -> None:
        """Wakes the reader, for which the SDK would wait up to 3 s."""
        self.current_session_state.terminated = True
        if (session := self.current_session) and (open_socket := session.sock):
            with suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)
        super().disconnect()
