"""An Instagram professional account. Instagram fetches the file into a container, which can be published once."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any

from pydantic import Field

from newsposts_dagster.channels.base import Delivery, Session, Tokens
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.toolkit.meta_graph import (
    NOT_PERMITTED,
    GraphChannel,
    error_code,
    is_unknown,
    require_allowance,
)
from newsposts_dagster.channels.toolkit.responses import counts, describe, dig, fields_of, unreadable
from newsposts_dagster.channels.toolkit.timeline_search import Candidate, Rows, plain, search_timeline
from newsposts_dagster.channels.toolkit.uploads import UploadLog, file_of
from newsposts_dagster.clients.http.wire import Response, WireError
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.media import Media
from newsposts_dagster.core.clock import now, parse_time
from newsposts_dagster.core.settings import ServiceUrl
from newsposts_dagster.core.text import without_spare_signs

MOST_HASHTAGS = 30
MOST_MENTIONS = 20
LARGEST_IMAGE = 8 * 1024 * 1024
TALLEST = 0.8  # of an image, as width over height
WIDEST = 1.91
CONTAINER_LASTS = timedelta(hours=24)
LONGEST_PROCESSING = timedelta(hours=1)
RENEW_EVERY = timedelta(days=1)  # a younger token cannot be renewed
DELETING = "instagram_manage_contents"  # only Facebook Login has this permission

_HASHTAG = re.compile(r"#\w+")
_MENTION = re.compile(r"(?<![\w.])@[A-Za-z0-9_](?:[A-Za-z0-9_.]*[A-Za-z0-9_])?")


class Instagram(GraphChannel):
    account: str | None = Field(
        None,
        coerce_numbers_to_str=True,
        pattern=r"^[0-9]+$",
        description="The account's numeric id. Needed only with a Facebook Login token.",
    )
    client_id: str | None = Field(
        None, coerce_numbers_to_str=True, description="The Instagram app's id, not the Meta app's, for `connect`."
    )
    include_link: bool = Field(False, description="A clip has no story to link to.")
    api_url: ServiceUrl = Field("https://graph.instagram.com/v25.0", description="The API's address and version.")
    sign_in_url: ServiceUrl = Field("https://www.instagram.com", description="Where `connect` sends the browser.")
    token_url: ServiceUrl = Field("https://api.instagram.com/oauth/access_token", description="For `connect`.")

    platform = "Instagram"
    consent_path = "oauth/authorize"
    takes = frozenset({"video", "image"})
    limit = 2200
    fetches_files = True
    cannot_correct = "Instagram's API cannot change a caption; edit it in the app"
    cannot_retract = None
    cannot_read = None

    @classmethod
    def faults(cls, text: str) -> list[str]:
        found = ("hashtags", _HASHTAG.findall(text), MOST_HASHTAGS), ("mentions", cls.notified(text), MOST_MENTIONS)
        return [f"has {len(each)} {what}, and the limit is {most}" for what, each, most in found if len(each) > most]

    @classmethod
    def cured(cls, text: str) -> str:
        return without_spare_signs(without_spare_signs(text, _HASHTAG, MOST_HASHTAGS), _MENTION, MOST_MENTIONS)

    @classmethod
    def notified(cls, text: str) -> list[str]:
        return _MENTION.findall(text)

    def file_faults(self, media: Media) -> list[str]:
        if media.media_type == "image/jpeg":
            faults = ["Instagram takes images under 8 MiB"] if media.size >= LARGEST_IMAGE else []
            if media.width and media.height and not TALLEST <= round(media.width / media.height, 2) <= WIDEST:
                faults.append(f"Instagram takes images from 4:5 to 1.91:1, and this is {media.width} by {media.height}")
            return faults
        if media.media_type in ("video/mp4", "video/quicktime"):
            return []
        return [f"Instagram takes MP4 and MOV videos and JPEG images, and this is {media.media_type}"]

    @property
    def destination(self) -> str:
        return f"instagram {self._host.lower()}"

    @property
    def scopes(self) -> list[str]:
        return [f"instagram_business_{scope}" for scope in ("basic", "content_publish", "manage_insights")]

    @property
    def sign_in_advice(self) -> str:
        app = "`client_id` and `client_secret` are the Instagram app's, not those of the Meta app that holds it."
        return app if self.redirect_url.startswith("https:") else f"Instagram takes only an https `redirect_url`. {app}"

    def _ask_for_tokens(self, session: Session, form: dict[str, str]) -> Response:
        match form["grant_type"]:
            case "ig_refresh_token":
                return session.wire.request("GET", f"{self._host}/refresh_access_token", params=form)
            case "ig_exchange_token":
                return session.wire.request("GET", f"{self._host}/access_token", params=form | self._app)
        return session.wire.request("POST", self.token_url, data=form | self._app)

    def exchange(self, session: Session, code: str, verifier: str) -> Tokens:
        brief = super().exchange(session, code, verifier)["access_token"]
        lasting = self._grant(session, {"grant_type": "ig_exchange_token", "access_token": brief})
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

        def renewed(_: Tokens | None) -> Tokens:
            fresh: Tokens = {}
            with suppress(Blocked, WireError):
                fresh = self._grant(session, {"grant_type": "ig_refresh_token", "access_token": tokens["access_token"]})
            return tokens | fresh | {"tried_at": now().isoformat()}

        session.vault.renew(tokens, renewed)

    def identify(self, session: Session) -> str:
        path, fields = (self.account, "id") if self.account else ("me", "user_id")
        response = self._call(session, "GET", path, params={"fields": fields})
        # Where a given account cannot be read, Instagram itself still refuses a token that may not post to it.
        found = {} if self.account and is_unknown(response) else self._accepted(session, response)
        require_allowance(response)
        self._keep_token_alive(session)
        return self.account or str(found.get("user_id") or found["id"])

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        media, progress = file_of(self, session, post), UploadLog(post)
        # A container is marked as published on its way to a look-up. Only an editor's resend brings it back here.
        if (container := progress.get("container")) is None or progress.get("published"):
            raise progress.begin("Instagram is fetching the file", container=self._create(session, post, media))
        response = self._ask_status(session, container)
        if is_unknown(response) and progress.age > CONTAINER_LASTS:
            found = {"status_code": "EXPIRED"}
        else:
            found = self._accepted(session, response)
        spent = (state := found.get("status_code")) in ("ERROR", "EXPIRED")
        if state == "PUBLISHED" or (spent and post.first_sent_at and self._search(session, post).matches):
            progress.note(published=True)
        elif spent:
            raise progress.abandon(f"Instagram could not use the file: {found.get('status') or state}", "retry")
        elif state != "FINISHED":
            raise progress.processing("Instagram", LONGEST_PROCESSING)
        else:
            self._require_quota(session)
        return progress.handle

    def send(self, session: Session, post: Delivery) -> Outcome:
        if (progress := UploadLog(post)).get("published"):
            return Unknown("Instagram has published this container already")
        path, form = f"{session.account}/media_publish", {"creation_id": progress.get("container")}
        response = self._request(session, self._stored(session), "POST", path, data=form)
        if not response.is_success or not (media_id := fields_of(response).get("id")):
            return self._not_created(session, response)
        with suppress(WireError):  # the address is a nicety
            asking = {"fields": "permalink"}
            found = fields_of(self._request(session, self._stored(session), "GET", str(media_id), params=asking))
            return Posted(media_id, found.get("permalink"))
        return Posted(media_id)

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        """Clips can share a caption, so a listed post is not this one while its container is unpublished."""
        seen, progress = self._search(session, post), UploadLog(post)
        response = self._ask_status(session, container) if (container := progress.get("container")) else None
        if seen.matches and response is not None and fields_of(response).get("status_code") == "FINISHED":
            return LookUp(conflict="Instagram lists a post with its caption, and says that this one is not published")
        if seen.matches or seen.conflict or not post.handle:  # as after a restore: no container guards a repeat
            return seen
        if response is not None and (
            self._accepted(session, response)["status_code"] == "PUBLISHED" or progress.get("published")
        ):
            return LookUp(conflict="Instagram says that it is published, and lists no post with its caption")
        return LookUp(repeat_until=now() + CONTAINER_LASTS)

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        response = self._call(session, "GET", post_id, params={"fields": "id,caption,like_count,comments_count"})
        if is_unknown(response):
            listed = self._listed(session, post, post_id)
            return None if listed is None else LivePost(_is_same(listed, post.draft))
        found, figures = self._accepted(session, response), self._insights(session, post_id, "views,shares")
        engagement = counts(
            likes=found.get("like_count"),
            replies=found.get("comments_count"),
            reposts=figures.get("shares"),
            views=figures.get("views"),
        )
        return LivePost(_is_same(found, post.draft), engagement)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        response = self._call(session, "DELETE", post_id)
        if is_unknown(response) or error_code(response) in NOT_PERMITTED:
            if self._listed(session, post, post_id) is not None:
                reason = f"Instagram deletes only for a Facebook Login token with {DELETING}; delete it in the app"
                raise Blocked.for_good(f"{reason} ({describe(response)})")
        elif not self._accepted(session, response).get("success"):
            raise unreadable(response)

    def warnings(self, session: Session) -> list[str]:
        found = super().warnings(session)
        if self.account and DELETING not in self._token_facts(session).get("scopes", [DELETING]):
            found.append(f"the token lacks {DELETING}, so a retracted post has to be deleted in the app")
        return found

    def _create(self, session: Session, post: Delivery, media: Media) -> str:
        """A container is not public, so a spare is harmless."""
        assert session.sign_media
        link = session.sign_media(media.digest)
        source = {"image_url": link} if media.media_type == "image/jpeg" else {"media_type": "REELS", "video_url": link}
        response = self._call(session, "POST", f"{session.account}/media", data={"caption": post.draft.text, **source})
        return str(self._accepted(session, response)["id"])

    def _ask_status(self, session: Session, container: str) -> Response:
        return self._call(session, "GET", container, params={"fields": "status_code,status"})

    def _require_quota(self, session: Session) -> None:
        """A publish that is over the limit has an unknown outcome, so the limit is read first."""
        path = f"{session.account}/content_publishing_limit"
        quota = dig(fields_of(self._call(session, "GET", path, params={"fields": "quota_usage,config"})), "data", 0)
        if (most := dig(quota, "config", "quota_total")) and (dig(quota, "quota_usage") or 0) >= most:
            reason = f"the account has had Instagram's {most} posts in 24 hours"
            raise Blocked(NotWritten(reason, "wait", now() + timedelta(hours=1)))

    def _search(self, session: Session, post: Delivery) -> LookUp:
        return search_timeline(post, self._published(session, post), _compare)

    def _published(self, session: Session, post: Delivery) -> Iterator[Rows]:
        return self._listing_since(session, post, f"{session.account}/media", "id,caption,timestamp,permalink")


def _is_same(found: dict[str, Any], draft: Draft) -> bool:
    return plain(found.get("caption") or "") == plain(draft.text)


def _compare(found: dict[str, Any], draft: Draft) -> Candidate:
    posted = Posted(found["id"], found.get("permalink"), parse_time(found.get("timestamp")))
    return Candidate(posted, _is_same(found, draft))
