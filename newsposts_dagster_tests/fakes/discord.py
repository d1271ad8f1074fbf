"""Discord: Markdown as its apps show it, pings unless they are turned off, nonces, and webhooks that cannot search."""

import json
import re
import time

from newsposts_dagster_tests.fakes.platform import Details, FakePlatform, attached
from newsposts_dagster_tests.fakes.server import Response, route

SERVER, CHANNEL, BOT, HOOK = "900000000000000001", "900000000000000042", "900000000000000007", "900000000000000009"
PLACE = rf"/api/v10/channels/{CHANNEL}"
MESSAGES = f"{PLACE}/messages"
WEBHOOK = r"/api/v10/webhooks/\d+/[\w-]+"
MESSAGE = rf"(?:{PLACE}|{WEBHOOK})/messages/(\d+)"
NONCE_LASTS = 120  # seconds

_TOKEN = re.compile(
    r"\\(?P<escaped>[^0-9A-Za-z\s])"
    r"|(?P<link>https?://[^\s<]+[^<.,:;\"')\]\s])"
    r"|<@&?(?P<mention>\d+)>"
    r"|(?P<markup>[*_~`]|\|\||\[(?=[^\n]*\]\()|<(?=[#:/ta]|https?:)|:[a-z_]+:|@(?=everyone|here)"
    r"|^ *(?:#{1,3}|-#?|>{1,3}|\d+\.) )",
    re.MULTILINE,
)


def shown(content, names=None):
    """What a reader sees. Anything that an app might take for markup shows as a sign that no test expects."""

    def show(token):
        if token["mention"]:
            return f"@{(names or {}).get(token['mention'], 'unknown-user')}"
        return token["escaped"] or token["link"] or "⟦markup⟧"

    return _TOKEN.sub(show, content)


def error(status, code, message="An error occurred"):
    return Response({"code": code, "message": message}, status)


def _pings(given, by_default):
    allowed, content = given.get("allowed_mentions", {"parse": by_default}), given["content"]
    found = {"everyone": re.findall("@(everyone|here)", content)}
    found |= {"users": re.findall(r"<@!?(\d+)>", content), "roles": re.findall(r"<@&(\d+)>", content)}
    return [
        name
        for kind, names in found.items()
        for name in names
        if kind in allowed.get("parse", ()) or name in allowed.get(kind, ())
    ]


def _fits(content):
    return len(content.encode("utf-16-le")) // 2 <= 2000


