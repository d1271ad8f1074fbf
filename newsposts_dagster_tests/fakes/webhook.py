"""A webhook's receiver, which checks each event with the `standardwebhooks` library, and acts on it as n8n would."""

import base64
import hashlib
import time
from datetime import datetime

from standardwebhooks import Webhook, WebhookVerificationError

from newsposts_dagster_tests.fakes.platform import Details, FakePlatform, attached
from newsposts_dagster_tests.fakes.server import Response, route

PATH = "/webhook/3f9c1e7a-address-for-tests"


def _image(given):
    content = base64.b64decode(given["base64"], validate=True)
    assert hashlib.sha256(content).hexdigest() == given["sha256"]
    return attached(content, given["alt"])


class FakeReceiver(FakePlatform):
    publishing = "POST", PATH
    searching = None
    is_receiver = True
    takes_replies = True
    takes_images = True

    def __init__(self):
        self.secret = "whsec_" + base64.b64encode(b"signing key for tests, 32 bytes.").decode()
        self.drops_repeats = False
        self.events = []  # those that it acted on, each with its `webhook-id` as `id`
        self.posts = {}
        self._verifier = Webhook(self.secret)
        super().__init__()

    @property
    def settings(self):
        return {"kind": "webhook", "url": self.url + PATH, "secret": self.secret, "min_gap": "0s", "settle": "0s"}

    @property
    def live(self):
        with self.lock:
            return {id: post["text"] for id, post in self.posts.items()}

    def details(self, post_id):
        post = self.posts[post_id]
        parent = post["reply_to"] and post["reply_to"]["parent"]
        return Details(parent, tuple(map(_image, post["images"])), post["content_warning"])

    def throttled(self, until):
        return lambda work: Response("Too Many Requests", 429, {"Retry-After": round(until.timestamp() - time.time())})

    def revoke(self):
        self._verifier = Webhook(base64.b64encode(b"another key, which it now expects").decode())

    def delete_by_hand(self, post_id):
        with self.lock:
            del self.posts[post_id]

    @route("POST", PATH)
    def receive(self, request):
        try:
            event = self._verifier.verify(request.body, dict(request.headers))
        except WebhookVerificationError as error:
            return Response({"message": str(error)}, 401)
        id, post = request.headers["webhook-id"], event["data"]
        if "." in id or not datetime.fromisoformat(event["timestamp"]).tzinfo:
            return Response({"message": "Not a Standard Webhooks event"}, 400)
        if not (self.drops_repeats and any(earlier["id"] == id for earlier in self.events)):
            self.events.append(event | {"id": id})
            match event["type"]:
                case "post.published":
                    self.posts[post["id"] + (f" again {len(self.events)}" if post["id"] in self.posts else "")] = post
                case "post.corrected" if post["id"] in self.posts:
                    self.posts[post["id"]] = self.posts[post["id"]] | post
                case "post.retracted":
                    self.posts.pop(post["id"], None)
        return {"message": "Workflow was started"}
