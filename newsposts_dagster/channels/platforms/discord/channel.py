"""A Discord channel. A bot can search it and repeat a send safely; a webhook can do neither."""

import base64
import json
import re
import unicodedata
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from newsposts_dagster.channels.base import Channel, Delivery, Session
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.platforms.discord import answers, markup
from newsposts_dagster.channels.platforms.discord.answers import answer, code_of, refusal
from newsposts_dagster.channels.private_accounts import concealed
from newsposts_dagster.channels.toolkit.images import approved_image, as_file
from newsposts_dagster.channels.toolkit.responses import describe, dig, fields_of
from newsposts_dagster.channels.toolkit.timeline_search import Paging, Rows, earliest, paged, plain
from newsposts_dagster.channels.toolkit.uploads import UploadLog
from newsposts_dagster.clients.http.wire import Response, WireError
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core import secrets
from newsposts_dagster.core.settings import Duration, Secret, SecretUrl, ServiceUrl, invalid
from newsposts_dagster.core.text import explain

EPOCH = datetime(2015, 1, 1, tzinfo=UTC)  # of the time in an id
NONCE_WINDOW = timedelta(seconds=60)  # Discord promises only "a few minutes"
PAGE = 100
SUPPRESS_EMBEDS = 4  # a message's flag
ANNOUNCEMENTS = 5  # a channel's type
WITHOUT_MESSAGES = {4, 14, 15, 16}  # the types of a category, a directory, a forum and a media channel
USER_AGENT = "DiscordBot (newsposts, 0.1)"
NO_SEARCH = "a Discord webhook cannot search its channel, so look for the post there"
NO_HISTORY = "the bot lacks the permission Read Message History"

_WEBHOOK = re.compile(r"(?P<api>.+)/webhooks/(?P<id>[0-9]+)/(?P<token>[^/?]+)/?(?:\?(?P<query>.*))?")
_OWN_HOST = re.compile(r"(?:\w+\.)?discord(?:app)?\.com")


