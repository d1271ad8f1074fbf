"""What Instagram and Threads share: a token that renews itself, and a container that can be published once."""

import hashlib
from abc import abstractmethod
from contextlib import suppress
from datetime import timedelta
from typing import ClassVar

from newsposts_dagster.channels.base import Delivery, Session, Tokens
from newsposts_dagster.channels.outcomes import Blocked, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.toolkit.meta_graph import GraphChannel, is_unknown
from newsposts_dagster.channels.toolkit.responses import dig, fields_of
from newsposts_dagster.channels.toolkit.uploads import UploadLog
from newsposts_dagster.clients.http.wire import Response, WireError
from newsposts_dagster.core.clock import now, parse_time

CONTAINER_LASTS = timedelta(hours=24)
LONGEST_PROCESSING = timedelta(hours=1)
RENEW_EVERY = timedelta(days=1)  # a younger token cannot be renewed
SPENT = ("ERROR", "EXPIRED")


class ContainerChannel(GraphChannel):
    grant_prefix: ClassVar[str]  # as in `ig_refresh_token`
    state_field: ClassVar[str]  # of a container
    error_field: ClassVar[str]

    @property
    @abstractmethod
    def _code_url(self) -> str:
        """Where a sign-in's code is exchanged."""

    @abstractmethod
    def _search(self, session: Session, post: Delivery) -> LookUp:
        """Among the account's posts, whatever the container says."""

    def _ask_for_tokens(self, session: Session, form: dict[str, str]) -> Response:
        match form["grant_type"].removeprefix(self.grant_prefix):
            case "_refresh_token":
                return session.wire.request("GET", f"{self._host}/refresh_access_token", params=form)
            case "_exchange_token":
                return session.wire.request("GET", f"{self._host}/access_token", params=form | self._app)
        return session.wire.request("POST", self._code_url, data=form | self._app)

    def exchange(self, session: Session, code: str, verifier: str) -> Tokens:
        brief = super().exchange(session, code, verifier)["access_token"]
        lasting = self._grant(session, {"grant_type": f"{self.grant_prefix}_exchange_token", "access_token": brief})
        return lasting | {"tried_at": now().isoformat()}

    def _stored(self, session: Session) -> Tokens:
        """A token from the config is renewed too. Its successor is used until the config holds another."""
        tokens = super()._stored(session)
        if not self.token:
            return tokens
        seed = hashlib.sha256(tokens["access_token"].encode()).hexdigest()
        with suppress(Blocked):  # stored under another secret key
            if (stored := session.vault.load()) and stored.get("seed") == seed:
                return stored
        session.vault.save(tokens | {"seed": seed})
        return tokens | {"seed": seed}

    def _keep_token_alive(self, session: Session) -> None:
        """The token renews itself. A refusal costs nothing while it works, and `warnings` tells of its end."""
        tokens = self._stored(session)
        if "graph.facebook.com" in self._host or (
            (tried := parse_time(tokens.get("tried_at"))) and now() - tried < RENEW_EVERY
        ):
            return
        form = {"grant_type": f"{self.grant_prefix}_refresh_token", "access_token": tokens["access_token"]}

        def renewed(_: Tokens | None) -> Tokens:
            fresh: Tokens = {}
            with suppress(Blocked, WireError):
                fresh = self._grant(session, form)
            return tokens | fresh | {"tried_at": now().isoformat()}

        session.vault.renew(tokens, renewed)

    def _ask_status(self, session: Session, container: str) -> Response:
        return self._call(session, "GET", container, params={"fields": f"{self.state_field},{self.error_field}"})

    def _is_publishable(self, session: Session, post: Delivery, progress: UploadLog, container: str) -> bool:
        """False if it is published already, which `progress` then says. Raises `NotReady` until it is one of those."""
        response = self._ask_status(session, container)
        if is_unknown(response) and progress.age > CONTAINER_LASTS:
            found = {self.state_field: "EXPIRED"}
        else:
            found = self._accepted(session, response)
        state = found.get(self.state_field)
        if state == "PUBLISHED" or (state in SPENT and post.first_sent_at and self._search(session, post).matches):
            progress.note(published=True)
            return False
        if state in SPENT:
            what = "file" if post.draft.media else "post"
            why = found.get(self.error_field) or state
            raise progress.abandon(f"{self.platform} could not use the {what}: {why}", "retry")
        if state != "FINISHED":
            raise progress.processing(self.platform, LONGEST_PROCESSING)
        return True

    def _require_quota(
        self, session: Session, path: str, what: str, usage: str = "quota_usage", allowance: str = "config"
    ) -> None:
        """A publish that is over the limit has an unknown outcome, so the limit is read first."""
        quota = dig(fields_of(self._call(session, "GET", path, params={"fields": f"{usage},{allowance}"})), "data", 0)
        if (most := dig(quota, allowance, "quota_total")) and (dig(quota, usage) or 0) >= most:
            reason = f"the account has had {self.platform}'s {most} {what} in 24 hours"
            raise Blocked(NotWritten(reason, "wait", now() + timedelta(hours=1)))

    def _publish(self, session: Session, post: Delivery, path: str) -> Outcome:
        if (progress := UploadLog(post)).get("published"):
            return Unknown(f"{self.platform} has published this container already")
        form = {"creation_id": progress.get("container")}
        response = self._request(session, self._stored(session), "POST", path, data=form)
        if not response.is_success or not (post_id := fields_of(response).get("id")):
            return self._not_created(session, response)
        with suppress(WireError):  # the address is a nicety
            asking = {"fields": "permalink"}
            found = fields_of(self._request(session, self._stored(session), "GET", str(post_id), params=asking))
            return Posted(post_id, found.get("permalink"))
        return Posted(post_id)

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        """Posts can share their words, so a listed post is not this one while its container is unpublished."""
        seen, progress = self._search(session, post), UploadLog(post)
        words = "caption" if post.draft.media else "text"
        response = self._ask_status(session, container) if (container := progress.get("container")) else None
        if seen.matches and response is not None and fields_of(response).get(self.state_field) == "FINISHED":
            return LookUp(
                conflict=f"{self.platform} lists a post with its {words}, and says that this one is not published"
            )
        if seen.matches or seen.conflict or not post.handle:  # as after a restore: no container guards a repeat
            return seen
        if response is not None and (
            self._accepted(session, response)[self.state_field] == "PUBLISHED" or progress.get("published")
        ):
            return LookUp(conflict=f"{self.platform} says that it is published, and lists no post with its {words}")
        return LookUp(repeat_until=now() + CONTAINER_LASTS)
