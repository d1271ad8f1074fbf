"""Slack's Web API, with each failure sorted by whether a write may have happened."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from http.client import HTTPException
from typing import Any, Literal, Self
from urllib.error import URLError

from pydantic import Field, model_validator

from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.settings import Secret, ServiceUrl, Settings, SlackChannel, invalid
from newsposts_dagster.core.text import explain

TIMEOUT = 10
LONGEST_WAIT = 10  # seconds of rate limiting that one call waits for
HISTORY = "conversations.history"
OPEN_SOCKET = "apps.connections.open"
CARD_EVENT = "review_requested"
NOTE_EVENT = "newsposts_note"

_MAY_HAVE_WRITTEN = {"internal_error", "fatal_error", "request_timeout", "service_unavailable"}
_ABOUT_ONE_MESSAGE = {
    *("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long", "no_text"),
    *("metadata_too_large", "message_not_found", "cant_update_message", "edit_window_closed", "block_mismatch"),
    *("thread_not_found", "cannot_reply_to_message"),
}
_ADVICE = {
    "invalid_auth": "check slack.token",
    "not_authed": "check slack.token",
    "token_revoked": "reinstall the app and update slack.token",
    "account_inactive": "reinstall the app and update slack.token",
    "missing_scope": "give the app the scopes in its manifest and reinstall it",
    "channel_not_found": "set slack.channel to the channel's id and invite the bot",
    "not_in_channel": "invite the bot to the channel",
    "is_archived": "unarchive the channel or choose another",
}


class SlackSettings(Settings):
    token: Secret = Field(description="The bot token, `xoxb-…`.")
    app_token: Secret | None = Field(None, description="Adds buttons, dialogs and /newsposts, while `up` runs.")
    channel: SlackChannel = Field(description="The id of the review channel, such as C0123456789.")
    alerts: SlackChannel | None = Field(None, description="The channel for alerts. Default: the review channel.")
    api_url: ServiceUrl = Field("https://slack.com/api", description="Slack's Web API.")

    @model_validator(mode="after")
    def _tokens_in_their_places(self) -> Self:
        if self.token.get_secret_value().startswith("xapp-"):
            raise invalid("is an app-level token, which goes in `app_token`; the bot token starts with xoxb-", "token")
        if self.app_token and self.app_token.get_secret_value().startswith("xox"):
            raise invalid("must be the app-level token, which starts with xapp-", "app_token")
        return self


class SlackError(Outage):
    def __init__(self, method: str, code: str, *, maybe_written: bool) -> None:
        advice = f"; {_ADVICE[code]}" if code in _ADVICE else ""
        if method == OPEN_SOCKET and code.isidentifier() and code != "ratelimited" and not maybe_written:
            advice = "; check that slack.app_token has the scope connections:write, and that Socket Mode is on"
        super().__init__(f"Slack {method}: {code}{advice}")
        self.method, self.code, self.maybe_written = method, code, maybe_written

    @property
    def about_one_message(self) -> bool:
        return self.code in _ABOUT_ONE_MESSAGE

    @property
    def cannot_read(self) -> bool:
        """Trying again would not let the app read that channel or thread."""
        return not self.maybe_written and self.code in ("missing_scope", "thread_not_found")

    @property
    def fate(self) -> Literal["unsent", "uncertain"]:
        return "uncertain" if self.maybe_written else "unsent"


def marked(event: str, marker: object) -> dict[str, Any]:
    """A message's metadata. Only an app can attach it, so a person cannot pass a message off as ours."""
    return {"event_type": event, "event_payload": {"request_id": str(marker)}}


def marker_of(message: dict[str, Any]) -> str | None:
    """The marker of the review whose card this is."""
    metadata = message.get("metadata") or {}
    is_card = metadata.get("event_type") == CARD_EVENT
    return (metadata.get("event_payload") or {}).get("request_id") if is_card else None


def escape(text: str) -> str:
    """For `mrkdwn` and top-level `text`: what is left cannot ping or disguise a link."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def ts_of(time: datetime) -> str:
    return f"{time.timestamp():.6f}"


def time_of(ts: str) -> datetime:
    return datetime.fromtimestamp(float(ts), UTC)


class Slack:
    def __init__(self, settings: SlackSettings) -> None:
        from slack_sdk import WebClient

        self.settings = settings
        self.client = WebClient(
            token=settings.token.get_secret_value(),
            base_url=f"{settings.api_url}/",
            timeout=TIMEOUT,
            retry_handlers=[],  # the default handler resends after a lost reply, which posts twice
        )

    def call(self, method: str, **arguments: Any) -> dict[str, Any]:
        return dict(self._request(method, **arguments).data)

    def _request(self, method: str, **arguments: Any) -> Any:
        from slack_sdk.errors import SlackApiError, SlackRequestError

        waited = 0
        while True:
            try:
                return getattr(self.client, method.replace(".", "_"))(**arguments)
            except SlackApiError as error:
                status = getattr(error.response, "status_code", 0)
                data = getattr(error.response, "data", None)
                code = str(data.get("error", "")) if isinstance(data, dict) else ""
                if status == 429:
                    header = {k.lower(): v for k, v in error.response.headers.items()}.get("retry-after", "")
                    wait = max(int(header), 1) if str(header).isdigit() else 1
                    if (waited := waited + wait) <= LONGEST_WAIT:
                        time.sleep(wait)
                        continue
                    raise SlackError(method, "ratelimited", maybe_written=False) from None
                refused = 0 < status < 500 and code.isidentifier() and code not in _MAY_HAVE_WRITTEN
                code = code if code.isidentifier() else f"unreadable answer (HTTP {status})"
                raise SlackError(method, code, maybe_written=not refused) from None
            except (OSError, HTTPException, ValueError, SlackRequestError) as error:
                unsent = isinstance(error, URLError) and isinstance(error.reason, ConnectionRefusedError)
                raise SlackError(method, explain(error), maybe_written=not unsent) from None

    def history(self, channel: str, oldest: str) -> Iterator[dict[str, Any]]:
        """Every top-level message from `oldest` on, newest first."""
        return self._pages(HISTORY, channel=channel, oldest=oldest, inclusive=True)

    def replies(self, channel: str, ts: str) -> list[dict[str, Any]]:
        """A message's thread, oldest first, without the message."""
        return [reply for reply in self._pages("conversations.replies", channel=channel, ts=ts) if reply["ts"] != ts]

    def _pages(self, method: str, **arguments: Any) -> Iterator[dict[str, Any]]:
        cursor = None
        while True:
            page = self.call(method, limit=999, include_all_metadata=True, cursor=cursor, **arguments)
            yield from page.get("messages", [])
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return

    def scopes(self) -> set[str] | None:
        """Those of the bot token, if the server says."""
        headers = {name.lower(): value for name, value in self._request("auth.test").headers.items()}
        return set(headers["x-oauth-scopes"].replace(",", " ").split()) if "x-oauth-scopes" in headers else None

    def upload(self, name: str, content: bytes) -> str:
        """The id of a file that is shared nowhere, and is seen only where a message shows it."""
        return str(self.call("files.upload.v2", filename=name, file=content)["files"][0]["id"])

    def socket_url(self) -> str:
        """A Socket Mode address, good for one connection."""
        token = self.settings.app_token
        return str(self.call(OPEN_SOCKET, app_token=token and token.get_secret_value())["url"])

    def post(self, channel: str, text: str, **arguments: Any) -> dict[str, Any]:
        return self.call(
            "chat.postMessage", channel=channel, text=escape(text), unfurl_links=False, unfurl_media=False, **arguments
        )
