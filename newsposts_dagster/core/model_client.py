"""The openai SDK, set up to send one request to the configured server and nothing from the environment."""

from datetime import timedelta

import openai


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


def connect(base_url: str, api_key: str, timeout: timedelta) -> Client:
    return Client(base_url=base_url, api_key=api_key, admin_api_key="", timeout=timeout.total_seconds(), max_retries=0)
