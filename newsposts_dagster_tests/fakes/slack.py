"""Slack's Web API, with its documented limits."""

import json
import re
import time
from decimal import Decimal

from newsposts_dagster_tests.fakes.server import FakeServer, Response, route

CHANNEL = "C0REVIEW"
ALERTS = "C0ALERTS"
WRITES = "/api/chat\\..*"
PAGE = 15  # a short page need not be the last
USERS_SHOWN = 3  # history cuts the list of who reacted


def failure(code):
    return Response({"ok": False, "error": code})


def texts(node):
    """Every string that a reader would see in these blocks."""
    if isinstance(node, list):
        return [text for child in node for text in texts(child)]
    if not isinstance(node, dict):
        return []
    own = [node[key] for key in ("text", "url") if isinstance(node.get(key), str)]
    return own + texts([child for child in node.values() if isinstance(child, dict | list)])


def _block_error(blocks):
    if len(blocks) > 50 or any(not 1 <= len(text) <= 3000 for text in texts(blocks)):
        return "invalid_blocks"
    return "msg_blocks_too_long" if sum(map(len, texts(blocks))) > 11_000 else None


class FakeSlack(FakeServer):
    token = "xoxb-token-for-tests"

    def __init__(self):
        self.messages = []
        self.private = True
        super().__init__()

    @property
    def settings(self):
        return {"token": self.token, "channel": CHANNEL, "alerts": ALERTS, "api_url": f"{self.url}/api/"}

    @property
    def cards(self):
        return [message for message in self.messages if "metadata" in message]

    @property
    def alerts(self):
        return [message["text"] for message in self.messages if message["channel"] == ALERTS]

    @staticmethod
    def shown(message):
        return "".join(texts(message["blocks"]))

    def card(self, words):
        """The newest card that shows these words."""
        return next(card for card in reversed(self.cards) if words in self.shown(card))

    def react(self, message, user, name="white_check_mark"):
        with self.lock:
            message["reacted"].setdefault(name, []).append(user)

    def guard(self, request):
        if request.bearer != self.token:
            return failure("invalid_auth")
        return failure("channel_not_found") if request.data.get("channel", CHANNEL) not in (CHANNEL, ALERTS) else None

    def _find(self, channel, ts):
        return next((m for m in self.messages if (m["channel"], m["ts"]) == (channel, ts)), None)

    @staticmethod
    def _view(message, *, metadata=False, full=False):
        view = {key: value for key, value in message.items() if key not in ("reacted", "metadata", "channel")}
        if metadata and "metadata" in message:
            view["metadata"] = message["metadata"]
        if message["reacted"]:
            view["reactions"] = [
                {"name": name, "count": len(users), "users": users if full else users[:USERS_SHOWN]}
                for name, users in message["reacted"].items()
            ]
        return view

    @route("POST", "/api/auth.test")
    def auth(self, request):
        return {"ok": True, "user": "newsposts", "user_id": "U0BOT", "bot_id": "B0BOT"}

    @route("POST", "/api/conversations.info")
    def info(self, request):
        return {"ok": True, "channel": {"id": request.data["channel"], "is_private": self.private}}

    @route("POST", "/api/chat.postMessage")
    def post(self, request):
        given = request.data
        if code := _block_error(given.get("blocks", [])) or (None if given.get("text") else "no_text"):
            return failure(code)
        latest = Decimal(self.messages[-1]["ts"]) if self.messages else 0
        message = {**given, "ts": f"{max(Decimal(time.time()), latest + Decimal('0.00001')):.6f}", "bot_id": "B0BOT"}
        if not re.fullmatch(r"[\w-]+", given.get("metadata", {}).get("event_type", "")):
            message.pop("metadata", None)
        self.messages.append(message | {"reacted": {}})
        return {
            "ok": True,
            "channel": given["channel"],
            "ts": message["ts"],
            "message": json.loads(json.dumps(message)),
        }

    @route("POST", "/api/chat.update")
    def update(self, request):
        given = request.data
        if (message := self._find(given["channel"], given["ts"])) is None:
            return failure("message_not_found")
        if code := _block_error(given.get("blocks", [])):
            return failure(code)
        message.update(text=given.get("text"), blocks=given.get("blocks", []))
        return {"ok": True, "channel": given["channel"], "ts": given["ts"]}

    @route("POST", "/api/conversations.history")
    def history(self, request):
        given = request.data
        oldest, start = Decimal(given.get("oldest", 0)), int(given.get("cursor") or 0)
        found = [
            self._view(m, metadata=given.get("include_all_metadata") == "1")
            for m in reversed(self.messages)
            if m["channel"] == given["channel"] and "thread_ts" not in m
            if Decimal(m["ts"]) > oldest or (Decimal(m["ts"]) == oldest and given.get("inclusive") == "1")
        ]
        end = start + min(PAGE, int(given.get("limit", 100)))
        more = end < len(found)
        cursor = {"next_cursor": str(end) if more else ""}
        return {"ok": True, "messages": found[start:end], "has_more": more, "response_metadata": cursor}

    @route("POST", "/api/reactions.get")
    def reactions(self, request):
        given = request.data
        if (message := self._find(given["channel"], given.get("timestamp"))) is None:
            return failure("message_not_found")
        return {"ok": True, "type": "message", "message": self._view(message, full=given.get("full") == "1")}
