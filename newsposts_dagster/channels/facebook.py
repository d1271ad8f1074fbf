"""A Facebook Page, through the Graph API."""

import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import urljoin

from pydantic import Field, field_validator

from newsposts_dagster.channels.base import Delivery, Session, Takes, Tokens
from newsposts_dagster.channels.facebook_video import fits_one_request, post_piece, upload
from newsposts_dagster.channels.graph import (
    DEAD_TOKEN,
    NOT_PERMITTED,
    VERSION,
    GraphChannel,
    error_code,
    is_unknown,
    require_allowance,
)
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted, for_a_person
from newsposts_dagster.channels.responses import counts, describe, dig, epoch_time, fields_of, unreadable
from newsposts_dagster.channels.staging import Staging, file_of
from newsposts_dagster.channels.timeline import Sighting, earliest, plain, search_timeline
from newsposts_dagster.core.clock import parse_time
from newsposts_dagster.core.media import Media
from newsposts_dagster.core.settings import ServiceUrl

if TYPE_CHECKING:
    from httpx import Response

    from newsposts_dagster.channels.draft import Draft

BAD_LINK = 1609005
LONGEST_TITLE = 255

_MENTION = re.compile(r"@\[\d+[^\]]*\]")


class Facebook(GraphChannel):
    page: str = Field(coerce_numbers_to_str=True, description="The Page's numeric id.")
    api_url: ServiceUrl = Field("https://graph.facebook.com/v25.0", description="The API's address and version.")
    sign_in_url: ServiceUrl = Field("https://www.facebook.com", description="Where `connect` sends the browser.")

    platform: ClassVar[str] = "Facebook"
    limit: ClassVar[int] = 63_206
    cannot_correct: ClassVar[str | None] = None
    cannot_retract: ClassVar[str | None] = None
    cannot_read: ClassVar[str | None] = None

    @field_validator("page")
    @classmethod
    def _numeric(cls, page: str) -> str:
        if not re.fullmatch(r"[0-9]+", page):
            raise ValueError("must be the Page's numeric id, not its name or address")
        return page

    @classmethod
    def mentions(cls, text: str) -> list[str]:
        return _MENTION.findall(text)

    def file_faults(self, media: Media) -> list[str]:
        faults = [] if media.media_type.startswith("video/") and media.size else ["Facebook takes only videos as files"]
        if (length := self.length(media.title)) > LONGEST_TITLE:
            faults.append(f"the title is too long: {length} characters, and Facebook's limit is {LONGEST_TITLE}")
        return faults

    @property
    def takes(self) -> Takes:
        return frozenset({"post", "video"})

    @property
    def destination(self) -> str:
        return f"facebook {self._host.lower()} {self.page}"

    @property
    def scopes(self) -> list[str]:
        return ["pages_manage_posts", "pages_read_engagement", "pages_show_list", "read_insights"]

    @property
    def consent_page(self) -> str:
        return f"{self.sign_in_url}/dialog/oauth"

    def _ask_for_tokens(self, session: Session, form: dict[str, str]) -> "Response":
        return session.wire.request("POST", f"{self.api_url}/oauth/access_token", data=form | self._app)

    def exchange(self, session: Session, code: str, verifier: str) -> Tokens:
        """Only a Page token that comes from a long-lived user token has no expiry."""
        brief = super().exchange(session, code, verifier)["access_token"]
        user = self._grant(session, {"grant_type": "fb_exchange_token", "fb_exchange_token": brief})
        for pages in self._listing(session, user, "me/accounts", fields="id,access_token"):
            for page in pages:
                if str(page["id"]) == self.page and page.get("access_token"):
                    return {"access_token": page["access_token"]}
        raise Blocked(NotWritten(f"that sign-in gives no access to Page {self.page}", "hold"))

    def identify(self, session: Session) -> str:
        """Where `me` is not answered, Facebook itself still refuses a token that is not the Page's."""
        response = self._call(session, "GET", "me", params={"fields": "id"})
        if is_unknown(response):
            return self.page
        if (owner := str(self._accepted(session, response).get("id", self.page))) != self.page:
            raise Blocked(NotWritten(f"the token belongs to {owner}; it must be Page {self.page}'s own", "hold"))
        require_allowance(response)
        return owner

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        """A create that is throttled may still publish, so the limit is met here, by a read."""
        self.identify(session)
        if post.draft.media is None or fits_one_request(media := file_of(self, session, post)):
            return post.handle
        to_videos = partial(self._call, session, "POST", f"{self.page}/videos")
        return upload(session, media, Staging(post), to_videos, partial(self._accepted, session))

    def send(self, session: Session, post: Delivery) -> Outcome:
        if post.draft.media:
            return self._send_video(session, post, post.draft.media)
        form = {"message": post.draft.text} | ({"link": post.draft.link} if post.draft.rules.include_link else {})
        response = self._request(session, self._stored(session), "POST", f"{self.page}/feed", data=form)
        if response.is_success and (created := fields_of(response)).get("id"):
            return _posted(created)
        if error_code(response) == BAD_LINK and not response.is_server_error:
            return NotWritten(f"Facebook refused the link: {describe(response)}", "fail")
        return self._not_created(session, response)

    def _send_video(self, session: Session, post: Delivery, media: Media) -> Outcome:
        to_videos = partial(self._request, session, self._stored(session), "POST", f"{self.page}/videos")
        form = {"title": media.title, "description": post.draft.text}
        if fits_one_request(media):
            response = post_piece(session, to_videos, form, "source", media, 0, media.size)
            video_id = fields_of(response).get("id")
        else:
            staging = Staging(post)
            response = to_videos(data=form | {"upload_phase": "finish", "upload_session_id": staging.get("upload")})
            video_id = fields_of(response).get("success") and staging.get("video")
        return _posted({"id": video_id}) if response.is_success and video_id else self._not_created(session, response)

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        pages = self._published(session, post)
        return search_timeline(post, ([_sighting(found, post.draft) for found in page] for page in pages))

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        own = "title,description,status,views,likes" if post.draft.media else "message,shares,reactions"
        fields = f"id,{own}.limit(0).summary(true),comments.limit(0).summary(true)"
        response = self._call(session, "GET", post_id, params={"fields": fields})
        if is_unknown(response):
            listed = self._listed(session, post, post_id)
            return None if listed is None else LivePost(_sighting(listed, post.draft).same)
        found = {"id": post_id} | self._accepted(session, response)
        if dig(found, "status", "video_status") == "error":  # it was accepted, and then failed in processing
            return None
        metrics = "post_total_media_view_unique,post_clicks"
        figures = {} if post.draft.media else self._insights(session, post_id, metrics)
        engagement = counts(
            likes=dig(found, "likes" if post.draft.media else "reactions", "summary", "total_count"),
            replies=dig(found, "comments", "summary", "total_count"),
            reposts=dig(found, "shares", "count"),
            views=figures.get("post_total_media_view_unique", found.get("views")),
            clicks=figures.get("post_clicks"),
        )
        return LivePost(_sighting(found, post.draft).same, engagement)

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: "Draft") -> None:
        response = self._call(session, "POST", post_id, data={_text_field(post.draft): corrected.text})
        if self._is_gone(session, post, post_id, response):
            raise for_a_person("the post has been deleted on Facebook")
        if not self._accepted(session, response).get("success", True):
            raise unreadable(response)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        response = self._call(session, "DELETE", post_id)
        if not self._is_gone(session, post, post_id, response) and not self._accepted(session, response).get("success"):
            raise unreadable(response)

    def warnings(self, session: Session) -> list[str]:
        asking = {"input_token": self._stored(session)["access_token"]}
        token = fields_of(self._call(session, "GET", "debug_token", params=asking)).get("data") or {}
        found = self._expiry_warnings(session, epoch_time(token.get("expires_at") or None))  # 0 is never
        if "scopes" in token and "pages_manage_posts" not in token["scopes"]:
            found.append(f"the token lacks pages_manage_posts, so it cannot post; {self._mend(session)}")
        response = self._call(session, "GET", f"{self.page}/published_posts", params={"fields": "id", "limit": 1})
        if error_code(response) in DEAD_TOKEN:
            raise Blocked(self._token_refused(session, response))
        if error_code(response) in NOT_PERMITTED:
            found.append("the token lacks pages_read_engagement, so a post whose reply is lost goes to a person")
        asked, served = VERSION.search(self.api_url), response.headers.get("facebook-api-version")
        if asked and served and served != asked[1]:
            found.append(f"Facebook has retired {asked[1]} and answers as {served}; change the version in `api_url`")
        return found

    def _is_gone(self, session: Session, post: Delivery, post_id: str, response: "Response") -> bool:
        return is_unknown(response) and self._listed(session, post, post_id) is None

    def _published(self, session: Session, post: Delivery) -> Iterator[list[dict[str, Any]]]:
        edge = "videos" if post.draft.media else "published_posts"
        own = "title,description" if post.draft.media else "message,attachments{unshimmed_url}"
        query = {"fields": f"id,created_time,permalink_url,{own}"}
        if post.first_sent_at:
            query["since"] = str(int(earliest(post).timestamp()))
        return self._listing(session, self._stored(session), f"{self.page}/{edge}", **query)


def _text_field(draft: "Draft") -> str:
    return "description" if draft.media else "message"


def _posted(found: dict[str, Any]) -> Posted:
    url = urljoin("https://www.facebook.com/", found.get("permalink_url") or str(found["id"]))  # a video's is relative
    return Posted(str(found["id"]), url, parse_time(found.get("created_time")))


def _sighting(found: dict[str, Any], draft: "Draft") -> Sighting:
    """By the text, which holds the link: Facebook may rewrite the card's. Clips can share a text, so by title too."""
    approved = {_text_field(draft): draft.text} | ({"title": draft.media.title} if draft.media else {})
    same = all(plain(found.get(field) or "") == plain(text) for field, text in approved.items())
    alike = not same and dig(found, "attachments", "data", 0, "unshimmed_url") == draft.link
    doubt = f"post {found['id']} has the same link, but not the same text"
    return Sighting(_posted(found), same, doubt if alike else None)
