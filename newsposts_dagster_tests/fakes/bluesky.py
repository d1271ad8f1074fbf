"""A Bluesky PDS: sessions that expire, records under keys that the client picks, and blobs."""

import base64
import hashlib
import json
import math
import re
import secrets
import uuid

import regex

from newsposts_dagster_tests.fakes.platform import Details, FakePlatform, attached
from newsposts_dagster_tests.fakes.server import Response, answer, route

LOGIN = "/xrpc/com.atproto.server.createSession"
REFRESH = "/xrpc/com.atproto.server.refreshSession"
PUT = "/xrpc/com.atproto.repo.putRecord"
GET = "/xrpc/com.atproto.repo.getRecord"
LIST = "/xrpc/com.atproto.repo.listRecords"
UPLOAD = "/xrpc/com.atproto.repo.uploadBlob"
RESOLVE = "/xrpc/com.atproto.identity.resolveHandle"
COUNTS = "/xrpc/app.bsky.feed.getPosts"
COLLECTION = "app.bsky.feed.post"
TID = re.compile("[2-7a-j][2-7a-z]{12}")


def error(name, message="", status=400):
    return Response({"error": name, "message": message}, status)


def _cid(content, codec=0x55):
    return "b" + base64.b32encode(bytes([1, codec, 0x12, 32]) + hashlib.sha256(content).digest()).decode().lower()[:58]


def _record_cid(record):
    return _cid(json.dumps(record, sort_keys=True).encode(), 0x71)


def _images(record):
    return record.get("embed", {}).get("images", [])


def _invalid(record):
    text = record.get("text")
    if record.get("$type") != COLLECTION or not isinstance(text, str):
        return 'Record must have the property "text"'
    if len(text.encode()) > 3000 or len(regex.findall(r"\X", text)) > 300:
        return "Record/text must not be longer than 300 graphemes"
    if not re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)", record.get("createdAt", "")):
        return "Record/createdAt must be a valid atproto datetime"
    if not all(re.fullmatch(r"[a-z]{2,3}(-[A-Za-z0-9]+)*", language) for language in record.get("langs", [])):
        return "Record/langs/0 must be a well-formed BCP 47 language tag"
    if any(len(feature.get("tag", "")) > 64 for facet in record.get("facets", []) for feature in facet["features"]):
        return "tag must not be longer than 64 graphemes"
    card = record.get("embed", {}).get("external")
    if card and not all(isinstance(card.get(name), str) for name in ("uri", "title", "description")):
        return "Record/embed/external must have a uri, a title and a description"
    if len(_images(record)) > 4 or not all(isinstance(image.get("alt"), str) for image in _images(record)):
        return "Record/embed/images must be at most 4, each with an alt"
    if "reply" in record and not all({"uri", "cid"} <= record["reply"].get(p, {}).keys() for p in ("root", "parent")):
        return "Record/reply must have a root and a parent, each with a uri and a cid"
    return None


