"""What each platform's fake offers to the contract suite and the fault campaign."""

from abc import ABC, abstractmethod

from newsposts_dagster_tests.fakes.server import FakeServer, Fault


class FakePlatform(FakeServer, ABC):
    publishing: tuple[str, str]  # method and path pattern of the one request that makes a post public
    searching: tuple[str, str]  # likewise, of the look-up after a lost reply
    staging = None  # likewise, of a request that brings a file without publishing it
    takes_clips = False  # in place of stories; it then has `digest_of(id)`, for the file of a live post
    safe_to_repeat = False  # the platform itself stops a repeated request from posting twice
    lag = 0.0  # seconds before a new post shows in look-ups, where the real platform can lag

    @property
    @abstractmethod
    def settings(self):
        """A channel's config for this fake, with `min_gap` and `settle` at 0s."""

    @property
    @abstractmethod
    def live(self):
        """The public posts, oldest first, as {id in the ledger: readable text}. Duplicates must show here."""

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
