"""What a platform implements: its settings, what it can do, how it counts text, and its API calls."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Protocol
from uuid import UUID

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, field_validator

from newsposts_dagster.channels.outcomes import LivePost, LookUp, Outcome
from newsposts_dagster.clients.http.wire import Wire
from newsposts_dagster.content.article import Article
from newsposts_dagster.content.draft import Draft, LinkPlace
from newsposts_dagster.content.media import Media
from newsposts_dagster.content.post_parts import LONGEST_ALT, MOST_REPLIES, PostImage
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.settings import Duration, Language, Name, Period, Prose, Words, as_switch, invalid
from newsposts_dagster.rules.pacing import Pacing
from newsposts_dagster.rules.post_layout import checked_template, fields_in

MOST_HASHTAGS = 100

Tokens = dict[str, Any]
Takes = frozenset[Literal["post", "article", "video", "image"]]


class Vault(Protocol):
    """One channel's rotating tokens, encrypted at rest."""

    def load(self) -> Tokens | None: ...

    def save(self, tokens: Tokens) -> None: ...

    def renew(self, stale: Tokens | None, refresh: Callable[[Tokens | None], Tokens]) -> Tokens:
        """Under a lock, call `refresh` and store its answer, unless another worker has already replaced `stale`."""

    def seal(self, secret: str) -> str: ...

    def unseal(self, sealed: str) -> str | None: ...


@dataclass(frozen=True)
class Session:
    """What the dispatcher gives a channel for its API calls."""

    name: str
    wire: Wire
    db: Db
    folder: Path
    vault: Vault
    sign_media: Callable[[str], str] | None = None  # digest to signed public link; None without `public_url`
    account: str = ""  # the answer of `identify`


@dataclass(frozen=True)
class ReplyTo:
    """The platform's ids of the live posts above a reply."""

    root: str  # the first post, on which a platform with flat comments puts each reply
    parent: str  # the part just before


@dataclass(frozen=True)
class Delivery:
    """One approved post, or one reply of its thread, as it is given to its channel."""

    key: UUID  # the same for every attempt
    draft: Draft
    handle: dict[str, Any]  # what `prepare` returned
    first_sent_at: datetime | None  # of the first attempt that may have written
    reply_to: ReplyTo | None = None
    request_id: int | None = None  # of the correction or retraction under way; the same for each of its tries


@dataclass(frozen=True)
class ConsentPage:
    """Where a person signs in to a platform, by OAuth."""

    url: str
    redirect_url: str  # where the platform sends their browser back to
    advice: str  # what most often spoils a sign-in there


@dataclass(frozen=True)
class Moved:
    """How renaming a channel changed what the ledger records of it."""

    account: str
    old_url: str  # the part of each post's address that has changed
    new_url: str


def _hashtags(given: object) -> int | list[str] | None:
    """The config's values arrive as text, so the number is told from the words here."""
    if given is None:
        return None
    if as_switch(given) is False:
        return 0
    if as_switch(given) or isinstance(given, dict):
        raise ValueError("must be a list to add, such as [news, tech], or the most that a post may have, such as 2")
    if not isinstance(given, list) and re.fullmatch(r"[-+]?[\d.,]+", number := str(given).strip()):
        if not number.isdecimal() or int(number) > MOST_HASHTAGS:
            raise ValueError(f"as a limit, it must be a whole number from 0 to {MOST_HASHTAGS}")
        return int(number)
    listed = given if isinstance(given, list) else [given]
    tags = [tag.removeprefix("#") for written in listed for tag in str(written or "").replace(",", " ").split()]
    if wrong := [tag for tag in tags if not f"_{tag}".isidentifier() or not tag]:
        raise ValueError(f'"{wrong[0]}" is not a hashtag; use letters, digits and _')
    return list({tag.casefold(): tag for tag in tags}.values())


