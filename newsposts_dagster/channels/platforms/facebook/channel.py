"""A Facebook Page, through the Graph API."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from pydantic import Field, field_validator

from newsposts_dagster.channels.base import Delivery, ReplyTo, Session, Tokens
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted
from newsposts_dagster.channels.platforms.facebook.video import BAD_FORMAT, fits_one_request, post_piece, upload
from newsposts_dagster.channels.platforms.facebook.visibility import (
    PROCESSING,
    address_of,
    has_failed,
    is_processing,
    why_unpublished,
    why_unseen,
)
from newsposts_dagster.channels.toolkit.images import UploadState, as_file, upload_ids, upload_images
from newsposts_dagster.channels.toolkit.meta_graph import (
    DEAD_TOKEN,
    NOT_PERMITTED,
    VERSION,
    GraphChannel,
    error_code,
    is_unknown,
    require_allowance,
)
from newsposts_dagster.channels.toolkit.responses import counts, describe, dig, epoch_time, fields_of, unreadable
from newsposts_dagster.channels.toolkit.timeline_search import (
    Candidate,
    Rows,
    earliest,
    plain,
    search_comments,
    search_timeline,
)
from newsposts_dagster.channels.toolkit.uploads import UploadLog, file_of, title_faults
from newsposts_dagster.clients.http.wire import Response, WireError
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.images import Image
from newsposts_dagster.content.media import Media
from newsposts_dagster.core.clock import now, parse_time
from newsposts_dagster.core.settings import ServiceUrl
from newsposts_dagster.rules.links import links_to

BAD_LINK = 1609005
LONGEST_TITLE = 255
LONGEST_THREAD = timedelta(days=7)  # how long before a comment its post is searched for
COMMENT_FIELDS = "id,from,message,created_time"
LONGEST_PROCESSING = timedelta(hours=6)

_MENTION = re.compile(r"@\[\d+[^\]]*\]")


class Facebook(GraphChannel):
    page: str = Field(coerce_numbers_to_str=True, description="The Page's numeric id.")
    check_public: bool = Field(True, description="Check that anyone can see each post. Off for a restricted Page.")
    api_url: ServiceUrl = Field("https://graph.facebook.com/v25.0", description="The API's address and version.")
    sign_in_url: ServiceUrl = Field("https://www.facebook.com", description="Where `connect` sends the browser.")

    platform = "Facebook"
    consent_path = "dialog/oauth"
    takes = frozenset({"post", "video"})
    limit = 63_206
    utm_source = "facebook"
    card_holds_link = True
    reply_limit = 8000
    after_lost_reply = "the Page's posts, or the post's comments, are searched; one that is not found goes to a person"
    repeat_rule = "Facebook refuses the same text twice in a row"
    cannot_attach = None
    cannot_reply = None
    cannot_warn = "Facebook has no content warnings"
    cannot_correct = None
    cannot_retract = None
    cannot_read = None

    @field_validator("page")
    @classmethod
    def _numeric(cls, page: str) -> str:
        if not re.fullmatch(r"[0-9]+", page):
            raise ValueError("must be the Page's numeric id, not its name or address")
        return page

    @classmethod
    def notified(cls, text: str) -> list[str]:
        return _MENTION.findall(text)

    @classmethod
    def account_fault(cls, account: str) -> str | None:
        return "cannot be mentioned: Facebook removes a mention that an app sends, and leaves a gap in the sentence"

    def file_faults(self, media: Media) -> list[str]:
        faults = [] if media.media_type.startswith("video/") and media.size else ["Facebook takes only videos as files"]
        return faults + title_faults(media, "Facebook", LONGEST_TITLE)

    @property
    def destination(self) -> str:
        return f"facebook {self._host.lower()} {self.page}"

    @property
    def scopes(self) -> list[str]:
        # Without the last, a Page that a business portfolio owns is missing from the user's list.
        pages = "manage_posts", "manage_engagement", "read_engagement", "read_user_content", "show_list"
        return [*(f"pages_{scope}" for scope in pages), "read_insights", "business_management"]

    @property
    def sign_in_advice(self) -> str:
        return "The app must be Live: the public cannot see what an app posts in Development mode."

    def _ask_for_tokens(self, session: Session, form: dict[str, str]) -> Response:
        return session.wire.request("POST", f"{self.api_url}/oauth/access_token", data=form | self._app)

    def exchange(self, session: Session, code: str, verifier: str) -> Tokens:
        """Only a Page token that comes from a long-lived user token has no expiry."""
        brief = super().exchange(session, code, verifier)["access_token"]
        user = self._grant(session, {"grant_type": "fb_exchange_token", "fb_exchange_token": brief})
        for pages in self._listing(session, user, "me/accounts", fields="id,access_token"):
            for page in pages:
                if str(page["id"]) == self.page and page.get("access_token"):
                    return {"access_token": page["access_token"], "over_http": self.redirect_url.startswith("http:")}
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
        """A throttled create may still publish, so a read finds out first whether the Page is throttled."""
        upload_images(session, post, partial(self._upload_photo, session))
        self.identify(session)
        if post.draft.media is None or fits_one_request(media := file_of(self, session, post)):
            return post.handle
        to_videos = partial(self._call, session, "POST", f"{self.page}/videos")
        return upload(session, media, UploadLog(post), to_videos, partial(self._accepted, session))

    def send(self, session: Session, post: Delivery) -> Outcome:
        if post.draft.media:
            return self._send_video(session, post, post.draft.media)
        if post.reply_to:
            return self._send_comment(session, post.draft, post.reply_to)
        form = {"message": post.draft.text}
        form |= {f"attached_media[{n}]": json.dumps({"media_fbid": photo}) for n, photo in enumerate(upload_ids(post))}
        if post.draft.rules.include_link and post.draft.link and not post.draft.images:
            form["link"] = post.draft.link
        response = self._request(session, self._stored(session), "POST", f"{self.page}/feed", data=form)
        if response.is_success and (created := fields_of(response)).get("id"):
            return self._checked(session, post, _posted(created))
        if error_code(response) == BAD_LINK and not response.is_server_error:
            return NotWritten(f"Facebook refused the link: {describe(response)}", "fail")
        return self._not_created(session, response)

    def _upload_photo(self, session: Session, image: Image, alt: str) -> tuple[str, UploadState]:
        form = {"published": "false"} | ({"alt_text_custom": alt} if alt else {})  # or it would be a post of its own
        response = self._call(session, "POST", f"{self.page}/photos", data=form, files={"source": as_file(image)})
        return str(self._accepted(session, response)["id"]), "ready"

    def _send_comment(self, session: Session, draft: Draft, reply_to: ReplyTo) -> Outcome:
        path = f"{reply_to.root}/comments"
        response = self._request(session, self._stored(session), "POST", path, data={"message": draft.text})
        if response.is_success and (created := fields_of(response)).get("id"):
            return _posted(created)
        if error_code(response) in NOT_PERMITTED and not response.is_server_error:  # the Page can still post
            return NotWritten(f"{self._cannot_comment(session)} ({describe(response)})", "fail")
        return self._not_created(session, response)

    def _cannot_comment(self, session: Session) -> str:
        return f"the token lacks pages_manage_engagement, so it cannot post replies; {self._remedy(session)}"

    def _send_video(self, session: Session, post: Delivery, media: Media) -> Outcome:
        to_videos = partial(self._request, session, self._stored(session), "POST", f"{self.page}/videos")
        form = {"title": media.title, "description": post.draft.text}
        if fits_one_request(media):
            response = post_piece(session, to_videos, form, "source", media, 0, media.size)
            video_id = fields_of(response).get("id")
        else:
            progress = UploadLog(post)
            response = to_videos(data=form | {"upload_phase": "finish", "upload_session_id": progress.get("upload")})
            video_id = fields_of(response).get("success") and progress.get("video")
        if response.is_success and video_id:
            return self._checked(session, post, _posted({"id": video_id}))
        if error_code(response) == BAD_FORMAT and not response.is_server_error:
            return NotWritten(f"Facebook refused the file: {describe(response)}", "fail")
        return self._not_created(session, response)

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        if post.reply_to:
            return search_comments(post, self._published(session, post), self._compare_comment)
        seen = search_timeline(post, self._published(session, post), _compare)
        return replace(seen, matches=tuple(self._checked(session, post, match) for match in seen.matches))

    def complete(self, session: Session, post: Delivery, post_id: str) -> None:
        """Waits until the post is public, or has had time to be. What `read` then says of it stands."""
        found = self._fetch(session, post, post_id)
        if found and is_processing(found):
            raise Blocked(NotWritten(PROCESSING, "retry"))
        why = self._why_hidden(session, post, found) if found else "Facebook does not show it yet"
        if why and post.first_sent_at and now() < post.first_sent_at + self.settle:
            raise Blocked(NotWritten(why, "retry"))

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        if post.reply_to:
            comment = self._fetch(session, post, post_id)
            return None if comment is None else LivePost(_has_text(comment, post.draft))
        video, total = post.draft.media is not None, ".limit(0).summary(true)"
        own = f"views,likes{total}" if video else f"shares,reactions{total}"
        if (found := self._fetch(session, post, post_id, f"{own},comments{total}")) is None or has_failed(found):
            return None
        figures = {} if video else self._insights(session, post_id, "post_media_view,post_clicks")
        engagement = counts(
            likes=dig(found, "likes" if video else "reactions", "summary", "total_count"),
            replies=dig(found, "comments", "summary", "total_count"),
            reposts=dig(found, "shares", "count"),
            views=figures.get("post_media_view", found.get("views")),
            clicks=figures.get("post_clicks"),
        )
        hidden = None
        if not is_processing(found):
            with suppress(Blocked, WireError):  # no answer is no evidence
                hidden = self._why_hidden(session, post, found)
        elif now() - earliest(post) > LONGEST_PROCESSING:
            hidden = "Facebook never finished processing the video"
        return LivePost(
            _has_text(found, post.draft) and _has_images(found, post.draft) and not hidden, engagement, hidden
        )

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: Draft) -> None:
        response = self._call(session, "POST", post_id, data={_text_field(post.draft): corrected.text})
        if self._is_gone(session, post, post_id, response):
            raise Blocked.for_good("the post has been deleted on Facebook")
        if not self._accepted(session, response).get("success", True):
            raise unreadable(response)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        response = self._call(session, "DELETE", post_id)
        if not self._is_gone(session, post, post_id, response) and not self._accepted(session, response).get("success"):
            raise unreadable(response)

    def warnings(self, session: Session) -> list[str]:
        token = self._token_facts(session)
        found = self._expiry_warnings(session, epoch_time(token.get("expires_at") or None))  # 0 is never
        if "scopes" in token and "pages_manage_posts" not in token["scopes"]:
            found.append(f"the token lacks pages_manage_posts, so it cannot post; {self._remedy(session)}")
        elif "scopes" in token and "pages_manage_engagement" not in token["scopes"]:
            found.append(self._cannot_comment(session))
        if self._stored(session).get("over_http"):
            found.append(
                "it signed in by an http redirect, which works only in Development mode, whose posts the public "
                f"cannot see; switch the app to Live, give it an https `redirect_url`, and {self._remedy(session)}"
            )
        response = self._call(session, "GET", f"{self.page}/published_posts", params={"fields": "id", "limit": 1})
        if error_code(response) in DEAD_TOKEN:
            raise Blocked(self._token_refused(session, response))
        if error_code(response) in NOT_PERMITTED:
            found.append("the token lacks pages_read_engagement, so a post whose reply is lost goes to a person")
        elif self.metrics is not False and "scopes" in token and "pages_read_user_content" not in token["scopes"]:
            fault = "the token lacks pages_read_user_content, so likes and comments are not counted"
            found.append(f"{fault}; {self._remedy(session)}")
        asked, served = VERSION.search(self.api_url), response.headers.get("facebook-api-version")
        if asked and served and served != asked[1]:
            found.append(f"Facebook has retired {asked[1]} and answers as {served}; change the version in `api_url`")
        return found

    def _checked(self, session: Session, post: Delivery, posted: Posted) -> Posted:
        """Unless the post is seen to be public, it is marked as incomplete, so that `complete` is called."""
        why: str | None
        try:
            response = self._call(session, "GET", posted.id, params={"fields": _fields(post)})
            found = {"id": posted.id} | fields_of(response)
            if post.draft.media and (response.is_error or is_processing(found) or has_failed(found)):
                why = PROCESSING
            else:
                why = self._why_hidden(session, post, found)
        except (Blocked, WireError) as error:
            why = f"it is not known yet whether the public can see it: {error}"
        return replace(posted, incomplete=why)

    def _why_hidden(self, session: Session, post: Delivery, found: dict[str, Any]) -> str | None:
        if (unpublished := why_unpublished(found)) or not self.check_public:
            return unpublished
        return why_unseen(session, self.api_url, found, video=post.draft.media is not None)

    def _fetch(self, session: Session, post: Delivery, post_id: str, figures: str = "") -> dict[str, Any] | None:
        """The fields in `figures` need a permission of their own, so a post is also read without them."""
        fields = f"{_fields(post)},{figures}".rstrip(",")
        response = self._call(session, "GET", post_id, params={"fields": fields})
        if figures and error_code(response) in NOT_PERMITTED:
            return self._fetch(session, post, post_id)
        if is_unknown(response):
            return self._listed(session, post, post_id)
        return {"id": post_id} | self._accepted(session, response)

    def _is_gone(self, session: Session, post: Delivery, post_id: str, response: Response) -> bool:
        return is_unknown(response) and self._listed(session, post, post_id) is None

    def _published(self, session: Session, post: Delivery) -> Iterator[Rows]:
        """For a reply, the comments on its post."""
        if post.reply_to:
            return self._comments(session, post, post.reply_to.root)
        edge = "videos" if post.draft.media else "published_posts"
        return self._listing_since(session, post, f"{self.page}/{edge}", _fields(post))

    def _comments(self, session: Session, reply: Delivery, root: str) -> Iterator[Rows]:
        """None, if their post is gone."""
        query = {"filter": "stream", "order": "chronological", "fields": COMMENT_FIELDS}  # the default leaves some out
        try:
            yield from self._listing(session, self._stored(session), f"{root}/comments", **query)
        except Blocked:
            first = replace(reply, reply_to=None, first_sent_at=earliest(reply) - LONGEST_THREAD)
            if self._fetch(session, first, root) is not None:
                raise

    def _compare_comment(self, comment: dict[str, Any], draft: Draft) -> Candidate:
        author, same = dig(comment, "from", "id"), _has_text(comment, draft)
        doubt = f"comment {comment['id']} has the same words, but Facebook does not say who wrote it"
        return Candidate(_posted(comment), same and author == self.page, doubt if same and not author else None)


def _text_field(draft: Draft) -> str:
    return "description" if draft.media else "message"


def _fields(post: Delivery) -> str:
    if post.reply_to:
        return COMMENT_FIELDS
    attached = "type,subattachments{type}" if post.draft.images else "unshimmed_url"
    own = (
        "title,description,status,published" if post.draft.media else f"message,is_published,attachments{{{attached}}}"
    )
    return f"id,created_time,permalink_url,{own}"


def _posted(found: dict[str, Any]) -> Posted:
    return Posted(str(found["id"]), address_of(found), parse_time(found.get("created_time")))


def _has_text(found: dict[str, Any], draft: Draft) -> bool:
    """Clips can share a text, so the title counts too."""
    approved = {_text_field(draft): draft.text} | ({"title": draft.media.title} if draft.media else {})
    return all(plain(found.get(field) or "") == plain(text) for field, text in approved.items())


def _has_images(found: dict[str, Any], draft: Draft) -> bool:
    """Several photos are the parts of one attachment."""
    attachment = dig(found, "attachments", "data", 0)
    shown = dig(attachment, "subattachments", "data") or [attachment]
    return not draft.images or [dig(each, "type") for each in shown] == ["photo"] * len(draft.images)


def _compare(found: dict[str, Any], draft: Draft) -> Candidate:
    shown = dig(found, "attachments", "data", 0, "unshimmed_url")
    if _has_text(found, draft):
        if not _has_images(found, draft):
            return Candidate(_posted(found), False, f"post {found['id']} has the same words, but other images")
        # A preview may rewrite its link, so another link there proves nothing either way.
        if draft.link_is_only_in_card and not links_to(str(shown), draft.link):
            return Candidate(_posted(found), False, f"post {found['id']} has the same words, but not the same link")
        doubt = f"Facebook could not process video {found['id']}" if has_failed(found) else why_unpublished(found)
        return Candidate(_posted(found), doubt is None, doubt)
    alike = shown == draft.link
    doubt = f"post {found['id']} has the same link, but not the same text"
    return Candidate(_posted(found), False, doubt if alike else None)