class Discord(Channel):
    token: Secret | None = Field(None, description="A bot's token.")
    channel_id: str | None = Field(
        None,
        coerce_numbers_to_str=True,
        pattern=r"^[0-9]+$",
        description="With `token`: the number that Copy Channel ID gives.",
    )
    webhook_url: SecretUrl | None = Field(None, description="A webhook's address, in place of a bot.")
    crosspost: bool = Field(False, description="In an announcement channel, publish to the servers that follow it.")
    api_url: ServiceUrl = Field("https://discord.com/api/v10", description="The API's address and version.")
    settle: Duration = timedelta(seconds=20)  # so that a repeat can fall within `NONCE_WINDOW`

    limit = 2000
    longest_alt = 1024
    utm_source = "discord"
    repeat_rule = "Discord takes the same text again, though a server's moderation may count that as spam"
    cannot_attach = None
    cannot_reply = None
    cannot_correct = None
    cannot_retract = None
    cannot_read = None

    @field_validator("webhook_url")
    @classmethod
    def _a_webhook(cls, url: SecretStr) -> SecretStr:
        if not (found := _WEBHOOK.fullmatch(url.get_secret_value())):
            raise ValueError("must be what Copy Webhook URL gives, like https://discord.com/api/webhooks/123/abc")
        secrets.remember(found["token"])
        return url

    @model_validator(mode="after")
    def _bot_or_webhook(self) -> Self:
        if self.webhook_url and (key := next((key for key in ("token", "channel_id") if getattr(self, key)), None)):
            raise invalid("is for a bot, and `webhook_url` takes a bot's place; keep one or the other", key)
        if not self.webhook_url and not (self.token and self.channel_id):
            raise invalid("needs a bot's `token` and a `channel_id`, or a `webhook_url`")
        if self.webhook_url and self.crosspost:
            raise invalid("needs a bot, since a webhook cannot publish to other servers", "crosspost")
        return self

    @classmethod
    def length(cls, text: str) -> int:
        return markup.length(text)

    @classmethod
    def account_fault(cls, account: str) -> str | None:
        return None if markup.ACCOUNT.fullmatch(account) else 'must be the id of a user, or of a role as "<@&123>"'

    @classmethod
    def mention_text(cls, name: str, account: str) -> str:
        return f"@{name.removeprefix('@')}"

    @property
    def after_lost_reply(self) -> str:  # type: ignore[override]
        if self.webhook_url:
            return "a person is asked at once, since a webhook cannot search its channel"
        return "it is searched for, and sent again under the same nonce within a minute; later, a person is asked"

    @property
    def why_no_replies(self) -> str | None:
        return "a Discord webhook cannot reply, though a bot can" if self.webhook_url else None

    @property
    def why_no_search(self) -> str | None:
        return NO_SEARCH if self.webhook_url else None

    @property
    def destination(self) -> str:
        server = urlsplit(self._api)
        return f"discord {server.scheme}://{server.netloc.rpartition('@')[2].lower()}"

    @property
    def audience(self) -> str | None:
        return "published to following servers" if self.crosspost else None

    def identify(self, session: Session) -> str:
        """The channel's id, however it is reached. A webhook can be moved to another in Discord's settings."""
        place = self._place(session)
        return str(self._thread.get("thread_id") or place["channel_id" if self.webhook_url else "id"])

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        """A send that meets an outage may need a person, so a read finds out first whether there is one."""
        for image in post.draft.images:
            approved_image(session, image)
        facts, log = {"server": self._place(session).get("guild_id"), "sender": self._sender}, UploadLog(post)
        if any(log.get(name) != value for name, value in facts.items()):
            log.note(**facts)
        return log.handle

    def send(self, session: Session, post: Delivery) -> Outcome:
        draft = post.draft
        fields = markup.message(draft.text, draft.mentions)
        if post.reply_to:
            fields["message_reference"] = {"message_id": _message_id(post.reply_to.parent)}
        if not self.webhook_url:  # a nonce has at most 25 characters
            fields |= {"nonce": base64.urlsafe_b64encode(post.key.bytes).decode().rstrip("="), "enforce_nonce": True}
        path, query = ("", {"wait": "true"}) if self.webhook_url else ("/messages", {})
        response = self._request(session, "POST", path, self._thread | query, **_body(session, draft, fields))
        if response.status_code != 200 or not (created := fields_of(response)).get("id"):
            return refusal(response) or Unknown(describe(response))
        # A nonce that was used before, by a copy of this database, is answered with that message, whatever it said.
        if not self.webhook_url and "content" in created and not _says(created, draft):
            return Unknown(f"Discord answered with message {created['id']}, which has other words")
        return self._crossposted(session, post, _posted(session, UploadLog(post).get("server"), created))

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        if self.webhook_url:
            raise Blocked(NotWritten(NO_SEARCH, "hold"))
        bot, place = answer(self._call(session, "GET", "/users/@me"))["id"], self._place(session)
        first = ((earliest(post) - EPOCH) // timedelta(milliseconds=1)) << 22
        messages = [message for page in paged(partial(self._messages, session, first)) for message in page]
        if not messages and not self._reads_history(session, place):
            raise Blocked(NotWritten(NO_HISTORY, "hold"))
        parent = post.reply_to and _message_id(post.reply_to.parent)
        matches = [
            _posted(session, place.get("guild_id"), message)
            for message in messages
            if dig(message, "author", "id") == bot
            and dig(message, "message_reference", "message_id") == parent
            and _says(message, post.draft)
        ]
        if matches:
            lacks = "it has yet to be published to following servers" if self.crosspost else None
            return LookUp(tuple(replace(match, incomplete=lacks) for match in matches))
        # A nonce guards only the messages of the bot that sent it.
        is_guarded = post.first_sent_at and UploadLog(post).get("sender") == self._sender
        return LookUp(repeat_until=post.first_sent_at + NONCE_WINDOW if post.first_sent_at and is_guarded else None)

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        if (response := self._on_message(session, post, "GET", post_id)) is None:
            return None
        message = answer(response)
        likes = sum(reaction.get("count", 0) for reaction in message.get("reactions") or ())
        has_images = len(message.get("attachments") or ()) >= len(post.draft.images)
        return LivePost(has_images and _says(message, post.draft), {"likes": likes})

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: Draft) -> None:
        """With no `attachments` in it, an edit keeps the images."""
        fields = markup.message(corrected.text, corrected.mentions)
        if (response := self._on_message(session, post, "PATCH", post_id, json=fields)) is None:
            raise Blocked.for_good("the post is no longer in the channel")
        if code_of(response) == answers.TOO_MANY_EDITS:  # which need not stop new posts
            raise Blocked(NotWritten(f"Discord limits edits of older messages ({describe(response)})", "retry"))
        answer(response)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        response = self._on_message(session, post, "DELETE", post_id)
        if response is not None and response.status_code != 204:
            answer(response)

    def complete(self, session: Session, post: Delivery, post_id: str) -> None:
        if not self.crosspost:
            return
        response = self._on_message(session, post, "POST", post_id, "/crosspost")
        if response is None or code_of(response) == answers.ALREADY_CROSSPOSTED:
            return
        if response.status_code == 429:  # about ten an hour, which need not stop new posts
            raise Blocked(NotWritten("Discord limits how often a channel publishes to other servers", "retry"))
        answer(response)

    def warnings(self, session: Session) -> list[str]:
        if self.webhook_url:
            return ["a webhook cannot search its channel, so a lost reply will need a person; a bot can"]
        place, found = self._place(session), []
        if place.get("type") in WITHOUT_MESSAGES:
            return ["the channel takes no messages; in a forum, give one post's id as `channel_id`"]
        if not self._reads_history(session, place):
            found.append(f"{NO_HISTORY}, so it cannot reply, and a lost reply will need a person")
        if self.crosspost != (place.get("type") == ANNOUNCEMENTS):
            unused = "servers that follow this announcement channel get its posts only with `crosspost: true`"
            found.append("`crosspost` works only in an announcement channel" if self.crosspost else unused)
        return found

    def _crossposted(self, session: Session, post: Delivery, posted: Posted) -> Posted:
        try:
            self.complete(session, post, posted.id)
        except (Blocked, WireError) as error:
            return replace(posted, incomplete=f"it has yet to be published to following servers: {explain(error)}")
        return posted

    def _place(self, session: Session) -> dict[str, Any]:
        """The channel, or the webhook."""
        return dict(answer(self._request(session, "GET", "")))

    def _messages(self, session: Session, first: int, paging: Paging) -> tuple[Rows, Paging | None]:
        """`after` gives the oldest of the later messages, so the pages run forward."""
        query = {"after": str(first), "limit": str(PAGE)} | paging
        messages = answer(self._request(session, "GET", "/messages", query), list)
        return messages, {"after": str(max(int(each["id"]) for each in messages))} if len(messages) == PAGE else None

    def _reads_history(self, session: Session, place: dict[str, Any]) -> bool:
        """Without the permission a listing is empty, with no error. Reading one message does give an error."""
        if not (last := place.get("last_message_id")):
            return True
        response = self._request(session, "GET", f"/messages/{last}")
        if response.status_code == 403:
            return False
        return code_of(response) == answers.UNKNOWN_MESSAGE or bool(answer(response))

    def _on_message(
        self, session: Session, post: Delivery, method: str, post_id: str, action: str = "", **options: Any
    ) -> "Response | None":
        """None if the message is gone."""
        response = self._request(session, method, f"/messages/{_message_id(post_id)}{action}", self._thread, **options)
        if code_of(response) != answers.UNKNOWN_MESSAGE:
            return response
        if self.webhook_url and UploadLog(post).get("sender") not in (None, self._sender):
            raise Blocked.for_good("a webhook reaches only its own posts, and another sent this; change it in Discord")
        return None

    @property
    def _webhook(self) -> re.Match[str] | None:
        return _WEBHOOK.fullmatch(self.webhook_url.get_secret_value()) if self.webhook_url else None

    @property
    def _sender(self) -> str:
        """A bot's token begins with its id, which a reset of the token keeps."""
        if self._webhook:
            return f"webhook {self._webhook['id']}"
        return concealed(self._token.partition(".")[0])

    @property
    def _token(self) -> str:
        return self.token.get_secret_value().removeprefix("Bot ") if self.token else ""

    @property
    def _thread(self) -> dict[str, str]:
        query = parse_qsl(self._webhook["query"] or "") if self._webhook else ()
        return {name: value for name, value in query if name == "thread_id"}

    @property
    def _api(self) -> str:
        """A copied webhook's address names no version, and Discord's default one is obsolete."""
        if not self._webhook or "api_url" in self.model_fields_set:
            return self.api_url
        given = self._webhook["api"]
        return self.api_url if _OWN_HOST.fullmatch(urlsplit(given).hostname or "") else given

    def _request(
        self, session: Session, method: str, path: str, query: dict[str, str] | None = None, **options: Any
    ) -> Response:
        """`path` is under the channel, or the webhook."""
        hook = self._webhook
        place = f"/webhooks/{hook['id']}/{hook['token']}" if hook else f"/channels/{self.channel_id}"
        return self._call(session, method, place + path, params=query, **options)

    def _call(self, session: Session, method: str, path: str, **options: Any) -> Response:
        headers = {"User-Agent": USER_AGENT} | ({"Authorization": f"Bot {self._token}"} if self.token else {})
        return session.wire.request(method, self._api + path, headers=headers, **options)


