"""A YouTube channel. A video is uploaded as private, and the one request that publishes changes that."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field

from newsposts_dagster.channels.base import Delivery, Session
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.platforms.youtube.upload import resume
from newsposts_dagster.channels.toolkit.oauth import OAuthChannel
from newsposts_dagster.channels.toolkit.responses import counts, describe, dig, fields_of, rate_limited
from newsposts_dagster.channels.toolkit.timeline_search import Candidate, Paging, Rows, paged, plain, search_timeline
from newsposts_dagster.channels.toolkit.uploads import UploadLog, file_of, title_faults
from newsposts_dagster.clients.http.wire import Response
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.media import Media
from newsposts_dagster.core import secrets
from newsposts_dagster.core.clock import next_quota_day, now, parse_time
from newsposts_dagster.core.settings import ServiceUrl

LONGEST_TITLE = 100
VIDEOS = "youtube/v3/videos"
LONGEST_PROCESSING = timedelta(hours=12)
LISTING_LAG = timedelta(minutes=10)
# An update resets each of these that it leaves out: the audio language to en-US, and the rest to nothing or false.
KEPT = {
    "snippet": ("tags", "defaultLanguage", "defaultAudioLanguage"),
    "status": ("license", "embeddable", "publicStatsViewable"),
}
UNAUDITED = "YouTube keeps the video private, as it does all uploads from an API project that has not passed its audit"


class YouTube(OAuthChannel):
    privacy: Literal["public", "unlisted"] = Field("public", description="What a video becomes once it is processed.")
    category: int = Field(25, ge=1, description="YouTube's category id. 25 is News & Politics.")
    made_for_kids: bool = Field(False, description="Declare each video as made for children.")
    synthetic_media: bool = Field(False, description="Declare that videos hold realistic altered or generated content.")
    include_link: bool = Field(False, description="A clip has no story to link to.")
    api_url: ServiceUrl = Field("https://www.googleapis.com", description="The API's host.")
    sign_in_url: ServiceUrl = Field("https://accounts.google.com", description="Where `connect` sends the browser.")
    token_url: ServiceUrl = Field("https://oauth2.googleapis.com/token", description="Where tokens are renewed.")

    consent_path = "o/oauth2/v2/auth"
    takes = frozenset({"video"})
    limit = 5000
    unit = "bytes"
    # Without these Google gives no refresh token, or only at the first sign-in.
    consent_options = {"access_type": "offline", "prompt": "consent"}
    after_lost_reply = "the video is read by its id, and published again if it is still private"
    repeat_rule = "YouTube takes the same description again, and may reject a file that the channel already has"
    cannot_correct = None
    cannot_retract = None
    cannot_read = None

    @classmethod
    def length(cls, text: str) -> int:
        return len(text.encode(errors="surrogatepass"))

    @classmethod
    def faults(cls, text: str) -> list[str]:
        return ["holds < or >, which YouTube refuses"] if "<" in text or ">" in text else []

    @classmethod
    def cured(cls, text: str) -> str:
        return text.replace("<", "＜").replace(">", "＞")

    def file_faults(self, media: Media) -> list[str]:
        faults = [f"the title {fault}" for fault in self.faults(media.title)]
        if not media.title.strip():
            faults.append("the title is empty")
        faults += title_faults(media, "YouTube", LONGEST_TITLE)
        if not media.media_type.startswith("video/") or not media.size:
            faults.append("YouTube takes only videos")
        return faults

    @property
    def destination(self) -> str:
        return f"youtube {self.api_url.lower()}"

    @property
    def audience(self) -> str:
        return self.privacy

    @property
    def scopes(self) -> list[str]:
        return ["https://www.googleapis.com/auth/youtube"]  # `youtube.upload` cannot make a video public

    def _ask_for_tokens(self, session: Session, form: dict[str, str]) -> Response:
        return session.wire.request("POST", self.token_url, data=form | self._app)

    def identify(self, session: Session) -> str:
        return str(self._own_channel(session)["id"])

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        media = file_of(self, session, post)
        progress = UploadLog(post)
        if progress.get("video") is None:
            if progress.get("upload") is None:
                raise progress.begin("uploading", upload=self._open_upload(session, post, media))
            progress.note(video=self._upload(session, post, media, progress))
            raise progress.uploading(media.size, media.size)  # so that the id is committed
        video = self._video(session, progress.get("video"))
        if video is None and progress.age > LISTING_LAG:
            raise progress.abandon("the uploaded video is no longer on YouTube", "retry")
        if (state := dig(video, "status", "uploadStatus")) in ("failed", "rejected"):
            why = dig(video, "status", "rejectionReason") or dig(video, "status", "failureReason") or state
            raise progress.abandon(f"YouTube would not take the video: {why}", "fail")
        if state != "processed":
            raise progress.processing("YouTube", LONGEST_PROCESSING)
        if (kept := _kept(video, post)) != progress.get("kept"):
            progress.note(kept=kept)
        return progress.handle

    def send(self, session: Session, post: Delivery) -> Outcome:
        """The snippet goes again, which drops the marker and undoes any edit of the words while it was private."""
        tokens, progress = self._stored(session), UploadLog(post)
        video_id, kept = progress.get("video"), progress.get("kept") or _kept(None, post)
        snippet, status = self._snippet(post.draft) | kept["snippet"], self._status(self.privacy) | kept["status"]
        video = {"id": video_id, "snippet": snippet, "status": status}
        response = self._request(session, tokens, "PUT", VIDEOS, params={"part": "snippet,status"}, json=video)
        if response.status_code == 401:
            return self._after_401(session, tokens, response)
        if not response.is_success or fields_of(response).get("id") != video_id:
            return self._refusal(session, response) or Unknown(describe(response))
        if dig(fields_of(response), "status", "privacyStatus") == "private":
            return NotWritten(UNAUDITED, "fail")
        if (live := self._video(session, video_id)) and _is_out(live):
            return _posted(live)
        return Unknown("YouTube accepted the change, and still shows the video as private")

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        """Only the committed id is ever made public, and doing that twice changes nothing.

        A restored database may lack that id, or hold one that was since replaced, so the uploads are searched too.
        """
        video_id = UploadLog(post).get("video")
        if (video := self._video(session, video_id) if video_id else None) and _is_out(video):
            return LookUp((_posted(video),))
        seen = search_timeline(post, self._uploads(session), _compare)
        if seen.matches and video:
            return LookUp(conflict=f"video {seen.matches[0].id} has its words, while its own, {video_id}, is private")
        if seen.matches or seen.conflict or not post.handle:
            return seen
        if video_id and not video:
            return LookUp(conflict=f"video {video_id} is no longer on YouTube")
        return LookUp.safe_to_repeat()

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        if (video := self._video(session, post_id)) is None:
            return None
        figures = {name: int(text) for name, text in (video.get("statistics") or {}).items() if str(text).isdecimal()}
        return LivePost(
            _compare(video, post.draft).same,
            counts(views=figures.get("viewCount"), likes=figures.get("likeCount"), replies=figures.get("commentCount")),
            None if _is_out(video) else "YouTube has the video, but it is private or was rejected",
        )

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: Draft) -> None:
        if (video := self._video(session, post_id)) is None:
            raise Blocked.for_good("the video has been deleted on YouTube")
        category = {"categoryId": video["snippet"].get("categoryId", str(self.category))}
        snippet = self._snippet(corrected) | category | _kept(video, post)["snippet"]
        change = {"id": post_id, "snippet": snippet}
        self._accepted(session, self._call(session, "PUT", VIDEOS, params={"part": "snippet"}, json=change))

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        response = self._call(session, "DELETE", VIDEOS, params={"id": post_id})
        if response.status_code != 204 and _reason(response) != "videoNotFound":
            self._accepted(session, response)

    def warnings(self, session: Session) -> list[str]:
        found = super().warnings(session)
        if self.token:
            found.append("Google's access tokens last about an hour; use `client_id` and newsposts connect")
        if dig(self._own_channel(session), "status", "longUploadsStatus") in ("eligible", "disallowed"):
            found.append("the account is not verified, so YouTube rejects videos longer than 15 minutes")
        return found

    def _snippet(self, draft: Draft) -> dict[str, Any]:
        language = dict.fromkeys(("defaultLanguage", "defaultAudioLanguage"), self.language) if self.language else {}
        return {**_words(draft), "categoryId": str(self.category), **language}

    def _status(self, privacy: str) -> dict[str, Any]:
        """In full, since an update resets what it leaves out."""
        declared = {"selfDeclaredMadeForKids": self.made_for_kids, "containsSyntheticMedia": self.synthetic_media}
        return {"privacyStatus": privacy, "embeddable": True, "publicStatsViewable": True, **declared}

    def _open_upload(self, session: Session, post: Delivery, media: Media) -> str:
        """The upload's address, sealed. No video exists until its last byte, so a spare is harmless."""
        response = self._call(
            session,
            "POST",
            f"upload/{VIDEOS}",
            params={"uploadType": "resumable", "part": "snippet,status"},
            headers={"X-Upload-Content-Length": str(media.size), "X-Upload-Content-Type": media.media_type},
            json={"snippet": self._snippet(post.draft) | {"tags": [_marker(post)]}, "status": self._status("private")},
        )
        if not response.is_success:
            self._accepted(session, response)
        if not (url := response.headers.get("location", "")).startswith(f"{self.api_url}/"):
            raise Blocked(NotWritten("YouTube's answer names no upload address on its own host", "retry"))
        return session.vault.seal(url.removeprefix(f"{self.api_url}/"))

    def _upload(self, session: Session, post: Delivery, media: Media, progress: UploadLog) -> str:
        """The video's id, once YouTube has every byte."""
        if path := session.vault.unseal(progress.get("upload")):
            secrets.remember(urlsplit(path).query)
            response = resume(session.db, media, progress, partial(self._call, session, "PUT", path))
            if response.status_code != 404:
                if response.is_client_error and self._refusal(session, response) is None:
                    raise progress.abandon(f"YouTube ended the upload: {describe(response)}", "retry")
                return str(self._accepted(session, response)["id"])
        if video_id := self._among_uploads(session, post):  # the last byte may have arrived before the address expired
            return video_id
        raise progress.abandon("the upload's address has expired", "retry")

    def _among_uploads(self, session: Session, post: Delivery) -> str | None:
        """Among the latest 50. Missing an older one leaves a private spare, and no second post."""
        for video in next(self._uploads(session)):
            usable = dig(video, "status", "uploadStatus") in ("uploaded", "processed")
            if usable and _marker(post) in (dig(video, "snippet", "tags") or ()):
                return str(video["id"])
        return None

    def _uploads(self, session: Session) -> Iterator[Rows]:
        """The account's videos, private ones too, newest first."""
        playlist = dig(self._own_channel(session), "contentDetails", "relatedPlaylists", "uploads")

        def fetch(paging: Paging) -> tuple[Rows, Paging | None]:
            query = {"part": "contentDetails", "playlistId": playlist, "maxResults": "50", **paging}
            response = self._call(session, "GET", "youtube/v3/playlistItems", params=query)
            if _reason(response) == "playlistNotFound":  # as it is until the first upload
                return [], None
            reply = self._accepted(session, response)
            ids = ",".join(item["contentDetails"]["videoId"] for item in reply.get("items", ()))
            videos = self._list(session, "videos", part="snippet,status", id=ids) if ids else []
            return videos, {"pageToken": reply["nextPageToken"]} if "nextPageToken" in reply else None

        return paged(fetch)

    def _own_channel(self, session: Session) -> dict[str, Any]:
        if not (found := self._list(session, "channels", part="id,contentDetails,status", mine="true")):
            raise Blocked(NotWritten(f"this Google account has no YouTube channel; {self._remedy(session)}", "hold"))
        return found[0]

    def _video(self, session: Session, video_id: str) -> dict[str, Any] | None:
        found = self._list(session, "videos", part="snippet,status,statistics", id=video_id)
        return found[0] if found and dig(found[0], "status", "uploadStatus") != "deleted" else None

    def _list(self, session: Session, resource: str, **query: str) -> list[dict[str, Any]]:
        response = self._call(session, "GET", f"youtube/v3/{resource}", params=query)
        return list(self._accepted(session, response).get("items", ()))

    def _refusal(self, session: Session, response: Response) -> NotWritten | None:
        if not response.is_client_error:
            return None
        if response.status_code == 401:
            return self._token_refused(session, response)
        match _reason(response):
            case "quotaExceeded" | "dailyLimitExceeded" | "uploadLimitExceeded":
                return rate_limited(response, next_quota_day(now()))
            case reason if response.status_code == 429 or reason in ("rateLimitExceeded", "userRateLimitExceeded"):
                return rate_limited(response)
            case "insufficientPermissions" | "accessNotConfigured" | "youtubeSignupRequired":
                return NotWritten(f"YouTube denies access ({describe(response)}); {self._remedy(session)}", "hold")
            case "forbiddenPrivacySetting":
                return NotWritten(UNAUDITED, "fail")
            case "invalidTitle" | "invalidDescription" | "invalidCategoryId" | "invalidVideoMetadata":
                return NotWritten(f"YouTube refused the video's details: {describe(response)}", "fail")
        return None


