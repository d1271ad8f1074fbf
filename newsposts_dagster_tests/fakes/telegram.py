"""Telegram's Bot API: the token in the path, an id for each photo of an album, and no way to read a chat."""

import io
import itertools
import json
import math
import re
import time

import PIL.Image

from newsposts_dagster_tests.fakes.platform import Details, FakePlatform, attached
from newsposts_dagster_tests.fakes.server import Response, route

SEND = r"/bot[^/]+/send(?:Message|Photo|MediaGroup)"
CHAT = -1001234567890
BOT = 7700123
REMOVED = re.compile("[\r\u2028-\u202e\u030a\u0333\u033f]")


def method(name):
    return rf"/bot[^/]+/{name}"


def error(status, description, **parameters):
    body = {"ok": False, "error_code": status, "description": description}
    return Response(body | ({"parameters": parameters} if parameters else {}), status)


def bad(description, **parameters):
    return error(400, f"Bad Request: {description}", **parameters)


def ok(result):
    return {"ok": True, "result": result}


def fields(request):
    """In a multipart request, any value but text is JSON."""
    given = {name: part.content.decode() for name, part in request.parts.items() if not part.filename}
    return {name: value if name == "caption" else json.loads(value) for name, value in given.items()} or request.data


def _cleaned(text):
    return REMOVED.sub("", text).replace("\t", " ").strip()


def _text_fault(given, key):
    if "parse_mode" in given:
        return bad("can't parse entities")
    text = _cleaned(given.get(key, ""))
    if len(text.encode("utf-16-le")) // 2 > (4096 if key == "text" else 1024):
        return bad("message is too long" if key == "text" else "message caption is too long")
    return bad("message text is empty") if key == "text" and not text else None


class FakeTelegram(FakePlatform):
    publishing = "POST", SEND
    searching = None
    takes_replies = True
    takes_images = True

    def __init__(self):
        self.token = f"{BOT}:telegram-token-for-tests"
        self.chat = {"id": CHAT, "type": "channel", "title": "Desk", "username": "desk_news"}
        self.may_post = True
        self.messages = {}  # by id, oldest first
        self._ids = itertools.count(57)
        self._revoked = False
        super().__init__()

    @property
    def settings(self):
        own = {"kind": "telegram", "api_url": self.url, "token": self.token, "chat": "@desk_news"}
        return own | {"min_gap": "0s", "settle": "0s"}

    def _posts(self):
        """The messages of an album show as one post."""
        with self.lock:
            albums = [list(each) for _, each in itertools.groupby(self.messages.values(), lambda each: each["first"])]
            return {",".join(str(each["id"]) for each in album): album for album in albums}

    @property
    def live(self):
        return {id: album[0]["text"] for id, album in self._posts().items()}

    def details(self, post_id):
        posts = self._posts()
        album = posts[post_id]
        parent = next((id for id, each in posts.items() if each[0]["id"] == album[0]["parent"]), album[0]["parent"])
        return Details(parent and str(parent), tuple(each["photo"] for each in album if each["photo"]))

    def notified(self, post_id):
        return re.findall(r"(?<![\w/])@\w{4,32}", self.live[post_id], re.ASCII)

    def throttled(self, until):
        seconds = max(1, math.ceil(until.timestamp() - time.time()))
        return lambda work: error(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)

    def revoke(self):
        self._revoked = True

    def delete_by_hand(self, post_id):
        with self.lock:
            for id in post_id.split(","):
                del self.messages[int(id)]

    def guard(self, request):
        if self._revoked or not request.path.startswith(f"/bot{self.token}/"):
            return error(401, "Unauthorized")
        chat = fields(request).get("chat_id")
        if not request.path.endswith("/getMe") and str(chat) not in (
            str(self.chat["id"]),
            f"@{self.chat.get('username')}",
        ):
            return bad("chat not found")
        if re.fullmatch(SEND, request.path) and not self.may_post:
            return bad("need administrator rights in the channel chat")
        return None

    @route("POST", method("getMe"))
    def me(self, request):
        return ok({"id": BOT, "is_bot": True, "username": "desk_bot"})

    @route("POST", method("getChat"))
    def get_chat(self, request):
        return ok(self.chat)

    @route("POST", method("getChatMember"))
    def member(self, request):
        if request.data["user_id"] != BOT:
            return bad("user not found")
        return ok({"status": "administrator", "can_post_messages": self.may_post})

    def _add(self, given, contents):
        """`contents` has each message's text and photo."""
        parent = given.get("reply_parameters", {}).get("message_id")
        if parent and parent not in self.messages:
            return bad("message to be replied not found")
        for _, photo in contents:
            sides = PIL.Image.open(io.BytesIO(photo)).size if photo else (1, 1)
            if sum(sides) > 10_000 or max(sides) > 20 * min(sides):
                return bad("PHOTO_INVALID_DIMENSIONS")
        ids = [next(self._ids) for _ in contents]
        for id, (text, photo) in zip(ids, contents, strict=True):
            own = {"id": id, "first": ids[0], "text": _cleaned(text), "photo": photo and attached(photo, "")}
            self.messages[id] = own | {
                "parent": parent,
                "preview": given.get("link_preview_options"),
                "at": time.time(),
            }
        sent = [{"message_id": id, "date": int(time.time()), "chat": self.chat} for id in ids]
        return ok(sent if len(sent) > 1 else sent[0])

    @route("POST", method("sendMessage"))
    def send_message(self, request):
        given = fields(request)
        return _text_fault(given, "text") or self._add(given, [(given["text"], None)])

    @route("POST", method("sendPhoto"))
    def send_photo(self, request):
        given = fields(request)
        if "photo" not in request.parts:
            return bad("there is no photo in the request")
        content = given.get("caption", ""), request.parts["photo"].content
        return _text_fault(given, "caption") or self._add(given, [content])

    @route("POST", method("sendMediaGroup"))
    def send_album(self, request):
        given, files = fields(request), {f"attach://{name}": part.content for name, part in request.parts.items()}
        media = given["media"]
        if not 2 <= len(media) <= 10 or any(each["type"] != "photo" or each["media"] not in files for each in media):
            return bad("can't parse InputMedia")
        fault = next(filter(None, (_text_fault(each, "caption") for each in media)), None)
        return fault or self._add(given, [(each.get("caption", ""), files[each["media"]]) for each in media])

    @route("POST", method("editMessage(Text|Caption)"))
    def edit(self, request, what):
        given, key = request.data, what.lower()
        if not (message := self.messages.get(given["message_id"])):
            return bad("message to edit not found")
        if bool(message["photo"]) != (key == "caption"):
            return bad(f"there is no {key} in the message to edit")
        if fault := _text_fault(given, key):
            return fault
        changed = {"text": _cleaned(given[key]), "preview": given.get("link_preview_options")}
        if message | changed == message:
            return bad("message is not modified: specified new message content and reply markup are exactly the same")
        message |= changed
        return ok({"message_id": message["id"], "chat": self.chat})

    @route("POST", method("deleteMessage"))
    def delete(self, request):
        if not (message := self.messages.get(request.data["message_id"])):
            return bad("message to delete not found")
        if time.time() - message["at"] > 48 * 3600:
            return bad("message can't be deleted")
        del self.messages[message["id"]]
        return ok(True)
