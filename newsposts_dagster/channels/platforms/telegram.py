"""A Telegram channel or group, through a bot. Nothing can be read back, so a lost reply needs a person."""

import json
import re
import unicodedata
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from pydantic import Field, SecretStr, field_validator

from newsposts_dagster.channels.base import Channel, Delivery, Session
from newsposts_dagster.channels.outcomes import Blocked, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.toolkit.images import approved_image, as_file
from newsposts_dagster.channels.toolkit.responses import describe, dig, fields_of, rate_limited
from newsposts_dagster.clients.http.wire import Response
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.post_parts import PostImage
from newsposts_dagster.core import secrets
from newsposts_dagster.core.clock import now, retry_after
from newsposts_dagster.core.settings import Secret, ServiceUrl
from newsposts_dagster.core.text import utf16_length
from newsposts_dagster.rules.links import find_links, links_to
from newsposts_dagster.rules.links_and_mentions import blank

WIDEST = 20  # of a photo, as its longer side over its shorter
MOST_PIXELS = 10_000  # its width plus its height
DROPPED_REQUEST_WAIT = 5  # the `retry_after` of a request that the server gave up on, and may have carried out
NO_SEARCH = "a bot cannot read its chat, so look for the post in Telegram"

_MENTION = re.compile(r"(?<!\w)@[A-Za-z0-9_]{3,32}(?!\w)")
_DROPPED = re.compile("[\u2028-\u202e\u030a\u0333\u033f]")  # the server removes these from any text
# Telegram labels unusual faults 400 too, so only these words prove that nothing was written.
_ABOUT_THE_CHAT = re.compile(r"chat not found|administrator rights|(not enough|no) rights|chat_write_forbidden", re.I)
_ABOUT_THE_POST = re.compile(
    r"can't parse|too long|text is empty|must be non-empty|message to be replied not found|replied message not found"
    r"|photo_invalid|image_process_failed|too big|webpage_url_invalid",
    re.I,
)


