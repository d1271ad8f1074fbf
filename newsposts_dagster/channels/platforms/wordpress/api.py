"""One WordPress site's REST API: where it is, and what its answers mean."""

import base64
import html
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from newsposts_dagster.channels.outcomes import Blocked, NotWritten
from newsposts_dagster.channels.toolkit.responses import body_of, describe, dig, fields_of, rate_limited, unreadable
from newsposts_dagster.clients.http.wire import Response, Wire
from newsposts_dagster.core import secrets
from newsposts_dagster.core.text import explain

log = logging.getLogger(__name__)

Json = dict[str, Any]

_NOT_ALLOWED = ("rest_cannot_create", "rest_cannot_publish", "rest_cannot_edit_others")
_INVALID = ("rest_invalid_param", "empty_content", "rest_invalid_author")


def code_of(response: Response) -> str | None:
    return fields_of(response).get("code")


def saved(response: Response) -> Json | None:
    """The post, user or attachment in a successful answer."""
    return body if response.is_success and (body := fields_of(response)).get("id") else None


def refusal_of(response: Response) -> NotWritten | None:
    """Only answers given before anything is saved. Other errors can come from a hook after the write."""
    status, code = response.status_code, code_of(response)
    if status == 429:
        return rate_limited(response)
    if status in (301, 302, 307, 308):
        target = explain(response.headers.get("location", "another address"))
        return NotWritten(f"the site redirects to {target}; set url to the site's own address", "hold")
    if status == 401:
        return NotWritten(
            f"the login was refused ({describe(response)}); check user and the application password", "hold"
        )
    if status == 403 and code in _NOT_ALLOWED:
        return NotWritten(f"the user may not do this ({describe(response)}); give it a higher role", "hold")
    return NotWritten(describe(response), "fail") if status == 400 and code in _INVALID else None


def blocked_by(response: Response) -> Blocked:
    return Blocked(refusal) if (refusal := refusal_of(response)) else unreadable(response)


@dataclass(frozen=True)
class Api:
    url: str
    authorization: str = field(repr=False)
    pretty: bool = True  # without pretty permalinks there is no /wp-json
    user: Json = field(default_factory=dict)  # empty where the site will not say

    @classmethod
    def sign_in(cls, wire: Wire, url: str, user: str, password: str) -> Self:
        secrets.remember(basic := base64.b64encode(f"{user}:{password}".encode()).decode())
        for pretty in (True, False):
            api = cls(url, f"Basic {basic}", pretty)
            response = api.request(wire, "GET", "users/me", context="edit")
            if me := saved(response):
                return replace(api, user=me)
            if response.status_code in (401, 429):
                break
            # Security plugins close the users routes. Only someone who is signed in may list drafts.
            response = api.request(wire, "GET", "posts", slug="newsposts", status="draft", context="edit")
            if response.status_code == 200 and isinstance(body_of(response), list):
                return api
            if response.status_code in (401, 429) or response.is_server_error:
                break
        if response.status_code in (200, 403, 404):
            raise Blocked(NotWritten(f"the REST API at {url} is missing or closed ({describe(response)})", "hold"))
        raise blocked_by(response)

    def request(
        self,
        wire: Wire,
        method: str,
        path: str,
        body: Json | bytes | None = None,
        headers: dict[str, str] | None = None,
        **query: Any,
    ) -> Response:
        if self.pretty:
            url = f"{self.url}/wp-json/wp/v2/{path}"
        else:  # nginx passes only GET and POST to a folder's index
            url = f"{self.url}/{'index.php' if method == 'DELETE' else ''}"
            query["rest_route"] = f"/wp/v2/{path}"
        headers = {"Authorization": self.authorization, "Cache-Control": "no-cache", **(headers or {})}
        sent = {"content" if isinstance(body, bytes) else "json": body}
        return wire.request(method, url, params=query, headers=headers, **sent)

    def find(self, wire: Wire, path: str, **query: Any) -> list[Json]:
        response = self.request(wire, "GET", path, **query)
        if response.status_code != 200 or not isinstance(found := body_of(response), list):
            raise blocked_by(response)
        return found

    def post(self, wire: Wire, post_id: int | str) -> Json | None:
        """None when it is in the trash or erased."""
        if not str(post_id).isdecimal():
            raise Blocked.for_good(f'"{post_id}" is not the number of a WordPress post')
        response = self.request(wire, "GET", f"posts/{post_id}", context="edit")
        if found := saved(response):
            return None if found.get("status") == "trash" else found
        if response.status_code in (404, 410) and code_of(response) not in (None, "rest_no_route"):
            return None
        if response.status_code == 403 and code_of(response) in ("rest_forbidden", "rest_forbidden_context"):
            raise Blocked.for_good(f"this user may no longer edit post {post_id} on the site")
        raise blocked_by(response)

    def tag_ids(self, wire: Wire, names: Iterable[str]) -> list[int]:
        """Creates those that are new. A tag that the site will never take does not hold up its article."""
        ids = []
        for name in names:
            response = self.request(wire, "POST", "tags", {"name": html.escape(name, quote=False)})
            if found := dig(saved(response), "id") or dig(fields_of(response), "data", "term_id"):  # `term_exists`
                ids.append(int(found))
            elif response.status_code in (400, 403, 404, 405) or code_of(response) == "empty_term_name":
                log.warning('%s refused the tag "%s": %s', self.url, explain(name), describe(response))
            else:
                raise blocked_by(response)
        return ids

    def update(self, wire: Wire, post_id: int | str, fields: Json) -> Json:
        response = self.request(wire, "POST", f"posts/{post_id}", fields)
        if not (updated := saved(response)):
            raise blocked_by(response)
        return updated
