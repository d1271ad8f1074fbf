"""Downloads a file that a member has uploaded. The token goes to Slack's own file host and nowhere else."""

import time
from typing import IO
from urllib.parse import urlsplit

from newsposts_dagster.clients.slack.api import TIMEOUT, Slack
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import explain

LONGEST_DOWNLOAD = 60  # seconds


def is_slacks_own(api_url: str, url: str) -> bool:
    """A file that is only linked from another service has that service's address."""
    api = urlsplit(api_url)
    return url.startswith((f"https://files.{api.netloc}/", f"{api.scheme}://{api.netloc}/"))


def too_large(most_bytes: int) -> str:
    return f"it is larger than {most_bytes // 10**6} MB"


def download(slack: Slack, file_id: str, into: IO[bytes], most_bytes: int) -> None:
    """Raises `Refused` or `SlackError`."""
    import httpx

    file = slack.call("files.info", file=file_id)["file"]
    url = file.get("url_private_download") or file.get("url_private") or ""
    if not is_slacks_own(slack.settings.api_url, url):
        raise Refused("it is not stored in Slack; upload the image itself")
    if file.get("size", 0) > most_bytes:
        raise Refused(too_large(most_bytes))
    headers = {"Authorization": f"Bearer {slack.settings.token.get_secret_value()}"}
    deadline = time.monotonic() + LONGEST_DOWNLOAD
    try:
        with httpx.stream("GET", url, headers=headers, timeout=TIMEOUT, follow_redirects=False) as response:
            # Where the token is not enough, Slack redirects to its sign-in page, or sends that page as a success.
            if response.status_code != 200 or response.headers.get("content-type", "").startswith("text/html"):
                raise Refused("Slack did not hand it over; try again, or compose at the desk")
            for piece in response.iter_bytes():
                into.write(piece)
                if into.tell() > most_bytes:
                    raise Refused(too_large(most_bytes))
                if time.monotonic() > deadline:
                    raise Refused("Slack took too long to hand it over; try again")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Refused(f"it could not be fetched from Slack ({explain(error)}); try again") from None