def _body(session: Session, draft: Draft, fields: dict[str, object]) -> dict[str, Any]:
    if not draft.images:
        return {"json": fields}
    images = list(enumerate(draft.images))
    files = {f"files[{number}]": as_file(approved_image(session, image)) for number, image in images}
    attachments = [{"id": number} | ({"description": image.alt} if image.alt else {}) for number, image in images]
    fields = fields | {"attachments": attachments, "flags": SUPPRESS_EMBEDS}  # they take the link preview's place
    return {"data": {"payload_json": json.dumps(fields)}, "files": files}


def _message_id(post_id: str) -> str:
    """An editor may have given the message's link."""
    if not (number := post_id.strip().rpartition("/")[2]).isdecimal():
        raise Blocked.for_good(f'"{post_id}" is not a Discord message id, which is the number that ends its link')
    return number


def _posted(session: Session, server: str | None, message: dict[str, Any]) -> Posted:
    at = EPOCH + timedelta(milliseconds=int(message["id"]) >> 22)
    url = f"https://discord.com/channels/{server or '@me'}/{session.account}/{message['id']}"
    return Posted(message["id"], url, at)


def _visible(text: str) -> str:
    """Discord may strip characters that do not show."""
    return plain("".join(each for each in text if unicodedata.category(each) != "Cf"))


def _says(message: dict[str, Any], draft: Draft) -> bool:
    sent = str(markup.message(draft.text, draft.mentions)["content"])
    return _visible(message.get("content") or "") == _visible(sent)