class Telegram(Channel):
    token: Secret = Field(description="The bot's token, from @BotFather.")
    chat: str = Field(
        coerce_numbers_to_str=True,
        pattern=r"^(@[A-Za-z0-9_]+|-?[0-9]+)$",
        description='A public name in quotes, such as `"@example"`, or the numeric id of a private channel or group.',
    )
    api_url: ServiceUrl = Field("https://api.telegram.org", description="The API's address.")

    limit = 4096
    limit_with_images = 1024
    longest_alt = 0
    utm_source = "telegram"
    after_lost_reply = "a person is asked at once, since a bot cannot search a chat"
    repeat_rule = "Telegram takes the same text again, and notifies subscribers again"
    cannot_attach = None
    cannot_reply = None
    cannot_correct = None
    cannot_retract = None
    cannot_read = "Telegram lets no bot read a post back, or see its views"

    @field_validator("token")
    @classmethod
    def _masked_in_part(cls, token: SecretStr) -> SecretStr:
        secrets.remember(token.get_secret_value().rpartition(":")[2])  # what comes before is the bot's public id
        return token

    @classmethod
    def length(cls, text: str) -> int:
        return utf16_length(_composed(text))

    @classmethod
    def faults(cls, text: str) -> list[str]:
        found = _DROPPED.search(_composed(text))
        return [f"holds the character U+{ord(found[0]):04X}, which Telegram removes"] if found else []

    @classmethod
    def cured(cls, text: str) -> str:
        return _DROPPED.sub(lambda found: "\n" if found[0].isspace() else "", _composed(text))

    @classmethod
    def notified(cls, text: str) -> list[str]:
        return _MENTION.findall(blank(text, find_links(text)))

    def image_faults(self, images: Sequence[PostImage]) -> list[str]:
        rule = f"Telegram takes none narrower than 1:{WIDEST}, or whose sides add up to over {MOST_PIXELS:,}"
        return [
            f"image {number} is {image.width} by {image.height}, and {rule}"
            for number, image in enumerate(images, 1)
            if max(sides := (image.width, image.height)) > WIDEST * min(sides) or sum(sides) > MOST_PIXELS
        ]

    @property
    def destination(self) -> str:
        return f"telegram {self.api_url.lower()}"

    @property
    def why_no_search(self) -> str:
        return NO_SEARCH

    def identify(self, session: Session) -> str:
        """The chat's number, since its name can pass to someone else. Posts are addressed to the number."""
        return str(self._ask(session, "getChat", chat_id=self.chat)["id"])

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        """Each send that meets an outage needs a person, so a read finds out first whether there is one."""
        self._ask(session, "getChat", chat_id=int(session.account))
        for image in post.draft.images:
            approved_image(session, image)
        return post.handle

    def send(self, session: Session, post: Delivery) -> Outcome:
        draft, fields = post.draft, dict[str, Any](chat_id=int(session.account))
        if post.reply_to:
            fields["reply_parameters"] = {"message_id": _message_ids(post.reply_to.parent)[0]}
        files = {f"photo{number}": as_file(approved_image(session, each)) for number, each in enumerate(draft.images)}
        if len(files) > 1:
            first, *others = ({"type": "photo", "media": f"attach://{name}"} for name in files)
            response = self._request(
                session, "sendMediaGroup", fields | {"media": [first | _content(draft), *others]}, files
            )
        elif files:
            response = self._request(session, "sendPhoto", fields | _content(draft), {"photo": files["photo0"]})
        else:
            response = self._request(session, "sendMessage", fields | _content(draft))
        return _outcome(response)

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        raise Blocked(NotWritten(NO_SEARCH, "hold"))

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: Draft) -> None:
        fields = {"chat_id": int(session.account), "message_id": _message_ids(post_id)[0], **_content(corrected)}
        response = self._request(session, "editMessageCaption" if corrected.images else "editMessageText", fields)
        if _says(response, "message to edit not found"):
            raise Blocked.for_good("the post is no longer in the chat")
        if _says(response, "message can't be edited"):
            raise Blocked.for_good("Telegram lets a bot edit only its own posts; edit it in the app")
        if not _says(response, "message is not modified"):
            _result(response)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        numbers = _message_ids(post_id)
        for number in reversed(numbers):
            response = self._request(session, "deleteMessage", {"chat_id": int(session.account), "message_id": number})
            if _says(response, "message can't be deleted"):
                link = _link(self._ask(session, "getChat", chat_id=int(session.account)), number) or "it"
                reason = "Telegram lets a bot delete a post only for 48 hours"
                raise Blocked.for_good(f"{reason}; delete {link} in the app, or correct it instead")
            if not _says(response, "message to delete not found"):
                _result(response)
        if len(numbers) < len(post.draft.images):  # an editor recorded it by one message's id
            raise Blocked.for_good("only one photo of this album is known, and is deleted; delete the rest in the app")

    def warnings(self, session: Session) -> list[str]:
        chat = self._ask(session, "getChat", chat_id=int(session.account))
        if chat.get("type") == "private":
            return []
        member = self._ask(session, "getChatMember", chat_id=chat["id"], user_id=self._ask(session, "getMe")["id"])
        if chat.get("type") == "channel":
            may_post = member.get("can_post_messages")
        else:
            may_post = member.get("status") not in ("left", "kicked") and member.get("can_send_messages", True)
        return [] if may_post else ["the bot may not post there; make it an administrator that can post messages"]

    def _ask(self, session: Session, method: str, **fields: Any) -> Any:
        return _result(self._request(session, method, fields))

    def _request(
        self, session: Session, method: str, fields: dict[str, Any], files: dict[str, Any] | None = None
    ) -> Response:
        url = f"{self.api_url}/bot{quote(self.token.get_secret_value(), safe=':')}/{method}"
        if not files:
            return session.wire.request("POST", url, json=fields)
        form = {name: value if isinstance(value, str) else json.dumps(value) for name, value in fields.items()}
        return session.wire.request("POST", url, data=form, files=files)


