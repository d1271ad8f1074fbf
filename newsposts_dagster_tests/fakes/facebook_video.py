"""A Facebook Page's videos: whole in one request, or in pieces whose size the server chooses."""

import hashlib
import re
import time

from newsposts_dagster_tests.fakes.facebook import PAGE, FakeFacebook
from newsposts_dagster_tests.fakes.graph import error, graph_time, missing
from newsposts_dagster_tests.fakes.server import route

VIDEOS = rf"/v25\.0/{PAGE}/videos"
ONE_VIDEO = r"/v25\.0/(77\d+)"


def _form(request):
    if not (parts := request.parts):
        return request.data
    request.body = b""  # the log of requests must not hold the file
    form = {name: part.content if part.filename else part.content.decode() for name, part in parts.items()}
    return form | {"file name": next((part.filename for part in parts.values() if part.filename), None)}


class FakeFacebookVideo(FakeFacebook):
    publishing = "POST", VIDEOS
    searching = "GET", VIDEOS
    takes_replies = takes_images = False
    takes_clips = True

    def __init__(self):
        self.uploads = {}
        self.piece = 3_000_000
        self.becomes = "ready"  # or "processing", or "error"
        self.keeps_drafts = False  # as is reported of upright videos
        super().__init__()

    @property
    def settings(self):
        return super().settings | {"sources": []}

    def _publish(self, id, form, digest):
        own = {"id": id, "text": form.get("description", ""), "title": form.get("title"), "digest": digest}
        self.posts[id] = own | {"at": time.time(), "state": self.becomes, "published": not self.keeps_drafts}

    def lose_pieces(self):
        """Each upload goes back to where it was after its first piece."""
        for upload in self.uploads.values():
            upload |= {"received": self.piece, "hash": upload["first"].copy()}

    def _offsets(self, upload):
        end = min(upload["received"] + self.piece, upload["size"])
        return {"start_offset": str(upload["received"]), "end_offset": str(end)}

    @route("POST", VIDEOS)
    def receive(self, request):
        form = _form(request)
        if "file name" in form and not re.search(r"\.(mp4|mov|webm|mkv|avi)$", form["file name"]):
            return error(352, "Sorry, the video file you selected is in a format that we don't support")
        if refusal := self._against_policy(form.get("description", "")):
            return refusal
        if (phase := form.get("upload_phase")) is None:
            if not isinstance(form.get("source"), bytes):
                return error(390, "There was a problem uploading your video file")
            self._publish(id := f"77{next(self._ids)}", form, hashlib.sha256(form["source"]).hexdigest())
            return {"id": id}
        if phase == "start":
            id = str(next(self._ids))
            self.uploads[id] = {"size": int(form["file_size"]), "received": 0, "hash": hashlib.sha256()}
            return {"upload_session_id": id, "video_id": f"77{id}", **self._offsets(self.uploads[id])}
        if (upload := self.uploads.get(id := form.get("upload_session_id"))) is None:
            return error(6000, "There was a problem uploading your video file")
        if phase == "transfer":
            wanted, piece = self._offsets(upload), form["video_file_chunk"]
            if [form["start_offset"], str(upload["received"] + len(piece))] != list(wanted.values()):
                return error(6001, "Invalid start offset", error_subcode=1363037, error_data=wanted)
            upload["hash"].update(piece)
            upload["received"] += len(piece)
            upload.setdefault("first", upload["hash"].copy())
            return self._offsets(upload)
        if upload["received"] < upload["size"]:
            return error(6001, "The upload is incomplete")
        self._publish(f"77{id}", form, self.uploads.pop(id)["hash"].hexdigest())
        return {"success": True}

    def _video_view(self, video, request):
        out = video["published"] and video["state"] == "ready"
        fields = {
            "title": video["title"],
            "description": video["text"],
            "created_time": graph_time(video["at"]),
            "permalink_url": f"/{PAGE}/videos/{video['id']}/",
            "status": {
                "video_status": video["state"],
                "publishing_phase": {"publish_status": "published" if out else "draft"},
            },
            "published": video["published"],
            "views": 12,
            "likes": {"data": [], "summary": {"total_count": 3}},
            "comments": {"data": [], "summary": {"total_count": 0}},
        }
        asked = {field.partition(".")[0] for field in request.query["fields"].split(",")} - {"id"}
        if not asked <= fields.keys():
            return error(100, "Tried accessing nonexisting field on node type (Video)")
        return {"id": video["id"]} | {key: fields[key] for key in asked}

    @route("GET", VIDEOS)
    def list_videos(self, request):
        page = self._page(request, self.listed(float(request.query.get("since", 0))), int(request.query["limit"]))
        return page | {"data": [self._video_view(video, request) for video in page["data"]]}

    @route("GET", ONE_VIDEO)
    def read_video(self, request, id):
        return self._video_view(self.posts[id], request) if id in self.posts else missing()

    @route("POST", ONE_VIDEO)
    def update_video(self, request, id):
        if id not in self.posts:
            return missing()
        self.posts[id]["text"] = request.data.get("description", self.posts[id]["text"])
        return {"success": True}

    @route("DELETE", ONE_VIDEO)
    def delete_video(self, request, id):
        return self.delete(request, id)
