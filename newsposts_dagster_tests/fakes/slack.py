"""Slack's Web API, with its documented limits. `slack_socket` adds what members do with buttons."""

import json
import mimetypes
import re
import time
import uuid
from collections import defaultdict
from decimal import Decimal

from newsposts_dagster_tests.fakes.server import FakeServer, Response, route
from newsposts_dagster_tests.fakes.slack_blocks import message_error, nodes, texts, view_error
from newsposts_dagster_tests.fakes.slack_socket import SocketMode, with_codes

CHANNEL = "C0REVIEW"
ALERTS = "C0ALERTS"
WRITES = "/api/chat\\..*"
USERS_SHOWN = 3  # history cuts the list of who reacted
PER_MINUTE = {
    **dict.fromkeys(("chat.update", "conversations.history", "conversations.replies", "reactions.get"), 50),
    **{"apps.connections.open": 50, "chat.postEphemeral": 100, "views.open": 100, "views.update": 100},
    **{"files.getUploadURLExternal": 100, "files.completeUploadExternal": 100, "files.info": 100},
}


def failure(code):
    return Response({"ok": False, "error": code})


def rewritten(typed):
    """What Slack makes of a person's message."""

    def token(match):
        if match["url"]:
            return f"<{match[0]}>"
        return f"<mailto:{match[0]}|{match[0]}>" if "@" in match[0] else f"<http://{match[0]}|{match[0]}>"

    text = typed.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    text = re.sub(r"(?P<url>https?://[^\s`]+)|(\w+@)?\w+\.(ai|com|example)\b", token, text)
    return with_codes(text).replace("@desk", "<@U0EDITOR>").replace("#general", "<#C0GENERAL|general>")


