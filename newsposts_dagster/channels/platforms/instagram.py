"""An Instagram professional account. Instagram fetches the file into a container, which can be published once."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from newsposts_dagster.channels.base import Delivery, Session
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, Outcome, Posted
from newsposts_dagster.channels.toolkit.meta_containers import ContainerChannel
from newsposts_dagster.channels.toolkit.meta_graph import (
    NOT_PERMITTED,
    error_code,
    is_unknown,
    require_allowance,
)
from newsposts_dagster.channels.toolkit.responses import counts, describe, unreadable
from newsposts_dagster.channels.toolkit.timeline_search import Candidate, Rows, plain, search_timeline
from newsposts_dagster.channels.toolkit.uploads import UploadLog, file_of
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.media import Media
from newsposts_dagster.core.clock import parse_time
from newsposts_dagster.core.settings import ServiceUrl
from newsposts_dagster.core.text import without_spare_signs

MOST_HASHTAGS = 30
MOST_MENTIONS = 20
LARGEST_IMAGE = 8 * 1024 * 1024
TALLEST = 0.8  # of an image, as width over height
WIDEST = 1.91
DELETING = "instagram_manage_contents"  # only Facebook Login has this permission

_HASHTAG = re.compile(r"#\w+")
_MENTION = re.compile(r"(?<!\w)@[A-Za-z0-9_](?:[A-Za-z0-9_.]*[A-Za-z0-9_])?")


class Instagram(ContainerChannel):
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
    grant_prefix = "ig"
    state_field = "status_code"
    error_field = "status"
    takes = frozenset({"video", "image"})
    limit = 2200
    fetches_files = True
    after_lost_reply = "it is searched for, and the same container is published again if it is still unpublished"
    repeat_rule = "Meta's rules count repetitive posts as spam"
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

    @property
    def _code_url(self) -> str:
        return self.token_url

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
        if self._is_publishable(session, post, progress, container):
            self._require_quota(session, f"{session.account}/content_publishing_limit", "posts")
        return progress.handle

    def send(self, session: Session, post: Delivery) -> Outcome:
        return self._publish(session, post, f"{session.account}/media_publish")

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

    def _search(self, session: Session, post: Delivery) -> LookUp:
        return search_timeline(post, self._published(session, post), _compare)

    def _published(self, session: Session, post: Delivery) -> Iterator[Rows]:
        return self._listing_since(session, post, f"{session.account}/media", "id,caption,timestamp,permalink")


def _is_same(found: dict[str, Any], draft: Draft) -> bool:
    return plain(found.get("caption") or "") == plain(draft.text)


def _compare(found: dict[str, Any], draft: Draft) -> Candidate:
    posted = Posted(found["id"], found.get("permalink"), parse_time(found.get("timestamp")))
    return Candidate(posted, _is_same(found, draft))
