"""One batch of claiming, in memory: entries, the items that they may belong to, and the changes to store."""

from dataclasses import dataclass, field
from datetime import datetime

from newsposts_dagster.rules.identity import link_key, link_keys, other_key, words_of
from newsposts_dagster.store.item_reasons import ItemStatus, Reason
from newsposts_dagster.store.source_versions import SourceWording


def entry_keys(canonical_url: str, source_key: str, guid: str | None) -> tuple[str, str | None]:
    """Of its link and of its GUID."""
    return link_key(canonical_url), other_key("guid", source_key, guid) if guid else None


@dataclass(slots=True)
class ClaimEntry:
    """A row of `entries`."""

    id: int
    source: str
    guid: str | None
    link: str
    canonical_url: str
    title: str
    summary: str
    published_at: datetime | None
    seen_at: datetime
    baseline: bool = False
    unresolved: bool = False
    shares_link: bool = False
    passed: bool = True
    item_hash: str | None = None
    keyed_as: str | None = None
    author: str | None = None
    categories: list[str] | None = None
    link_key: str = field(init=False)
    guid_key: str | None = field(init=False)

    def __post_init__(self) -> None:
        self.link_key, self.guid_key = entry_keys(self.canonical_url, self.source_key, self.guid)

    @property
    def source_key(self) -> str:
        """The source's name in keys: its first name, if it has been renamed."""
        return self.keyed_as or self.source

    def same_date(self, other: "ClaimEntry") -> bool:
        return self.published_at is not None and self.published_at == other.published_at

    @property
    def title_key(self) -> str:
        """Identifies one of the stories at a shared link, whatever becomes of its GUID."""
        return other_key("title", self.canonical_url, *words_of(self.title))

    @property
    def recycled_key(self) -> str:
        """Identifies a story whose GUID an earlier story holds."""
        return other_key("recycled", self.source_key, self.guid or "", *words_of(self.title))

    @property
    def fragment_key(self) -> str | None:
        keys = link_keys(self.link, self.canonical_url)
        return keys[0] if len(keys) > 1 else None


@dataclass(slots=True)
class ClaimItem:
    """A row of `items`, with its entries, oldest first."""

    item_hash: str
    canonical_url: str
    link: str
    title: str
    summary: str
    source: str
    published_at: datetime | None
    first_seen_at: datetime
    fresh_from: datetime
    status: ItemStatus
    reason_code: str | None
    reason: str | None
    unresolved: bool = False
    imported: bool = False
    drafted: bool = False  # its text was reviewed, so its source's changes go to `source_update`
    requested: bool = False  # a person asked for it, so its age is not a source's to change
    source_update: dict[str, str] | None = None
    has_revision: bool = False  # so it may have posts, even while it waits for another draft
    seen: list[ClaimEntry] = field(default_factory=list)

    @property
    def wording(self) -> SourceWording:
        """What its source says now."""
        update = self.source_update or {}
        return SourceWording(update.get("title", self.title), update.get("summary", self.summary))

    def move(self, reason: Reason) -> None:
        self.status, self.reason_code, self.reason = reason.status, reason.code, reason.text

    def seen_by(self, source: str) -> list[ClaimEntry]:
        return [entry for entry in self.seen if entry.source == source]


@dataclass
class KnownItems:
    """The stored keys and items that a batch touches. Deciding adds to them, and notes what is to be stored."""

    keys: dict[str, str] = field(default_factory=dict)
    items: dict[str, ClaimItem] = field(default_factory=dict)
    sharing: set[str] = field(default_factory=set)  # sources that have listed different stories at one link

    new_keys: dict[str, str] = field(default_factory=dict)
    new_items: list[ClaimItem] = field(default_factory=list)
    changed: set[str] = field(default_factory=set)
    released: set[str] = field(default_factory=set)  # held back until now
    flags: list[tuple[str, str, str]] = field(default_factory=list)  # item, earlier item, reason
    notices: dict[str, str] = field(default_factory=dict)
    reworded: dict[str, SourceWording] = field(default_factory=dict)  # of each item with a revision, what it was before

    def holder(self, key: str | None) -> ClaimItem | None:
        return self.items[self.keys[key]] if key in self.keys else None

    def claim(self, item: ClaimItem, *keys: str | None) -> None:
        """Claim those of the keys that are free. A key never moves."""
        for key in keys:
            if key and key not in self.keys:
                self.keys[key] = self.new_keys[key] = item.item_hash