class FakeSlack(SocketMode, FakeServer):
    token = "xoxb-token-for-tests"
    app_token = "xapp-token-for-tests"
    page = 15  # a short page need not be the last

    def __init__(self):
        self.messages = []
        self.channels = {CHANNEL, ALERTS}
        self.whispers = []
        self.images = set()  # the addresses that Slack can fetch
        self.files = {}
        self.scans = 0  # how many messages are refused before an uploaded file can be shown
        self.scopes = ["chat:write", "groups:history", "reactions:read", "files:write", "files:read"]
        self.private = True
        self.called = defaultdict(list)  # when each method was answered
        super().__init__()

    @property
    def settings(self):
        return {"token": self.token, "channel": CHANNEL, "alerts": ALERTS, "api_url": f"{self.url}/api/"}

    @property
    def cards(self):
        return [
            message for message in self.messages if message.get("metadata", {}).get("event_type") == "review_requested"
        ]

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

    def unreact(self, message, user, name="white_check_mark"):
        with self.lock:
            message["reacted"][name].remove(user)

    def file(self, name, content, **changes):
        """One that a member has uploaded, as Slack describes it."""
        file_id, kind = f"F{len(self.files):010}", mimetypes.guess_type(name)[0] or "application/octet-stream"
        url = f"{self.url}/files-pri/{file_id}"
        info = {"id": file_id, "name": name, "mimetype": kind, "size": len(content), "url_private_download": url}
        self.files[file_id] = {"content": content, "info": info | changes}
        return info | changes

    def say(self, user, typed, thread=None, files=()):
        """A person's message in the review channel, or in a message's thread."""
        with self.lock:
            where = {"thread_ts": thread["ts"]} if thread else {}
            where |= {"files": list(files), "subtype": "file_share"} if files else {}
            return self._add({"channel": CHANNEL, "user": user, "text": rewritten(typed), **where})

    def thread(self, message):
        return [reply for reply in self.messages if reply.get("thread_ts") == message["ts"]]

    def answers(self, message):
        return [self.shown(reply) for reply in self.thread(message) if "bot_id" in reply]

    def _add(self, message):
        latest = Decimal(self.messages[-1]["ts"]) if self.messages else 0
        ts = f"{max(Decimal(time.time()), latest + Decimal('0.00001')):.6f}"
        self.messages.append(message | {"ts": ts, "reacted": {}})
        return self.messages[-1]

    def pictures(self, message):
        """The bytes, or the address, behind each image."""
        images = nodes(message["blocks"], "image")
        return [image.get("image_url") or self.files[image["slack_file"]["id"]]["content"] for image in images]

    def _can_show(self, image):
        if "slack_file" not in image:
            return image["image_url"] in self.images
        file = self.files.get(image["slack_file"]["id"], {})
        if "image_url" in image or "scans" not in file:
            return False
        file["scans"] -= 1
        return file["scans"] < 0 and file["content"].startswith((b"\x89PNG", b"\xff\xd8", b"GIF8"))

    def _block_error(self, blocks):
        return message_error(blocks) if all(map(self._can_show, nodes(blocks, "image"))) else "invalid_blocks"

    def guard(self, request):
        if request.path.startswith(("/upload/", "/files-pri/")):
            return None
        if request.bearer != (self.app_token if request.path.endswith("connections.open") else self.token):
            return failure("invalid_auth")
        method = request.path.removeprefix("/api/")
        if (
            method.startswith("files.")
            and ("files:read" if method == "files.info" else "files:write") not in self.scopes
        ):
            return failure("missing_scope")
        recent = [at for at in self.called[method] if at > time.monotonic() - 60]
        if method in PER_MINUTE and len(recent) >= PER_MINUTE[method]:
            wait = int(recent[0] + 61 - time.monotonic())
            return Response({"ok": False, "error": "ratelimited"}, 429, {"Retry-After": wait})
        self.called[method].append(time.monotonic())
        return failure("channel_not_found") if request.data.get("channel", CHANNEL) not in self.channels else None

    def _find(self, channel, ts):
        return next((m for m in self.messages if (m["channel"], m["ts"]) == (channel, ts)), None)

    def _view(self, message, *, metadata=False, full=False):
        view = {key: value for key, value in message.items() if key not in ("reacted", "metadata", "channel")}
        if metadata and "metadata" in message:
            view["metadata"] = message["metadata"]
        if replies := self.thread(message):
            users = list(dict.fromkeys(reply["user"] for reply in replies))[:5]
            view |= {"thread_ts": message["ts"], "reply_count": len(replies), "reply_users": users}
            view["latest_reply"] = replies[-1]["ts"]
        if any(message["reacted"].values()):
            view["reactions"] = [
                {"name": name, "count": len(users), "users": users if full else users[:USERS_SHOWN]}
                for name, users in message["reacted"].items()
                if users
            ]
        return view

    @route("POST", "/api/auth.test")
    def auth(self, request):
        me = {"ok": True, "user": "newsposts", "user_id": "U0BOT", "bot_id": "B0BOT"}
        return Response(me, headers={"x-oauth-scopes": ",".join(self.scopes)})

    @route("POST", "/api/files.getUploadURLExternal")
    def begin_upload(self, request):
        if not (request.data.get("filename") and int(request.data.get("length", 0))):
            return failure("invalid_arguments")
        self.files[file_id := f"F{len(self.files):010}"] = {"length": int(request.data["length"])}
        return {"ok": True, "file_id": file_id, "upload_url": f"{self.url}/upload/{file_id}"}

    @route("POST", r"/upload/(\w+)")
    def upload(self, request, file_id):
        self.files[file_id]["content"] = request.body
        return f"OK - {len(request.body)}"

    @route("POST", "/api/files.completeUploadExternal")
    def complete_upload(self, request):
        given = json.loads(request.data["files"])
        for file in (self.files.get(each["id"], {}) for each in given):
            if "scans" in file or len(file.get("content", b"")) != file.get("length"):
                return failure("file_not_found")
            file["scans"] = self.scans
        return {"ok": True, "files": given}

    @route("POST", "/api/files.info")
    def file_info(self, request):
        info = self.files.get(request.data["file"], {}).get("info")
        return {"ok": True, "file": info} if info else failure("file_not_found")

    @route("GET", r"/files-pri/(\w+)")
    def download(self, request, file_id):
        if request.bearer != self.token or "files:read" not in self.scopes:
            return "<!DOCTYPE html><title>Sign in</title>"
        file = self.files[file_id]
        return Response(file["content"], headers={"Content-Type": file["info"]["mimetype"]})

    @route("POST", "/api/conversations.info")
    def info(self, request):
        return {"ok": True, "channel": {"id": request.data["channel"], "is_private": self.private}}

    @route("POST", "/api/chat.postMessage")
    def post(self, request):
        given = request.data
        if code := self._block_error(given.get("blocks", [])) or (None if given.get("text") else "no_text"):
            return failure(code)
        if "thread_ts" in given and not self._find(given["channel"], given["thread_ts"]):
            return failure("thread_not_found")
        message = self._add({**given, "user": "U0BOT", "bot_id": "B0BOT"})
        if not re.fullmatch(r"[\w-]+", given.get("metadata", {}).get("event_type", "")):
            message.pop("metadata", None)
        return {"ok": True, "channel": given["channel"], "ts": message["ts"], "message": self._view(message)}

    @route("POST", "/api/chat.postEphemeral")
    def whisper(self, request):
        given = request.data
        if code := self._block_error(given.get("blocks", [])):
            return failure(code)
        self.whispers.append((given["user"], "".join(texts(given.get("blocks", []))) or given["text"]))
        return {"ok": True, "message_ts": f"{time.time():.6f}"}

    @route("POST", "/api/views.open")
    def open_view(self, request):
        view, trigger = request.data["view"], self.triggers.get(request.data["trigger_id"])
        if trigger is None:
            return failure("invalid_trigger_id")
        if "view" in trigger:
            return failure("exchanged_trigger_id")
        if time.monotonic() > trigger["expires"]:
            return failure("expired_trigger_id")
        if code := view_error(view, self.scopes):
            return failure(code)
        trigger["view"] = self.show_view(f"V{uuid.uuid4().hex[:8]}", view)
        return {"ok": True, "view": trigger["view"]}

    @route("POST", "/api/views.update")
    def update_view(self, request):
        view_id, view = request.data["view_id"], request.data["view"]
        if code := view_error(view, self.scopes) if view_id in self.views else "not_found":
            return failure(code)
        return {"ok": True, "view": self.show_view(view_id, view)}

    @route("POST", "/api/apps.connections.open")
    def open_socket(self, request):
        return {"ok": True, "url": self.socket_url()}

    @route("POST", "/api/chat.update")
    def update(self, request):
        given = request.data
        if (message := self._find(given["channel"], given["ts"])) is None:
            return failure("message_not_found")
        if code := self._block_error(given.get("blocks", [])):
            return failure(code)
        if len(given.get("text", "")) > 4000:
            return failure("msg_too_long")
        if nodes(message.get("blocks", []), "rich_text") and not nodes(given.get("blocks", []), "rich_text"):
            return failure("block_mismatch")
        message.update(text=given.get("text"), blocks=given.get("blocks", []))
        return {"ok": True, "channel": given["channel"], "ts": given["ts"]}

    @route("POST", "/api/conversations.history")
    def history(self, request):
        given = request.data
        oldest = Decimal(given.get("oldest", 0))
        found = [
            m
            for m in reversed(self.messages)
            if m["channel"] == given["channel"] and "thread_ts" not in m
            if Decimal(m["ts"]) > oldest or (Decimal(m["ts"]) == oldest and given.get("inclusive") == "1")
        ]
        return self._page(given, found)

    @route("POST", "/api/conversations.replies")
    def replies(self, request):
        if (parent := self._find(request.data["channel"], request.data["ts"])) is None:
            return failure("thread_not_found")
        return self._page(request.data, self.thread(parent), [parent])

    def _page(self, given, found, on_every_page=()):
        start = int(given.get("cursor") or 0)
        end = start + min(self.page, int(given.get("limit", 100)))
        more, metadata = end < len(found), given.get("include_all_metadata") == "1"
        messages = [self._view(m, metadata=metadata) for m in [*on_every_page, *found[start:end]]]
        cursor = {"next_cursor": str(end) if more else ""}
        return {"ok": True, "messages": messages, "has_more": more, "response_metadata": cursor}

    @route("POST", "/api/reactions.get")
    def reactions(self, request):
        given = request.data
        if (message := self._find(given["channel"], given.get("timestamp"))) is None:
            return failure("message_not_found")
        return {"ok": True, "type": "message", "message": self._view(message, full=given.get("full") == "1")}
