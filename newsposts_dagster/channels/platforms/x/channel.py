"""X, through API v2."""

import html
import re
from datetime import timedelta
from functools import partial
from typing import Any, Literal

from pydantic import Field

from newsposts_dagster.channels.base import Delivery, Session
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.platforms.x import length
from newsposts_dagster.channels.toolkit.images import UploadState, as_file, upload_ids, upload_images
from newsposts_dagster.channels.toolkit.oauth import OAuthChannel
from newsposts_dagster.channels.toolkit.responses import (
    counts,
    describe,
    dig,
    epoch_time,
    fields_of,
    rate_limited,
    unreadable,
)
from newsposts_dagster.channels.toolkit.timeline_search import (
    Candidate,
    Paging,
    Rows,
    earliest,
    paged,
    plain,
    search_timeline,
)
from newsposts_dagster.clients.http.wire import Response
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.images import Image
from newsposts_dagster.core.clock import now, parse_time
from newsposts_dagster.core.settings import ServiceUrl, WebUrl

TIME = "%Y-%m-%dT%H:%M:%SZ"
DAILY_LIMITS = ("x-user-limit-24hour", "x-app-limit-24hour")

_SHORT_LINK = re.compile(r"https?://t\.co/\w+", re.ASCII)
_PHOTO = re.compile(r"https://(?:x|twitter)\.com/\w+/status/(\d+)/photo/\d")
_LEADING_MENTIONS = re.compile(r"\A(?:@\w+\s+)+")
_LINK = re.compile(r"https?://\S+")
_LINK_EDGES = re.compile(r"https?://|/(?!\S)")  # X gives a bare domain a scheme, and may end it with a slash