class FakeDiscord(FakePlatform):
    publishing = "POST", MESSAGES
    searching = "GET", MESSAGES
    safe_to_repeat = True
    takes_replies = True
    takes_images = True

    def __init__(self):
        self.token = "OTAwMDAwMDAwMDAwMDAwMDA3.discord-token-for-tests"
        self.hooks = {HOOK: "discord-webhook-token-for-tests"}
        self.hook_channel = CHANNEL
        self.type = 0
        self.reads_history = True
        self.names = {}  # of users and roles, by id
        self.messages = {}  # by id, oldest first
        self._nonces = {}
        self._last_id = 0
        self._revoked = False
        super().__init__()

    @property
    def settings(self):
        own = {"kind": "discord", "api_url": f"{self.url}/api/v10", "token": self.token, "channel_id": CHANNEL}
        return own | {"min_gap": "0s", "settle": "0s"}

    def hook_settings(self, id=HOOK):
        url = f"{self.url}/api/v10/webhooks/{id}/{self.hooks[id]}"
        return {"kind": "discord", "webhook_url": url, "min_gap": "0s", "settle": "0s"}

    @property
    def live(self):
        with self.lock:
            return {id: shown(message["content"], self.names) for id, message in self.messages.items()}

    def details(self, post_id):
        return Details(self.messages[post_id]["parent"], self.messages[post_id]["images"])

    def notified(self, post_id):
        return self.messages[post_id]["pings"]

    def throttled(self, until):
        body = {"message": "You are being rate limited.", "retry_after": until.timestamp() - time.time()}
        return lambda work: Response(body | {"global": False}, 429, {"Retry-After": 1})

    def revoke(self):
        self._revoked = True

    def delete_by_hand(self, post_id):
        with self.lock:
            del self.messages[post_id]

    def add(self, content, author=BOT, **more):
        with self.lock:
            self._last_id = max(self._last_id + 1, (int(time.time() * 1000) - 1420070400000) << 22)
            usual = {"parent": None, "images": (), "pings": [], "flags": 0, "reactions": [], "at": time.time()}
            message = {"id": str(self._last_id), "content": content.strip(), "author": author} | usual | more
            self.messages[message["id"]] = message
            return message

    @staticmethod
    def _hook(request):
        return re.match(r"/api/v10/webhooks/(\d+)/([^/]+)", request.path)

    def _author(self, request):
        return hook[1] if (hook := self._hook(request)) else BOT

    def guard(self, request):
        if not re.fullmatch(r"DiscordBot \(.+, .+\)", request.headers.get("User-Agent", "")):
            return error(403, 40333, "internal network error")
        if hook := self._hook(request):
            if self._revoked or hook[1] not in self.hooks:
                return error(404, 10015, "Unknown Webhook")
            return None if hook[2] == self.hooks[hook[1]] else error(401, 50027, "Invalid Webhook Token")
        if self._revoked or request.headers.get("Authorization") != f"Bot {self.token}":
            return error(401, 0, "401: Unauthorized")
        is_elsewhere = "/channels/" in request.path and not re.match(PLACE, request.path)
        return error(404, 10003, "Unknown Channel") if is_elsewhere else None

    def _view(self, message):
        view = {"id": message["id"], "channel_id": CHANNEL, "author": {"id": message["author"]}}
        view |= {"content": message["content"].replace("\u200b", ""), "flags": message["flags"]}
        view |= {"attachments": [{"id": str(n), "description": alt} for n, (_, alt) in enumerate(message["images"])]}
        view |= {"message_reference": {"message_id": message["parent"]}} if message["parent"] else {}
        return view | ({"reactions": message["reactions"]} if message["reactions"] else {})

    @route("GET", "/api/v10/users/@me")
    def me(self, request):
        return {"id": BOT, "bot": True}

    @route("GET", PLACE)
    def channel(self, request):
        last = str(self._last_id) if self._last_id else None
        return {"id": CHANNEL, "guild_id": SERVER, "type": self.type, "last_message_id": last}

    @route("GET", WEBHOOK)
    def webhook(self, request):
        hook = self._hook(request)
        return {"id": hook[1], "token": hook[2], "channel_id": self.hook_channel, "guild_id": SERVER}

    @route("POST", f"(?:{MESSAGES}|{WEBHOOK})")
    def create(self, request):
        parts, is_hook = request.parts, bool(self._hook(request))
        given = json.loads(parts["payload_json"].content if parts else request.body)
        if is_hook:
            given = {key: value for key, value in given.items() if key not in ("nonce", "message_reference")}
        if self.type == 15 and "thread_id" not in request.query:
            return error(400, 220001 if is_hook else 50008)
        parent, nonce = given.get("message_reference", {}).get("message_id"), given.get("nonce", "")
        alts = {f"files[{each['id']}]": each.get("description", "") for each in given.get("attachments", ())}
        images = tuple(attached(part.content, alts.get(name)) for name, part in parts.items() if part.filename)
        if not given.get("content", "").strip() and not images:
            return error(400, 50006, "Cannot send an empty message")
        is_valid = _fits(given["content"]) and len(nonce) <= 25 and all(len(alt) <= 1024 for alt in alts.values())
        if not is_valid or (parent and parent not in self.messages) or not alts.keys() <= parts.keys():
            return error(400, 50035, "Invalid Form Body")
        if parent and not self.reads_history:
            return error(400, 160002, "Cannot reply without permission to read message history")
        earlier = given.get("enforce_nonce") and self._nonces.get(nonce)
        if earlier and time.time() - earlier["at"] < NONCE_LASTS and earlier["id"] in self.messages:
            return self._view(earlier)
        pings = _pings(given, ["users"] if is_hook else ["users", "roles", "everyone"])
        own = {"parent": parent, "images": images, "pings": pings, "flags": given.get("flags", 0)}
        message = self.add(given["content"], self._author(request), thread=request.query.get("thread_id"), **own)
        self._nonces[nonce] = message
        return Response(b"", 204) if is_hook and request.query.get("wait") != "true" else self._view(message)

    @route("GET", MESSAGES)
    def history(self, request):
        if (limit := int(request.query.get("limit", 50))) > 100:
            return error(400, 50035, "Invalid Form Body")
        later = [each for each in self.messages.values() if int(each["id"]) > int(request.query["after"])]
        return [self._view(each) for each in reversed(later[:limit])] if self.reads_history else []

    def _refusal(self, request, id):
        """A webhook knows only its own messages."""
        message, is_hook = self.messages.get(id), self._hook(request)
        if request.method == "GET" and not (is_hook or self.reads_history):
            return error(403, 50001, "Missing Access")
        is_own = message and message["author"] == self._author(request)
        if not message or (is_hook and not (is_own and message["thread"] == request.query.get("thread_id"))):
            return error(404, 10008, "Unknown Message")
        if not is_own and request.method != "GET":
            return error(403, 50005 if request.method == "PATCH" else 50013)
        return None

    @route("GET", MESSAGE)
    def read(self, request, id):
        return self._refusal(request, id) or self._view(self.messages[id])

    @route("PATCH", MESSAGE)
    def edit(self, request, id):
        if refusal := self._refusal(request, id):
            return refusal
        given, message = request.data, self.messages[id]
        if not _fits(given["content"]):
            return error(400, 50035, "Invalid Form Body")
        message |= {"content": given["content"].strip(), "pings": _pings(given, ["users", "roles", "everyone"])}
        if "attachments" in given:
            message["images"] = tuple(message["images"][int(each["id"])] for each in given["attachments"])
        return self._view(message)

    @route("DELETE", MESSAGE)
    def delete(self, request, id):
        return self._refusal(request, id) or (self.messages.pop(id) and Response(b"", 204))

    @route("POST", rf"{MESSAGES}/(\d+)/crosspost")
    def crosspost(self, request, id):
        if refusal := self._refusal(request, id):
            return refusal
        if self.type != 5:
            return error(400, 50068, "Invalid message type")
        if self.messages[id]["flags"] & 1:
            return error(400, 40033, "This message has already been crossposted.")
        self.messages[id]["flags"] |= 1
        return self._view(self.messages[id])


class FakeDiscordWebhook(FakeDiscord):
    publishing = "POST", WEBHOOK
    searching = None
    safe_to_repeat = False
    takes_replies = False

    @property
    def settings(self):
        return self.hook_settings()