class FakeBluesky(FakePlatform):
    publishing = "POST", PUT
    searching = "GET", GET
    safe_to_repeat = takes_replies = takes_images = True

    def __init__(self):
        did = f"did:plc:desk{uuid.uuid4().hex[:8]}"  # no other server has the same
        self.accounts = {"desk.example": (did, "bluesky-app-password")}  # handle: DID and password
        self.logins_left = 300
        self.records = {}  # by URI
        self.blobs = {}
        self.handles = {"port.example.com": "did:plc:port"}  # of other accounts
        self.counts = {"likeCount": 0, "repostCount": 0, "replyCount": 0, "quoteCount": 0}
        self.access, self.refresh = {}, {}  # token: DID
        super().__init__()

    @property
    def settings(self):
        login = {"handle": "desk.example", "password": "bluesky-app-password"}
        return {"kind": "bluesky", "url": self.url, **login, "min_gap": "0s", "settle": "0s"}

    @property
    def live(self):
        with self.lock:
            return {uri: record["text"] for uri, record in self.records.items()}

    def details(self, post_id):
        """The server checks no reference, but apps show a reply in its thread only if both are right."""
        record, parent = self.records[post_id], None
        if reply := record.get("reply"):
            parent, above = reply["parent"]["uri"], self.records.get(reply["parent"]["uri"])
            root = above and above.get("reply", {"root": reply["parent"]})["root"]
            if above and (reply["parent"]["cid"], reply["root"]) != (_record_cid(above), root):
                parent = "a broken reference"
        images = (attached(self.blobs[image["image"]["ref"]["$link"]], image["alt"]) for image in _images(record))
        return Details(parent, tuple(images))

    def throttled(self, until):
        body = {"error": "RateLimitExceeded", "message": "Rate Limit Exceeded"}
        return answer(429, body, RateLimit_Remaining=0, RateLimit_Reset=math.ceil(until.timestamp()))

    def revoke(self):
        for credentials in (self.accounts, self.access, self.refresh):
            credentials.clear()

    def delete_by_hand(self, post_id):
        with self.lock:
            del self.records[post_id]

    def guard(self, request):
        if request.path in (LOGIN, GET, LIST, RESOLVE):
            return None
        if not request.bearer:
            return error("AuthMissing", "Authentication Required", 401)
        did = (self.refresh if request.path == REFRESH else self.access).get(request.bearer)
        return None if did else error("ExpiredToken", "Token has expired")

    def _session(self, did):
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access[access] = self.refresh[refresh] = did
        return {"did": did, "accessJwt": access, "refreshJwt": refresh}

    @route("POST", LOGIN)
    def login(self, request):
        self.logins_left -= 1
        if self.logins_left < 0:
            return error("RateLimitExceeded", "Rate Limit Exceeded", 429)
        did, password = self.accounts.get(request.data["identifier"], (None, None))
        if password != request.data["password"]:
            return error("AuthenticationRequired", "Invalid identifier or password", 401)
        return self._session(did)

    @route("POST", REFRESH)
    def rotate(self, request):
        if request.body:
            return error("InvalidRequest", "A request body was provided when none was expected")
        return self._session(self.refresh[request.bearer])  # the old token works for two more hours

    @route("GET", "/xrpc/com.atproto.server.getSession")
    def me(self, request):
        return {"did": self.access[request.bearer]}

    @route("GET", RESOLVE)
    def resolve(self, request):
        did = self.handles.get(request.query["handle"])
        return {"did": did} if did else error("InvalidRequest", "Unable to resolve handle")

    @route("POST", UPLOAD)
    def upload(self, request):
        self.blobs[cid := _cid(request.body)] = request.body
        kind = request.headers["Content-Type"]
        return {"blob": {"$type": "blob", "ref": {"$link": cid}, "mimeType": kind, "size": len(request.body)}}

    @staticmethod
    def _uri(given):
        return f"at://{given['repo']}/{given['collection']}/{given['rkey']}"

    @route("POST", PUT)
    def put(self, request):
        given = request.data
        uri, record = self._uri(given), given["record"]
        if given["repo"] != self.access[request.bearer]:
            return error("AuthenticationRequired", "Authentication Required", 401)
        if problem := _invalid(record) or (not TID.fullmatch(given["rkey"]) and "Invalid TID string"):
            return error("InvalidRequest", f"Invalid {COLLECTION} record: {problem}")
        written = {"uri": uri, "cid": _record_cid(record)}
        if self.records.get(uri) == record:
            return written
        if uri in self.records and "swapRecord" in given:
            return error("InvalidSwap", "Record was at another CID")
        thumb = record.get("embed", {}).get("external", {}).get("thumb")
        for blob in filter(None, (thumb, *(image["image"] for image in _images(record)))):
            if blob["ref"]["$link"] not in self.blobs:
                return error("BlobNotFound", f"Could not find blob: {blob['ref']['$link']}")
            if blob["size"] > 1_000_000:
                return error("BlobTooLarge", "This file is too large")
        self.records[uri] = record
        return written | {"commit": {"cid": written["cid"], "rev": given["rkey"]}}

    @route("GET", GET)
    def get(self, request):
        if (uri := self._uri(request.query)) not in self.records:
            return error("RecordNotFound", f"Could not locate record: {uri}")
        return {"uri": uri, "cid": _record_cid(self.records[uri]), "value": self.records[uri]}

    @route("GET", LIST)
    def list_records(self, request):
        if (limit := int(request.query.get("limit", 50))) > 100:
            return error("InvalidRequest", "Error: limit can not be greater than 100")
        folder, before = self._uri(request.query | {"rkey": ""}), request.query.get("cursor", "~")
        uris = sorted((uri for uri in self.records if folder < uri < folder + before), reverse=True)[:limit]
        cursor = {"cursor": uris[-1].removeprefix(folder)} if uris else {}
        return {"records": [{"uri": uri, "value": self.records[uri]} for uri in uris], **cursor}

    @route("POST", "/xrpc/com.atproto.repo.deleteRecord")
    def delete(self, request):
        self.records.pop(self._uri(request.data), None)
        return {}

    @route("GET", COUNTS)
    def views(self, request):
        uri = request.query["uris"]
        return {"posts": [{"uri": uri, "record": self.records[uri], **self.counts}] if uri in self.records else []}
