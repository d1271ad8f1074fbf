"""Socket Mode: clicks, dialogs and slash commands, each of which must be acknowledged within 3 s."""

import contextlib
import json
import logging
import queue
import socket
import threading
import time
import uuid

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from newsposts_dagster_tests.fakes.slack_blocks import nodes, view_error

ACK_SECONDS = 3
CODES = {"🎉": ":tada:", "👍🏼": ":+1::skin-tone-3:", "❤️": ":heart:", "🇫🇷": ":flag-fr:"}
CODES |= {
    "🤔": ":thinking_face:",
    "👩🏽‍💻": ":female-technologist::skin-tone-4:",
    "🫱🏻‍🫲🏿": ":handshake::skin-tone-2-6:",
}
CODES |= {"☃️": ":snowman:", "🇬🇧": ":gb:", "🪉": ":harp:"}


class NoAck(Exception):
    """The member sees a warning icon, and Slack never tries again."""


def with_codes(text):
    for emoji, code in CODES.items():
        text = text.replace(emoji, code)
    return text


class SocketMode:
    trigger_seconds = 3
    while_opening = None  # called during a socket's handshake

    def __init__(self):
        self.sockets, self.triggers, self._tickets, self._acks, self._sockets_server = [], {}, set(), {}, None
        self.views = {}  # the dialogs that are open, by id
        super().__init__()

    def socket_url(self):
        if self._sockets_server is None:
            quiet = logging.Logger("fake slack", logging.CRITICAL)
            self._sockets_server = serve(
                self._talk, "127.0.0.1", 0, process_request=self._opening, logger=quiet, close_timeout=0.1
            )
            threading.Thread(target=self._sockets_server.serve_forever, daemon=True).start()
        self._tickets.add(path := f"/link?ticket={uuid.uuid4()}")
        return f"ws://127.0.0.1:{self._sockets_server.socket.getsockname()[1]}{path}"

    def _opening(self, connection, request):
        if self.while_opening:
            self.while_opening()

    def _talk(self, connection):
        self._tickets.remove(connection.request.path)  # an address is good once
        connection.send(json.dumps({"type": "hello", "num_connections": len(self.sockets) + 1}))
        self.sockets.append(connection)
        with contextlib.suppress(ConnectionClosed):
            for frame in connection:
                ack = json.loads(frame)
                self._acks[connection, ack["envelope_id"]].put(ack.get("payload"))
        self.sockets.remove(connection)

    def drop_sockets(self):
        """With no goodbye."""
        for connection in list(self.sockets):
            with contextlib.suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)

    def ask_to_reconnect(self):
        """Returns the socket, which gets clicks until it is closed."""
        self.sockets[-1].send(json.dumps({"type": "disconnect", "reason": "warning"}))
        return self.sockets[-1]

    def stop(self):
        self.drop_sockets()
        if self._sockets_server:
            self._sockets_server.shutdown()
            self._sockets_server = None
        super().stop()

    def _deliver(self, kind, payload):
        """Returns the payload of the ack. Slack picks any open socket, so here it is the oldest."""
        envelope = {"type": kind, "envelope_id": str(uuid.uuid4()), "accepts_response_payload": True}
        try:
            connection = self.sockets[0]
            self._acks[connection, envelope["envelope_id"]] = acks = queue.Queue()
            connection.send(json.dumps(envelope | {"payload": payload}))
            return acks.get(timeout=ACK_SECONDS)
        except (IndexError, ConnectionClosed, queue.Empty):
            raise NoAck from None

    @staticmethod
    def buttons(message):
        return {button["text"]["text"]: button for button in nodes(message["blocks"], "button")}

    def _trigger(self):
        self.triggers[trigger_id := str(uuid.uuid4())] = {"expires": time.monotonic() + self.trigger_seconds}
        return trigger_id, self.triggers[trigger_id]

    def show_view(self, view_id, view):
        self.views[view_id] = view | {"id": view_id}
        return self.views[view_id]

    def click(self, message, user, label):
        """Returns the click's trigger. A copy of a message stands for a screen that has not caught up."""
        (trigger_id, trigger), button = self._trigger(), self.buttons(message)[label]
        payload = {"type": "block_actions", "user": {"id": user}, "trigger_id": trigger_id, "actions": [button]}
        payload |= {"channel": {"id": message["channel"]}, "message": self._view(message)}
        payload["container"] = {"channel_id": message["channel"], "message_ts": message["ts"]}
        self._deliver("interactive", payload)
        return trigger

    def dialog(self, message, user, label):
        return self._opened(self.click(message, user, label))

    def shortcut(self, user, callback_id):
        trigger_id, trigger = self._trigger()
        payload = {"type": "shortcut", "callback_id": callback_id, "user": {"id": user}, "trigger_id": trigger_id}
        self._deliver("interactive", payload)
        return self._opened(trigger)

    @staticmethod
    def _opened(trigger):
        while "view" not in trigger:
            assert time.monotonic() < trigger["expires"], "no dialog opened"
            time.sleep(0.01)
        return trigger["view"]

    def submit(self, view, user, given=None):
        """Fill fields in by their labels. Returns the errors by label; with none, it closes or is updated."""
        given, fields = given or {}, {block["label"]["text"]: block for block in nodes(view, "input")}
        assert given.keys() <= fields.keys()
        values = {}
        for label, block in fields.items():
            element = block["element"]
            value = given.get(label, element.get("initial_value") or element.get("initial_date_time"))
            if label not in given and "initial_options" in element:
                value = [option["text"]["text"] for option in element["initial_options"]]
            assert value or block.get("optional"), f"Slack would not submit without {label}"
            match element["type"]:
                case "plain_text_input":
                    assert len(value or "") <= element.get("max_length", 3000)
                    state = {"value": with_codes(value) if value else None}
                case "checkboxes":
                    ticked = [o for o in element["options"] if value is True or o["text"]["text"] in (value or ())]
                    state = {"selected_options": ticked}
                case "radio_buttons":
                    state = {"selected_option": next(o for o in element["options"] if value in o["text"]["text"])}
                case "file_input":
                    assert len(value or []) <= element.get("max_files", 10)
                    state = {"files": value or []}
                case "datetimepicker":
                    state = {"selected_date_time": value}
            values[block["block_id"]] = {element["action_id"]: {"type": element["type"], **state}}
        payload = {"type": "view_submission", "user": {"id": user}, "view": view | {"state": {"values": values}}}
        ack = self._deliver("interactive", payload) or {}
        if ack.get("response_action") == "update":
            assert view_error(ack["view"], self.scopes) is None
            self.show_view(view["id"], ack["view"])
        elif not ack:
            self.views.pop(view.get("id"), None)
        errors = ack.get("errors", {})
        labels = {block["block_id"]: label for label, block in fields.items()}
        return {labels[block_id]: error for block_id, error in errors.items()}

    def slash(self, user, text):
        """Returns its answer, or the dialog that it opens."""
        trigger_id, trigger = self._trigger()
        payload = {"command": "/newsposts", "text": text, "user_id": user, "channel_id": "C0REVIEW"}
        ack = self._deliver("slash_commands", payload | {"trigger_id": trigger_id})
        return ack["text"] if ack else self._opened(trigger)
