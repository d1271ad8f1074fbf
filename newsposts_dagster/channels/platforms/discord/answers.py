"""What Discord's answers mean."""

from typing import Any

from newsposts_dagster.channels.outcomes import Blocked, NotWritten
from newsposts_dagster.channels.toolkit.responses import body_of, describe, fields_of, rate_limited
from newsposts_dagster.clients.http.wire import Response
from newsposts_dagster.core.clock import now, retry_after

UNKNOWN_MESSAGE = 10008
TOO_MANY_EDITS = 30046  # of messages over an hour old
ALREADY_CROSSPOSTED = 40033
PERMISSIONS = "View Channel, Send Messages, Read Message History, Embed Links and Attach Files"

_NEW_WEBHOOK = "the webhook has been deleted, or `webhook_url` is wrong; copy it from the channel's Integrations"
_ABOUT_THE_CHANNEL = {
    10003: "there is no such channel; check `channel_id`",
    10015: _NEW_WEBHOOK,
    50027: _NEW_WEBHOOK,
    50001: f"the bot cannot see the channel; add it to the server, with {PERMISSIONS}",
    50013: f"the bot lacks a permission there; give it {PERMISSIONS}",
    50008: "the channel takes no messages; in a forum, give one post's id as `channel_id`",
    50083: "the thread is archived",
    160005: "the thread is locked",
    220001: "the channel is a forum; add `?thread_id=` and one post's id to `webhook_url`",
}
_ABOUT_THE_POST = {40005, 50005, 50006, 50035, 160002, 200000, 240000}


def code_of(response: Response) -> int | None:
    code = fields_of(response).get("code")
    return code if response.is_client_error and isinstance(code, int) else None


def refusal(response: Response) -> NotWritten | None:
    code, said = code_of(response), describe(response)
    if response.status_code == 429:  # the header has been seen to say 1 second while the body said 1,163
        return rate_limited(response, retry_after(str(fields_of(response).get("retry_after")), now()))
    if code in _ABOUT_THE_CHANNEL:
        return NotWritten(f"{_ABOUT_THE_CHANNEL[code]} ({said})", "hold")
    if code in _ABOUT_THE_POST or response.status_code in (400, 413):
        return NotWritten(f"Discord refused it ({said})", "fail")
    if response.status_code == 401:
        return NotWritten(f"the credential was refused ({said}); set a new `token` or `webhook_url`", "hold")
    if response.status_code in (403, 404):
        return NotWritten(f"Discord refused the request ({said})", "hold")
    return None


def answer(response: Response, shape: type = dict) -> Any:
    """Of a call that creates nothing."""
    body = body_of(response)
    if response.status_code == 200 and isinstance(body, shape) and (shape is list or "id" in fields_of(response)):
        return body
    raise Blocked(refusal(response) or NotWritten(f"unexpected answer from Discord: {describe(response)}", "retry"))
