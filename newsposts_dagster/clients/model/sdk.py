"""The openai SDK, set up to send one request to the configured server and nothing from the environment."""

import functools
import json
import ssl
import time
import weakref
from datetime import timedelta
from typing import Any

import httpx2
import openai

LARGEST_ANSWER = 10_000_000  # bytes


class Client(openai.OpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The SDK's own take OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS to any server."""
        return {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": self.user_agent,
            "Authorization": f"Bearer {self.api_key}",
        }

    def complete(self, request: dict[str, Any], timeout: timedelta) -> Any:
        """The answer's JSON. Raises the SDK's errors, `OSError` for an answer that does not end, and `ValueError`.

        The SDK's timeout starts anew with each byte, and a gateway sends blanks to keep a slow call open.
        """
        seconds, body = timeout.total_seconds(), bytearray()
        deadline = time.monotonic() + seconds
        with self.chat.completions.with_streaming_response.create(**request, timeout=seconds) as response:
            try:
                for chunk in response.iter_bytes():
                    body += chunk
                    if time.monotonic() > deadline:
                        raise TimeoutError(f"no complete answer within {seconds:g} s")
                    if len(body) > LARGEST_ANSWER:
                        raise OSError(f"the answer is larger than {LARGEST_ANSWER / 1e6:g} MB")
            except httpx2.HTTPError as error:
                raise OSError(f"the answer broke off ({error})") from None
        return json.loads(body)

    def model_names(self, timeout: timedelta) -> list[str] | None:
        """None unless the server gives its whole list."""
        try:
            listed = json.loads(self.models.with_raw_response.list(timeout=timeout.total_seconds()).content)
            names = [str(model["id"]) for model in listed["data"]]
        except (openai.APIError, ValueError, LookupError, TypeError):
            return None
        return names if names and not listed.get("has_more") else None


@functools.cache
def _tls() -> ssl.SSLContext:
    """Loading the trusted certificates takes far longer than the rest of making a client."""
    return httpx2.create_ssl_context()


def connect(base_url: str, api_key: str) -> Client:
    http = openai.DefaultHttpxClient(verify=_tls())
    client = Client(base_url=base_url, api_key=api_key, admin_api_key="", max_retries=0, http_client=http)
    weakref.finalize(client, http.close)  # the SDK closes only a client that it made itself
    return client
