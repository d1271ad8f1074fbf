"""YouTube: resumable uploads in multiples of 256 KiB, processing, and updates that reset what they leave out."""

import hashlib
import re
import secrets
import time
from datetime import UTC, datetime

from newsposts_dagster_tests.fakes.oauth import FakeOAuthPlatform
from newsposts_dagster_tests.fakes.server import Response, answer, route

UPLOAD = "/upload/youtube/v3/videos"
VIDEOS = "/youtube/v3/videos"
MANAGE = "https://www.googleapis.com/auth/youtube"

RESET = {"embeddable": False, "publicStatsViewable": False, "license": "youtube"}  # by an update that leaves them out


def error(status, reason):
    return Response({"error": {"code": status, "message": reason, "errors": [{"reason": reason}]}}, status)


def _snippet_fault(snippet):
    title, description = snippet.get("title", ""), snippet.get("description", "")
    if not 0 < len(title.encode("utf-16-le")) // 2 <= 100 or re.search("[<>]", title):
        return error(400, "invalidTitle")
    if len(description.encode()) > 5000 or re.search("[<>]", description):
        return error(400, "invalidDescription")
    return None


class FakeYouTube(FakeOAuthPlatform):
    publishing = "PUT", VIDEOS
    searching = "GET", VIDEOS
    staging = "PUT", UPLOAD
    safe_to_repeat = True
    takes_clips = True

    def __init__(self):
        self.uploads = {}  # by the id in their address
        self.videos = {}  # private ones too
        self.becomes = "processed"  # the state of a finished upload; set "uploaded" to keep it processing
        self.audited = True
        self.keeps_at_most = None  # bytes of one chunk
        super().__init__("youtube-token-for-tests", {MANAGE})

    @property
    def settings(self):
        own = {"kind": "youtube", "api_url": self.url, "token_url": f"{self.url}/token", "token": self.token}
        return own | {"min_gap": "0s", "settle": "0s"}

    @property
    def live(self):
        with self.lock:
            return {
                id: video["snippet"]["description"]
                for id, video in self.videos.items()
                if video["status"]["privacyStatus"] != "private"
            }

    def throttled(self, until):
        body = error(429, "rateLimitExceeded").body
        return answer(429, body, Retry_After=max(round(until.timestamp() - time.time()), 1))

    def delete_by_hand(self, post_id):
        with self.lock:
            del self.videos[post_id]

    def digest_of(self, id):
        return self.videos[id]["digest"]

    def finish_processing(self, state="processed"):
        for video in self.videos.values():
            video["state"] = state

    def guard(self, request):
        if request.path in ("/token", "/o/oauth2/v2/auth"):
            return None
        if (scopes := self.scopes_of(request.bearer)) is None:
            return error(401, "authError")
        return None if MANAGE in scopes else error(403, "insufficientPermissions")

    @route("GET", "/o/oauth2/v2/auth")
    def authorize(self, request):
        self.offline = request.query.get("access_type") == "offline"
        return self.consent(request)

    @route("POST", "/token")
    def grant(self, request):
        form = request.data
        renewing = form.get("grant_type") == "refresh_token"
        scopes = self.refresh.get(form.get("refresh_token")) if renewing else self.redeem(form)
        if scopes is None or not self.knows_app(form):
            return Response({"error": "invalid_grant"}, 400)
        lasting = {"refresh_token": self.issue_refresh(scopes)} if self.offline and not renewing else {}
        return {"access_token": self.issue(scopes, 3599), "expires_in": 3599, **lasting}

    @route("GET", "/youtube/v3/channels")
    def own_channel(self, request):
        return {"items": [{"id": "UCnewsroom", "contentDetails": {"relatedPlaylists": {"uploads": "UUnewsroom"}}}]}

    @route("GET", "/youtube/v3/playlistItems")
    def playlist(self, request):
        if request.query["playlistId"] != "UUnewsroom" or not self.videos:
            return error(404, "playlistNotFound")
        ids = [id for id, video in reversed(self.videos.items()) if video["at"] <= time.time() - self.lag]
        start = int(request.query.get("pageToken", 0))
        end = start + min(int(request.query["maxResults"]), 50)
        following = {"nextPageToken": str(end)} if ids[end:] else {}
        return {"items": [{"id": f"UU{id}", "contentDetails": {"videoId": id}} for id in ids[start:end]], **following}

    @route("POST", UPLOAD)
    def open_upload(self, request):
        given, size = request.data, int(request.headers.get("X-Upload-Content-Length", 0))
        if given.get("uploadType") != "resumable" or not size:
            return error(400, "badRequest")
        if not request.headers.get("X-Upload-Content-Type", "").startswith("video/"):
            return error(400, "mediaBodyRequired")
        if fault := _snippet_fault(given["snippet"]):
            return fault
        id = secrets.token_urlsafe()
        self.uploads[id] = {"given": given, "size": size, "received": 0, "hash": hashlib.sha256()}
        return Response(headers={"Location": f"{self.url}{UPLOAD}?uploadType=resumable&upload_id={id}"})

    @route("PUT", UPLOAD)
    def receive(self, request):
        body, request.body = request.body, b""  # the log of requests must not hold the file
        if (upload := self.uploads.get(request.query.get("upload_id"))) is None:
            return error(404, "notFound")
        span = re.fullmatch(rf"bytes (?:\*|(\d+)-(\d+))/{upload['size']}", request.headers.get("Content-Range", ""))
        if not span:
            return error(400, "badContentRange")
        if span[1] and "reply" not in upload:
            start, end = int(span[1]), int(span[2]) + 1
            if end - start != len(body) or start > upload["received"]:
                return error(400, "badContentRange")
            if end < upload["size"] and len(body) % (256 * 1024):
                return error(400, "chunkNotAligned")
            new = body[upload["received"] - start :][: self.keeps_at_most]
            upload["hash"].update(new)
            upload["received"] += len(new)
            if upload["received"] == upload["size"]:
                upload["reply"] = self._view(self._add(upload), "snippet,status")
        if "reply" in upload:
            return Response(upload["reply"], 201)
        return Response(b"", 308, {"Range": f"bytes=0-{upload['received'] - 1}"} if upload["received"] else {})

    def _add(self, upload):
        id, given = secrets.token_urlsafe(8), upload["given"]
        own = {"id": id, "state": self.becomes, "digest": upload["hash"].hexdigest(), "at": time.time()}
        self.videos[id] = own | {"snippet": given["snippet"], "status": {"privacyStatus": "public"} | given["status"]}
        return self.videos[id]

    def _view(self, video, parts):
        why = {"rejectionReason": "length"} if video["state"] == "rejected" else {}
        whole = {
            "snippet": video["snippet"] | {"publishedAt": datetime.fromtimestamp(video["at"], UTC).isoformat()},
            "status": video["status"] | {"uploadStatus": video["state"], **why},
            "statistics": {"viewCount": "12", "likeCount": "3", "commentCount": "0"},
        }
        return {"id": video["id"]} | {part: whole[part] for part in parts.split(",")}

    @route("GET", VIDEOS)
    def read(self, request):
        found = [self.videos[id] for id in request.query["id"].split(",") if id in self.videos]
        return {"kind": "youtube#videoListResponse", "items": [self._view(v, request.query["part"]) for v in found]}

    @route("PUT", VIDEOS)
    def update(self, request):
        given, parts = request.data, request.query["part"].split(",")
        if (video := self.videos.get(given.get("id"))) is None:
            return error(404, "videoNotFound")
        if "snippet" in parts:
            if fault := _snippet_fault(given["snippet"]):
                return fault
            if "categoryId" not in given["snippet"]:
                return error(400, "invalidCategoryId")
            kept = {key: value for key, value in video["snippet"].items() if key == "defaultLanguage"}
            video["snippet"] = kept | {"defaultAudioLanguage": "en-US"} | given["snippet"]
        if "status" in parts and self.audited:
            if video["status"]["privacyStatus"] == "private":
                video["at"] = time.time()
            video["status"] = RESET | given["status"]
        return self._view(video, request.query["part"])

    @route("DELETE", VIDEOS)
    def delete(self, request):
        return Response(b"", 204) if self.videos.pop(request.query["id"], None) else error(404, "videoNotFound")
