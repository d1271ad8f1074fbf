"""The sign-in that the OAuth platforms' fakes share: a consent page, codes that work once, and tokens."""

import base64
import hashlib
import secrets
import time
from urllib.parse import urlencode

from newsposts_dagster_tests.fakes.platform import FakePlatform
from newsposts_dagster_tests.fakes.server import Response


class FakeOAuthPlatform(FakePlatform):
    client_id = "7700123"
    client_secret = "app-secret-for-tests"
    needs_pkce = False
    needs_https = False  # of the redirect, even to localhost
    fragment = ""  # what the platform adds to the redirect
    code_life = 600  # seconds

    def __init__(self, token, scopes):
        self.token = token
        self.scopes = set(scopes)  # of `token`
        self.grantable = set(scopes)  # what the app may ask for
        self.access = {token: (float("inf"), self.scopes)}  # token: when it ends, and its scopes
        self.refresh = {}  # token: scopes
        self.declines = False  # the user presses Cancel
        self.posts = {}  # id: post, oldest first, with its `at`
        self._codes = {}
        super().__init__()

    @property
    def app_settings(self):
        """`settings` for a channel that signs in with `connect`."""
        app = {"client_id": self.client_id, "client_secret": self.client_secret, "sign_in_url": self.url}
        return {key: value for key, value in self.settings.items() if key != "token"} | app

    @property
    def live(self):
        with self.lock:
            return {id: post["text"] for id, post in self.posts.items()}

    def revoke(self):
        self.access.clear()
        self.refresh.clear()

    def delete_by_hand(self, post_id):
        with self.lock:
            del self.posts[post_id]
            if self.flat_replies:  # comments go with their post
                self.posts = {id: post for id, post in self.posts.items() if post.get("parent") != post_id}

    def comments_on(self, post_id):
        """What a look-up sees of them, oldest first."""
        until = time.time() - self.lag
        return [post for post in self.posts.values() if post.get("parent") == post_id and post["at"] <= until]

    def listed(self, since=0.0):
        """What a look-up sees, newest first."""
        until = time.time() - self.lag
        for post in reversed(self.posts.values()):
            if post["at"] < since:
                return
            if post["at"] <= until and not (self.flat_replies and post.get("parent")):
                yield post

    def scopes_of(self, token):
        """None for a token that does not work."""
        ends, scopes = self.access.get(token, (0, None))
        return scopes if ends > time.time() else None

    def issue(self, scopes, seconds):
        token = secrets.token_urlsafe()
        self.access[token] = time.time() + seconds, scopes
        return token

    def issue_refresh(self, scopes):
        token = secrets.token_urlsafe()
        self.refresh[token] = scopes
        return token

    def consent(self, request):
        asked = request.query
        pkce = asked.get("code_challenge") and asked.get("code_challenge_method") == "S256"
        if (asked.get("client_id"), asked.get("response_type")) != (self.client_id, "code") or not asked.get("state"):
            return Response("Bad request", 400)
        if self.needs_pkce and not pkce:
            return Response("Bad request", 400)
        if self.needs_https and not asked["redirect_uri"].startswith("https://"):
            return Response("Invalid redirect_uri", 400)
        if not set(asked["scope"].split()) <= self.grantable:
            reply = {"error": "unauthorized_scope_error"}
        elif self.declines:
            reply = {"error": "access_denied"}
        else:
            reply = {"code": secrets.token_urlsafe()}
            self._codes[reply["code"]] = asked | {"at": time.time()}
        back = f"{asked['redirect_uri']}?{urlencode(reply | {'state': asked['state']})}"
        return Response(b"", 302, {"Location": back + self.fragment})

    def knows_app(self, form):
        return (form.get("client_id"), form.get("client_secret")) == (self.client_id, self.client_secret)

    def redeem(self, form):
        """The scopes that a code stands for, or None."""
        asked = self._codes.pop(form.get("code"), None)
        if asked is None or asked["redirect_uri"] != form.get("redirect_uri"):
            return None
        if time.time() - asked["at"] > self.code_life:
            return None
        proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
        if self.needs_pkce and proof.decode().rstrip("=") != asked["code_challenge"]:
            return None
        return set(asked["scope"].split())