def _reason(response: Response) -> Any:
    return dig(fields_of(response), "error", "errors", 0, "reason")


def _marker(post: Delivery) -> str:
    return f"newsposts-{post.key.hex}"


def _words(draft: Draft) -> dict[str, str]:
    return {"title": draft.media.title if draft.media else "", "description": draft.text}


def _kept(video: dict[str, Any] | None, post: Delivery) -> dict[str, dict[str, Any]]:
    """What an update must repeat in order not to reset it, by part. The marker is left out."""
    kept = {
        part: {key: value for key in keys if (value := dig(video, part, key)) is not None}
        for part, keys in KEPT.items()
    }
    if tags := [tag for tag in kept["snippet"].pop("tags", ()) if tag != _marker(post)]:
        kept["snippet"]["tags"] = tags
    return kept


def _compare(video: dict[str, Any], draft: Draft) -> Candidate:
    same = all(plain(dig(video, "snippet", key) or "") == plain(text) for key, text in _words(draft).items())
    return Candidate(
        replace(_posted(video), at=parse_time(dig(video, "snippet", "publishedAt"))), same and _is_out(video)
    )


def _is_out(video: dict[str, Any]) -> bool:
    visible = dig(video, "status", "privacyStatus") in ("public", "unlisted")
    return visible and dig(video, "status", "uploadStatus") not in ("failed", "rejected")


def _posted(video: dict[str, Any]) -> Posted:
    url = f"https://www.youtube.com/watch?v={video['id']}"
    public = dig(video, "status", "privacyStatus") == "public"  # otherwise `publishedAt` is the time of the upload
    return Posted(video["id"], url, parse_time(dig(video, "snippet", "publishedAt")) if public else None)
