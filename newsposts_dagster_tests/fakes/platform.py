"""What each platform's fake offers to the contract suite and the fault campaign."""

import hashlib
from abc import ABC, abstractmethod
from typing import NamedTuple

from newsposts_dagster_tests.fakes.server import FakeServer, Fault


class Details(NamedTuple):
    """What readers see of a live post, beside its text."""

    parent: str | None = None  # the id, as the ledger has it, of the post that it answers or comments on
    images: tuple[tuple[str, str], ...] = ()  # in order, each from `attached`
    warning: str | None = None


def attached(content, alt):
    return hashlib.sha256(content).hexdigest(), alt or ""


def is_image(content, media_type=None):
    """Whether it is a JPEG or a PNG, and of the type that it was sent as."""
    starts = {"image/jpeg": b"\xff\xd8\xff", "image/png": b"\x89PNG"}
    return any(content.startswith(start) for kind, start in starts.items() if media_type in (None, kind))


class FakePlatform(FakeServer, ABC):
    publishing: tuple[str, str]  # method and path pattern of the one request that makes a post public
    searching: tuple[str, str] | None  # likewise, of the look-up after a lost reply. None where there is none
    staging = None  # likewise, of a request that brings a file without publishing it
    takes_clips = False  # in place of stories; it then has `digest_of(id)`, for the file of a live post
    takes_replies = False
    flat_replies = False  # each is a comment on the first post
    takes_images = False
    safe_to_repeat = False  # the platform itself stops a repeated request from posting twice
    is_receiver = False  # of a webhook: any 2xx is its success, and only a send can test the credential
    lag = 0.0  # seconds before a new post shows in look-ups, where the real platform can lag

    @property
    def replying(self):
        """As `publishing`, for a reply."""
        return self.publishing

    @property
    @abstractmethod
    def settings(self):
        """A channel's config for this fake, with `min_gap` and `settle` at 0s."""

    @property
    @abstractmethod
    def live(self):
        """The public posts and replies, oldest first, as {id in the ledger: readable text}. Duplicates must show."""

    def details(self, post_id) -> Details:
        """A fake that takes replies or images must say."""
        return Details()

    @abstractmethod
    def throttled(self, until) -> Fault:
        """The platform's own way of saying "not before this time"."""

    @abstractmethod
    def revoke(self):
        """Every credential in `settings`, and every token got with one, stops working."""

    @abstractmethod
    def delete_by_hand(self, post_id):
        """Someone removes the post on the platform."""

    @property
    def texts(self):
        return list(self.live.values())