def _utm(given: object) -> object:
    if isinstance(given, dict):
        if empty := [str(key) for key, value in given.items() if not (isinstance(value, str) and value.strip())]:
            raise invalid("needs a word, such as `campaign: news`", empty[0])
        return given
    if (switch := as_switch(given)) is None and given not in ("0", "1"):
        raise ValueError("must be true, false, or tags such as {campaign: news}")
    return given if switch is None else switch


class Channel(Pacing):
    kind: str = Field(description="One of the kinds below, or `package.module:Class`.")
    tone: Prose | None = Field(None, description="How the model should write for this channel.")
    language: Language | None = Field(
        None, description="A language tag, such as `en` or `de`. Default: the story's own."
    )
    hashtags: Annotated[int | list[str] | None, BeforeValidator(_hashtags)] = Field(
        None, description="A list to add to every post, or the most that a post may have."
    )
    max_length: int | None = Field(None, ge=1, description="In the platform's unit. Default: the platform's limit.")
    include_link: bool = Field(True, description="Each post must link to its story.")
    link_in: LinkPlace | None = Field(
        None,
        description="`text`, `reply` (a first comment) or `card`. "
        "Default: `card` on Bluesky, Facebook, LinkedIn and Threads.",
    )
    thread: int = Field(1, ge=1, le=MOST_REPLIES, description="The most posts that the model may write for one story.")
    images: Literal["story"] | None = Field(
        None, description="`story` attaches the story's own image in place of a link card."
    )
    mentions: dict[Name, Name] = Field(
        {}, description='Names that become real mentions, such as `{Port Authority: "@port@social.example"}`.'
    )
    template: Annotated[str, AfterValidator(checked_template)] | None = Field(
        None, description="The headline drafter's layout, with `$title`, `$lead`, `$hashtags` and `$link`."
    )
    utm: Annotated[bool | dict[str, str], BeforeValidator(_utm)] = Field(
        False, description="`true`, or tags such as `{campaign: news}`, for the link."
    )
    metrics: bool | None = Field(None, description="Collect engagement. Default: unless reads cost money.")
    audit: bool | None = Field(None, description="Include it in the daily audit. Default: unless reads cost money.")
    sources: Words | None = Field(None, description="The sources that feed this channel. Default: all.")
    timeout: Period = Field(timedelta(seconds=20), description="The hard deadline of one attempt.")
    settle: Duration = Field(timedelta(minutes=2), description="How long after its deadline a request may still land.")
    on_timeout: Literal["skip", "publish_labelled"] = Field(
        "skip", description="Silence means no, unless a channel that shows a label says `publish_labelled`."
    )
    grace: Duration = Field(timedelta(minutes=15), description="With `publish_labelled`: added to `review.timeout`.")
    link_to: str | None = Field(None, description="A channel of articles: wait for its article, and link to that.")

    # What it can do. Callers ask these, and never test a channel's class or kind.

    takes: ClassVar[Takes] = frozenset({"post"})  # a story as a post or as an article, or a submitted file
    limit: ClassVar[int]  # the longest post, as `length` counts it
    limit_varies: ClassVar[bool] = False  # by server, so `max_length` may raise it
    most_bytes: ClassVar[int | None] = None  # a second limit, in UTF-8
    unit: ClassVar[str] = "characters"
    shows_card: ClassVar[bool] = False  # the platform builds no link preview itself, so the draft carries one
    card_holds_link: ClassVar[bool] = False  # the link preview is sent apart from the text, which needs no link
    utm_source: ClassVar[str | None] = None  # the name that analytics tools know it by; else the channel's own
    largest_image: ClassVar[int] = 1_000_000  # bytes
    limit_with_images: ClassVar[int | None] = None  # where a caption must be shorter than a post
    reply_limit: ClassVar[int | None] = None  # where a comment must be
    longest_alt: ClassVar[int] = LONGEST_ALT  # characters; 0 where an image has no alt text
    repeat_rule: ClassVar[str | None] = None  # what the platform does about text that an account has posted before
    after_lost_reply: ClassVar[str] = "as its class says"  # for the docs: what happens when no answer comes
    cannot_attach: ClassVar[str | None] = "this kind of channel takes no images"
    cannot_reply: ClassVar[str | None] = "this kind of channel takes no replies"
    cannot_warn: ClassVar[str | None] = "this kind of channel has no content warnings"
    cannot_correct: ClassVar[str | None] = "this kind of channel cannot change a live post"
    cannot_retract: ClassVar[str | None] = "this kind of channel cannot delete a live post"
    cannot_read: ClassVar[str | None] = "this kind of channel cannot read a post back"
    cannot_sign_in: ClassVar[str | None] = "This kind of channel has no sign-in, so its settings are checked instead."
    retracts_once: ClassVar[bool] = False  # an accepted retraction is final, and a second would be a second event
    reads_cost_money: ClassVar[bool] = False
    fetches_files: ClassVar[bool] = False  # from a link that `Session.sign_media` makes
    fetches_images: ClassVar[bool] = False  # likewise; without `public_url` it takes none
    shows_label: ClassVar[bool] = False  # tells readers whether an editor reviewed the post
    has_local_page: ClassVar[bool] = False  # its posts are on a page in the home, which the desk serves

    _has_public_url: bool = PrivateAttr(False)

    @field_validator("on_timeout")
    @classmethod
    def _only_with_a_label(cls, choice: str) -> str:
        if choice != "skip" and not cls.shows_label:
            raise ValueError("only site and wordpress channels can tell readers that no editor reviewed a post")
        return choice

    @field_validator("link_in")
    @classmethod
    def _only_with_a_card(cls, place: LinkPlace | None) -> LinkPlace | None:
        if place == "card" and not cls.card_holds_link:
            raise ValueError("cannot be card, since this kind of channel has no card that can hold a link by itself")
        return place

    @field_validator("mentions")
    @classmethod
    def _only_real_accounts(cls, accounts: dict[str, str]) -> dict[str, str]:
        for name, account in accounts.items():
            if fault := cls.account_fault(account):
                raise invalid(fault, name)
        return accounts

    @field_validator("template")
    @classmethod
    def _only_for_posts(cls, template: str | None) -> str | None:
        if template and cls.takes == {"article"}:
            raise ValueError("lays out a short post, and this kind of channel takes only articles")
        return template

    # Text rules. They are class methods, so a stored draft can be checked without its channel's settings.

    @classmethod
    def length(cls, text: str) -> int:
        return len(text)

    @classmethod
    def faults(cls, text: str) -> list[str]:
        """Reasons, other than length, for which the platform would refuse or alter this text."""
        return []

    @classmethod
    def cured(cls, text: str) -> str:
        """A source's own words, changed as little as will clear them of `faults`."""
        return text

    @classmethod
    def notified(cls, text: str) -> list[str]:
        """The accounts that this text would notify by its words alone."""
        return []

    @classmethod
    def account_fault(cls, account: str) -> str | None:
        """Why this value of `mentions` names no account here."""
        return None if cls.notified(account) == [account] else "is not an account that this channel can mention"

    @classmethod
    def mention_text(cls, name: str, account: str) -> str:
        """What a post says where it mentions this entry of `mentions`."""
        return account

    def image_faults(self, images: Sequence[PostImage]) -> list[str]:
        """Reasons, other than their number and alt text, for which the platform would refuse these images."""
        return []

    @property
    def attaches_story_image(self) -> bool:
        return self.images == "story" and "post" in self.takes  # a site's `images` is a folder

    @property
    def why_no_images(self) -> str | None:
        if self.fetches_images and not self._has_public_url:
            return "this channel fetches each image from the desk, which has no public address (public_url)"
        return self.cannot_attach

    @property
    def why_no_replies(self) -> str | None:
        """Callers ask this, since the settings may rule out what the kind allows."""
        return self.cannot_reply

    @property
    def why_no_search(self) -> str | None:
        """Set where `look_up` can never find a post, so that an empty answer from it says nothing."""
        return None

    def set_public(self, has_public_url: bool) -> None:
        self._has_public_url = has_public_url

    def file_faults(self, media: Media) -> list[str]:
        """Reasons for which the platform would refuse this clip's file or title."""
        return []

    @property
    def link_place(self) -> LinkPlace:
        placed = "link" in fields_in(self.template or "")
        return self.link_in or ("card" if self.card_holds_link and not placed else "text")

    @property
    def needs_link_preview(self) -> bool:
        return self.shows_card and self.include_link and self.link_in != "reply"

    @property
    def text_kind(self) -> str:
        """The kind whose text rules apply."""
        return self.kind

    @property
    def destination(self) -> str:
        """Where posts go, as far as the settings say. With the account, it is pinned at first contact."""
        return self.kind

    @property
    def names_account(self) -> bool:
        """Whether the settings decide the account. If not, it goes by the channel's name, as a stored sign-in does."""
        return True

    @property
    def has_global_account_ids(self) -> bool:
        """Whether an id is the same account on every server."""
        return False

    def renamed(self, session: Session, old: str) -> Moved | None:
        """Carry over whatever this kind keeps under the channel's name. `session` has the new one."""
        return None

    @property
    def is_third_party(self) -> bool:
        """If so, nothing says which of its settings are secret."""
        return not self.__module__.startswith("newsposts_dagster.")

    @property
    def audience(self) -> str | None:
        """Who will see a post, where a setting decides that. An approval holds only for the audience that it saw."""
        return None

    def url_of(self, article: Article) -> str | None:
        """Where an article will be, if that is known before it is published. `link_to` needs it."""
        return None

    def live_titles(self, folder: Path) -> dict[str, str]:
        """Each published article's title by its slug, where they can be listed. `folder` is `Session.folder`."""
        return {}

    # Signing in, for `newsposts connect`. These are called only where `cannot_sign_in` is None.

    def consent(self, state: str, verifier: str) -> ConsentPage:
        raise NotImplementedError

    def exchange(self, session: Session, code: str, verifier: str) -> Tokens:
        """The tokens for a sign-in's code."""
        raise NotImplementedError

    # API calls. All but `send` create nothing public, and raise `Blocked` or `WireError` when they go wrong.

    @abstractmethod
    def identify(self, session: Session) -> str:
        """The id of the account that the credentials belong to."""

    def resolve_account(self, wire: Wire, account: str) -> str:
        """The lasting id of an account in `mentions`. It is asked before review, with no sign-in."""
        return account

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        """The handle to commit before `send`: a record key, uploaded media, a private draft's id."""
        return post.handle

    @abstractmethod
    def send(self, session: Session, post: Delivery) -> Outcome:
        """Make the one request that publishes. `NotSent` may escape; any other exception means unknown."""

    @abstractmethod
    def look_up(self, session: Session, post: Delivery) -> LookUp:
        """Search the platform for a post whose outcome is unknown."""

    # After publishing. Each is safe to repeat, and is called only where its `cannot_` reason is None.
    # `Blocked` with `fail` means that only a person can go on, as when someone else has changed the post.

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        """None only when the platform says that the post is gone."""
        raise NotImplementedError

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: Draft) -> None:
        """Change the live post in place. It never creates one."""
        raise NotImplementedError

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        """Delete the live post. One that is already gone is a success."""
        raise NotImplementedError

    def complete(self, session: Session, post: Delivery, post_id: str) -> None:
        """Add what a `Posted.incomplete` post lacks."""
        raise NotImplementedError

    def warnings(self, session: Session) -> list[str]:
        """What `doctor` should say about an account that works."""
        return []