def _composed(text: str) -> str:
    """Telegram removes a combining ring, so an `å` must be sent as one character."""
    return unicodedata.normalize("NFC", text)


def _content(draft: Draft) -> dict[str, Any]:
    """With no `parse_mode`, no character is markup."""
    text = _composed(draft.text)
    if draft.images:
        return {"caption": text}
    links = [text[start:end] for start, end in find_links(text)]
    # Left alone, Telegram previews the first thing like an address, such as Booking.com in a headline.
    card = next((link for link in links if draft.link and links_to(link, draft.link)), links[0] if links else None)
    return {"text": text, "link_preview_options": {"url": card} if card else {"is_disabled": True}}


def _message_ids(post_id: str) -> list[int]:
    """An album is one message for each photo, and its id lists them all. An editor may have given a post's link."""
    numbers = [part.strip() for part in post_id.partition("?")[0].rpartition("/")[2].split(",")]
    if not all(map(str.isdecimal, numbers)):
        raise Blocked.for_good(f'"{post_id}" is not a Telegram message id, which is the number that ends its link')
    return list(map(int, numbers))


def _link(chat: dict[str, Any], number: int) -> str | None:
    if chat.get("username") and chat.get("type") != "private":
        return f"https://t.me/{chat['username']}/{number}"
    inner = re.fullmatch(r"-100(\d+)", str(chat.get("id")))
    return f"https://t.me/c/{inner[1]}/{number}" if inner else None


def _says(response: Response, words: str) -> bool:
    return response.status_code == 400 and words in str(fields_of(response).get("description")).lower()


def _refusal(response: Response) -> NotWritten | None:
    reply, said = fields_of(response), describe(response)
    words = str(reply.get("description"))
    match response.status_code:
        case 429:
            return rate_limited(response, retry_after(str(dig(reply, "parameters", "retry_after")), now()))
        case 401 | 404:
            return NotWritten(f"the token was refused ({said}); get the bot's token from @BotFather", "hold")
        case 400 if moved := dig(reply, "parameters", "migrate_to_chat_id"):
            return NotWritten(f"the group has become a supergroup; add a new channel with `chat: {moved}`", "hold")
        case status if status == 403 or (status == 400 and _ABOUT_THE_CHAT.search(words)):
            remedy = "check `chat`, and make the bot an administrator there"
            return NotWritten(f"the bot cannot use this chat ({said}); {remedy}", "hold")
        case 400 if _ABOUT_THE_POST.search(words):
            return NotWritten(f"Telegram refused it ({said})", "fail")
    return None


def _result(response: Response) -> Any:
    """Of a call that creates nothing."""
    if response.status_code == 200 and (reply := fields_of(response)).get("ok") and "result" in reply:
        return reply["result"]
    raise Blocked(_refusal(response) or NotWritten(f"unexpected answer from Telegram: {describe(response)}", "retry"))


def _outcome(response: Response) -> Outcome:
    reply = fields_of(response)
    if response.status_code == 200 and reply.get("ok"):
        messages = result if isinstance(result := reply.get("result"), list) else [result]
        numbers = [dig(message, "message_id") for message in messages]
        if not (numbers and all(numbers)):
            return Unknown("Telegram accepted it without giving it an id, and may post it later")
        return Posted(",".join(map(str, numbers)), _link(dig(messages, 0, "chat") or {}, numbers[0]))
    # The token worked a moment ago, in `prepare`, so it may have been revoked with this request under way.
    was_cut_off = response.status_code == 401 or dig(reply, "parameters", "retry_after") == DROPPED_REQUEST_WAIT
    return (None if was_cut_off else _refusal(response)) or Unknown(describe(response))