class X(OAuthChannel):
    api_url: ServiceUrl = Field("https://api.x.com", description="The API's address.")
    sign_in_url: ServiceUrl = Field("https://x.com", description="Where `connect` sends the browser.")
    redirect_url: WebUrl = Field("http://127.0.0.1:8976/callback", description="As registered with your app.")
    fields_parameter: Literal["tweet.fields", "post.fields"] = Field(
        "tweet.fields", description="X's guides use the first name and its OpenAPI file the second."
    )

    consent_path = "i/oauth2/authorize"
    limit = 280
    utm_source = "twitter"
    unit = "weighted characters"
    longest_alt = 1000
    after_lost_reply = "the timeline is searched; a post that is not found goes to a person"
    repeat_rule = "X refuses a text that the account has posted lately, and its rules forbid near copies"
    cannot_attach = None
    cannot_reply = None
    cannot_warn = "X has no content warnings in your own words"
    cannot_correct = "X gives an edited post a new id; retract the post, or reply to it on X"
    cannot_retract = None
    cannot_read = None
    reads_cost_money = True
    uses_pkce = True

    @classmethod
    def length(cls, text: str) -> int:
        return length.weight(text)

    @classmethod
    def faults(cls, text: str) -> list[str]:
        tags = length.cashtags(text)
        return [f"has {len(tags)} cashtags ({', '.join(tags)}), and X allows one"] if len(tags) > 1 else []

    @classmethod
    def cured(cls, text: str) -> str:
        return length.with_one_cashtag(text)

    @classmethod
    def notified(cls, text: str) -> list[str]:
        return length.mentions(text)

    @property
    def destination(self) -> str:
        return f"x {self.api_url.lower()}"

    @property
    def scopes(self) -> list[str]:
        return ["tweet.read", "tweet.write", "users.read", "media.write", "offline.access"]

    @property
    def sign_in_advice(self) -> str:
        return "X's code lasts 30 seconds from when you approve, so an address has to be pasted at once."

    def _ask_for_tokens(self, session: Session, form: dict[str, str]) -> Response:
        app = self._app
        basic = (app["client_id"], app.pop("client_secret")) if self.client_secret else None
        return session.wire.request("POST", f"{self.api_url}/2/oauth2/token", data=form | app, auth=basic)

    def identify(self, session: Session) -> str:
        return str(self._ask(session, "GET", "2/users/me")["data"]["id"])

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        super().prepare(session, post)
        return upload_images(session, post, partial(self._upload, session), partial(self._upload_state, session))

    def send(self, session: Session, post: Delivery) -> Outcome:
        tokens, tweet = self._stored(session), dict[str, Any](text=post.draft.text)
        if post.draft.images:
            tweet["media"] = {"media_ids": upload_ids(post)}
        if post.reply_to:
            tweet["reply"] = {"in_reply_to_tweet_id": post.reply_to.parent}
        response = self._request(session, tokens, "POST", "2/tweets", json=tweet)
        if response.status_code == 401:
            return self._after_401(session, tokens, response)
        if response.status_code == 400:
            return NotWritten(describe(response), "fail")
        if response.is_success and dig(created := fields_of(response), "data", "id"):
            return _posted(created["data"])
        # Any other 403 is looked up: "duplicate content" means that the post is probably there.
        return _unpaid_or_throttled(response) or Unknown(describe(response))

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        parent = post.reply_to and post.reply_to.parent

        def compare(tweet: dict[str, Any], draft: Draft) -> Candidate:
            return _compare(tweet, draft) if _parent_of(tweet) == parent else Candidate(_posted(tweet), False)

        return search_timeline(post, paged(partial(self._timeline, session, post)), compare)

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        query = {"ids": post_id, self.fields_parameter: f"{self._compared_fields},public_metrics"}
        reply = self._ask(session, "GET", "2/tweets", params=query)
        if not (tweet := dig(reply, "data", 0)):
            error = dig(reply, "errors", 0) or {}
            if "resource-not-found" in error.get("type", "") or error.get("title") == "Not Found Error":
                return None
            raise Blocked(NotWritten(f"X does not show the post: {error.get('detail', 'it gave no reason')}", "retry"))
        figures = tweet.get("public_metrics") or {}
        seen = _compare(tweet, post.draft)
        engagement = counts(
            likes=figures.get("like_count"),
            reposts=figures.get("retweet_count", figures.get("repost_count")),
            replies=figures.get("reply_count"),
            quotes=figures.get("quote_count"),
            views=figures.get("impression_count"),
        )
        return LivePost((seen.same or seen.doubt is not None) and _has_images(tweet, post.draft), engagement)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        response = self._call(session, "DELETE", f"2/tweets/{post_id}")
        if response.status_code != 404:
            deleted = dig(self._accepted(session, response), "data", "deleted")
            if not deleted and self.read(session, post, post_id):
                raise unreadable(response)

    def warnings(self, session: Session) -> list[str]:
        found = super().warnings(session)
        # X charges for each post that it returns, so this asks for a span that holds next to none.
        query = {"max_results": 5, "start_time": (now() - timedelta(seconds=15)).strftime(TIME)}
        response = self._call(session, "GET", f"2/users/{session.account}/tweets", params=query)
        if unpaid := _unpaid(response):
            found.append(unpaid)
        elif response.status_code in (401, 403):
            found.append("its timeline cannot be read, so a lost reply goes to a person; grant tweet.read, users.read")
        elif self._ask_about_upload(session, "1").status_code == 403:  # with the scope, it is merely not found
            found.append(self._cannot_upload(session))
        return found

    def _cannot_upload(self, session: Session) -> str:
        return f"the token lacks media.write, so it cannot post images; {self._remedy(session)}"

    def _upload(self, session: Session, image: Image, alt: str) -> tuple[str, UploadState]:
        form = {"files": {"media": as_file(image)}, "data": {"media_category": "tweet_image"}}
        media = self._uploaded(session, self._call(session, "POST", "2/media/upload", **form))
        if alt:
            described = {"id": str(media["id"]), "metadata": {"alt_text": {"text": alt}}}
            self._uploaded(session, self._call(session, "POST", "2/media/metadata", json=described))
        return str(media["id"]), _state_of(media)

    def _upload_state(self, session: Session, media_id: str) -> UploadState:
        return _state_of(self._uploaded(session, self._ask_about_upload(session, media_id)))

    def _ask_about_upload(self, session: Session, media_id: str) -> Response:
        return self._call(session, "GET", "2/media/upload", params={"media_id": media_id, "command": "STATUS"})

    def _uploaded(self, session: Session, response: Response) -> dict[str, Any]:
        if response.status_code == 403 and not _unpaid(response):  # not a hold: the channel can still post text
            raise Blocked.for_good(f"{self._cannot_upload(session)} ({describe(response)})")
        if response.status_code == 400:
            raise Blocked.for_good(f"X refused an image: {describe(response)}")
        if not isinstance(media := self._accepted(session, response).get("data"), dict):
            raise unreadable(response)
        return media

    @property
    def _compared_fields(self) -> str:
        return f"entities,attachments,referenced_{self.fields_parameter.removesuffix('.fields')}s"

    def _timeline(self, session: Session, post: Delivery, paging: Paging) -> tuple[Rows, Paging | None]:
        query = {
            "start_time": earliest(post).strftime(TIME),
            "max_results": "100",
            self.fields_parameter: f"created_at,{self._compared_fields}",
        }
        reply = self._ask(session, "GET", f"2/users/{session.account}/tweets", params=query | paging)
        if not reply.get("data") and reply.get("errors"):
            raise Blocked(NotWritten(f"X hides the timeline: {dig(reply, 'errors', 0, 'detail')}", "retry"))
        following = dig(reply, "meta", "next_token")
        return reply.get("data") or [], {"pagination_token": following} if following else None

    def _ask(self, session: Session, method: str, path: str, **options: Any) -> dict[str, Any]:
        return self._accepted(session, self._call(session, method, path, **options))

    def _refusal(self, session: Session, response: Response) -> NotWritten | None:
        denied = response.status_code in (401, 403)
        return _unpaid_or_throttled(response) or (self._token_refused(session, response) if denied else None)


def _unpaid(response: Response) -> str | None:
    if response.status_code == 402:
        return f"the app is out of credit ({describe(response)}); add some in X's developer console"
    if response.status_code == 403 and str(fields_of(response).get("type")).endswith("spend-cap-reached"):
        advice = "raise it in X's developer console, or wait for the next billing cycle"
        return f"the app has reached its spend cap; {advice}"
    return None


def _unpaid_or_throttled(response: Response) -> NotWritten | None:
    if unpaid := _unpaid(response):
        return NotWritten(unpaid, "hold")
    if response.status_code != 429:
        return None
    spent = [name for name in DAILY_LIMITS if response.headers.get(f"{name}-remaining") == "0"]
    resets = (epoch_time(response.headers.get(f"{name}-reset")) for name in ("x-rate-limit", *spent))
    return rate_limited(response, max(filter(None, resets), default=None))


def _posted(tweet: dict[str, Any]) -> Posted:
    return Posted(str(tweet["id"]), f"https://x.com/i/status/{tweet['id']}", parse_time(tweet.get("created_at")))


def _state_of(media: dict[str, Any]) -> UploadState:
    state = dig(media, "processing_info", "state")
    return "ready" if state in (None, "succeeded") else "failed" if state == "failed" else "processing"


def _parent_of(tweet: dict[str, Any]) -> str | None:
    references = tweet.get("referenced_tweets") or tweet.get("referenced_posts") or ()
    return next((str(each["id"]) for each in references if each.get("type") == "replied_to"), None)


def _has_images(tweet: dict[str, Any], draft: Draft) -> bool:
    return len(dig(tweet, "attachments", "media_keys") or ()) == len(draft.images)


def _as_written(tweet: dict[str, Any]) -> str:
    """With its links expanded, and without the one that X adds for its images."""
    targets = {link.get("url"): link.get("expanded_url") for link in dig(tweet, "entities", "urls") or ()}
    shown = html.unescape(tweet.get("text") or "")
    for short in sorted(filter(None, targets), key=len, reverse=True):
        shown = shown.replace(short, targets[short] or short)
    return _PHOTO.sub(lambda photo: "" if photo[1] == str(tweet["id"]) else photo[0], shown)


def _compare(tweet: dict[str, Any], draft: Draft) -> Candidate:
    shown, text = _as_written(tweet), draft.text
    if _parent_of(tweet):  # X puts the accounts that its parent mentions before it
        shown, text = (_LEADING_MENTIONS.sub("", each) for each in (shown, text))
    if plain(_LINK_EDGES.sub("", shown)) == plain(_LINK_EDGES.sub("", text)):
        doubt = None if _has_images(tweet, draft) else f"post {tweet['id']} has the same words, but other images"
        return Candidate(_posted(tweet), doubt is None, doubt)
    alike = _SHORT_LINK.search(shown) and plain(_LINK.sub("", shown)) == plain(_LINK.sub("", text))
    doubt = f"post {tweet['id']} has the same words, but X does not say where its link leads"
    return Candidate(_posted(tweet), False, doubt if alike else None)
