"""A review as an editor sees it, at any door."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.media import Media
from newsposts_dagster.content.provenance import verifiable
from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.database import Db
from newsposts_dagster.review.earlier_posts import LatestPosts, earlier_post_warnings, latest_posts
from newsposts_dagster.review.lapse import Lapse, Silence, silences
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.source_change import SourceChange, load_changes
from newsposts_dagster.store.article_watch import ChangedArticle, changed_articles
from newsposts_dagster.store.items import ItemKind
from newsposts_dagster.store.needs import Need, load_needs
from newsposts_dagster.store.pauses import pauses
from newsposts_dagster.store.replies import Reply, replies_of
from newsposts_dagster.store.revisions import load_revisions
from newsposts_dagster.store.timetable import NO_SLOT, openings

REOPEN_COMMAND = "newsposts review reopen {item}"


def describe_draft(draft: Draft) -> str:
    """Its length, its author, and the audience where that is not everyone."""
    audience = [draft.audience] if draft.audience not in (None, "public") else []
    size = f"{TextRules.of_draft(draft).length(draft.text)}/{draft.rules.limit}"
    return " · ".join([size, "edited" if draft.edited else draft.drafter, *map(str, audience)])


def further_parts(draft: Draft) -> list[tuple[str, str]]:
    """All that is public beside its text and its link preview, each with a label."""
    return [
        *([("Content warning", draft.warning)] if draft.warning else []),
        *((f"Image {number}", image.alt or "(no alt text)") for number, image in enumerate(draft.images, 1)),
        *((f"Reply {number}", text) for number, text in enumerate(draft.replies, 1)),
    ]


def preview_label(draft: Draft) -> str:
    return "Lead image" if draft.kind == "article" else "Link preview"


def preview_text(draft: Draft) -> str:
    """The public parts of its link preview, or of an article's lead image. Empty if there is none."""
    link = draft.link if draft.link_is_only_in_card else ""
    if not (card := draft.card):
        return link
    image = card.image and f"{card.image_url or ''}{f' ({card.alt})' if card.alt else ''}"
    words = (image,) if draft.kind == "article" else (card.title, card.description, card.image and f"image {image}")
    return " · ".join(filter(None, (*words, card.credit, card.licence, link)))


class PostStatus(NamedTuple):
    id: int
    item_hash: str
    channel: str
    state: str
    due_at: datetime
    chosen: bool
    doubted: bool
    url: str | None
    error: str | None
    error_code: str | None
    replies: Sequence[Reply] = ()

    @property
    def needs_person(self) -> bool:
        """It, or one of its replies."""
        return self.state in ("needs_person", "failed") or any(reply.is_stuck for reply in self.replies)


@dataclass(frozen=True)
class _ReviewColumns:
    revision_id: int
    item_hash: str
    kind: ItemKind
    title: str
    link: str
    source: str
    fresh_from: datetime
    deadline: datetime | None
    duplicate_of: str | None
    duplicate: str | None  # the flag in words, with what became of the earlier story
    taken_duplicates: list[str]  # in words, each later story that is flagged as this one and was approved first
    repeats: list[list[str]]  # hash, title and source of each item folded into this one
    composed: list[str]  # in words, each post that a person has composed with this story's link
    before_restore: bool
    source_update: dict[str, str] | None  # the title or link that its source gave after it was drafted
    closed_as: str | None
    verdict: str | None
    editor: str | None
    note: str | None


@dataclass(frozen=True)
class Review(_ReviewColumns):
    drafts: dict[str, Draft]
    posts: list[PostStatus]
    silence: Silence | None
    need: Need
    source_change: SourceChange | None = None  # of meaning, if it is open or its posts are held
    article_change: ChangedArticle | None = None  # since it was posted
    earlier_posts: Sequence[str] = ()  # warnings on an open review of a composed or a second post

    @property
    def source_version(self) -> int | None:
        return self.source_change.version if self.source_change else None

    @property
    def verifiable(self) -> list[str]:
        return verifiable(self.drafts.values())

    def lapse(self, settings: ReviewSettings) -> Lapse | None:
        return self.silence.lapse(settings) if self.silence else None

    @property
    def media(self) -> Media | None:
        """A clip's file, which is the same on all its channels."""
        return next((draft.media for draft in self.drafts.values()), None)

    @property
    def subject(self) -> str:
        """A story's link, or a clip's file."""
        return self.media.summary if self.media else self.link

    @property
    def age(self) -> str:
        """A clip has no age, so its kind of file is shown instead."""
        return self.media.kind if self.media else f"{spell(now() - self.fresh_from)} old"

    @property
    def warnings(self) -> list[str]:
        """What the editor should know about earlier posts, and about changes at the source."""
        earlier = (
            f"An earlier send to {post.channel} may be live, so approving can post this story twice"
            if post.doubted and post.state != "published"
            else f"Already {post.state.replace('_', ' ')} on {post.channel}"
            for post in self.posts
            if self.closed_as is None and (post.doubted or post.state not in ("expired", "dropped"))
        )
        changed = (
            f"Since this draft, its source has changed the {'headline' if part == 'title' else part} to: {text}"
            for part, text in (self.source_update or {}).items()
            if self.closed_as is None and (part == "link" or (part == "title" and not self.source_change))
        )
        restored = ["It may be older than the restore from a backup, so it was possibly posted already"]
        return [
            *(self.source_change.lines() if self.source_change else ()),
            *(restored if self.before_restore else ()),
            *earlier,
            *self.earlier_posts,
            *(f"A post with its link is already {words}" for words in self.composed if self.closed_as is None),
            *changed,
            *(f"A possible duplicate is already {words}" for words in self.taken_duplicates if self.closed_as is None),
        ]

    def flags(self, how: str = REOPEN_COMMAND) -> list[str]:
        """The warnings, then other stories like it. `how` is this door's way to have a folded repeat drafted."""
        repeats = (
            f'Also from {source}: "{title}". To draft it anyway: {how.format(item=item_hash[:8])}'
            for item_hash, title, source in self.repeats
        )
        return [*self.warnings, *([f"Possible duplicate of {self.duplicate}"] if self.duplicate else []), *repeats]

    def timing(self, db: Db, settings: ReviewSettings) -> dict[str, str]:
        """For each channel of an open review, when it would go out."""
        words = {}
        names = self.drafts if self.closed_as is None else {}
        paused = pauses(db, list(names)) if names else {}
        for name, time in openings(db, settings, self.item_hash, names, self.fresh_from + settings.max_age).items():
            if time is None:
                words[name] = f"⚠ {NO_SLOT}, so approval skips it"
            elif name in paused:
                words[name] = f"⚠ the channel is {paused[name].words}, so it would wait"
            else:
                words[name] = "goes out at once" if time <= now() else f"would go out {settings.local(time)}"
        return words

    def standing(self, settings: ReviewSettings, how: str = REOPEN_COMMAND) -> str:
        """Its status, as a sentence. `how` is this door's way to reopen it."""
        if lapse := self.lapse(settings):
            itself = f"it publishes itself on {', '.join(lapse.channels)}, labelled as unreviewed"
            if self.deadline and lapse.at < now():
                return f"The deadline has passed, and {itself}, unless Slack holds an objection. Reopening stops that."
            return f"Unless an editor acts by {settings.local(lapse.at)}, {itself}."
        match self.closed_as:
            case "decided" if self.verdict == "lapse":
                return "Nobody decided in time, so it was released with the label that says so."
            case None:
                return f"Decide by {settings.local(self.deadline)}." if self.deadline else "Waiting for a decision."
            case "decided":
                return f"{str(self.verdict).capitalize()} by {self.editor}{f' ({self.note})' if self.note else ''}."
            case "replaced":
                return "Replaced by a newer draft. This one can no longer be approved."
            case "stale":
                return "The story grew too old. This draft was not posted."
            case "imported":
                return "Withdrawn, since another tool has posted this story. This draft was not posted."
        return f"Timed out. This draft was not posted. To bring it back: {how.format(item=self.item_hash[:8])}"


def _change_on(review: _ReviewColumns, change: SourceChange | None) -> SourceChange | None:
    approved = review.verdict in ("approved", "lapse")
    return change if change and (review.closed_as is None or (approved and change.held)) else None


def _earlier_posts(db: Db, latest: LatestPosts, review: _ReviewColumns, drafts: dict[str, Draft]) -> list[str]:
    is_by_person = review.closed_as is None and review.kind in ("composed", "again", "replacement")
    return list(earlier_post_warnings(db, latest, review.item_hash, review.kind, drafts)) if is_by_person else []


def load_reviews(db: Db, revision_ids: Sequence[int]) -> list[Review]:
    ids = list(revision_ids)
    revisions, silent = load_revisions(db, ids), silences(db, ids)
    items = [revision.item_hash for revision in revisions.values()]
    changes, needs = load_changes(db, items), load_needs(db, ids)
    changed, latest = changed_articles(db, items), latest_posts(db)
    posts = defaultdict(list)
    statuses = db.all(
        PostStatus,
        """SELECT id, v.item_hash, v.channel, v.state, v.due_at, p.chosen, p.doubted, v.url, v.error, v.error_code
           FROM posts v JOIN publish_log p USING (id)
           WHERE v.item_hash = ANY(%s::text[]) ORDER BY v.channel""",
        [items],
    )
    replies = replies_of(db, [post.id for post in statuses])
    for post in statuses:
        posts[post.item_hash].append(post._replace(replies=replies[post.id]))
    rows = db.all(
        _ReviewColumns,
        """SELECT r.revision_id, i.item_hash, i.kind, i.title, i.link, i.source, i.fresh_from, r.deadline,
                  i.duplicate_of,
                  '"' || earlier.title || '" (' || earlier.source || ', ' || replace(earlier.status::text, '_', ' ')
                      || '; ' || i.duplicate_reason || ')' AS duplicate,
                  ARRAY(SELECT format('%%s: "%%s" (%%s)', l.status, l.title, l.source) FROM items l
                        WHERE l.duplicate_of = i.item_hash AND l.status IN ('approved', 'published')
                        ORDER BY l.first_seen_at) AS taken_duplicates,
                  ARRAY(SELECT ARRAY[f.item_hash, f.title, f.source] FROM items f
                        WHERE f.folded_into = i.item_hash AND f.status = 'filtered'
                        ORDER BY f.first_seen_at) AS repeats,
                  ARRAY(SELECT format('%%s: "%%s"', replace(c.status::text, '_', ' '), c.title) FROM items c
                        WHERE c.kind = 'composed' AND c.canonical_url = i.canonical_url AND i.kind = 'story'
                          AND c.status IN ('approved', 'published') ORDER BY c.first_seen_at) AS composed,
                  may_predate_restore(i.item_hash) AS before_restore,
                  i.source_update, r.closed_as, d.verdict, d.editor, d.note
           FROM reviews r
           JOIN items i ON i.item_hash = r.item_hash
           LEFT JOIN items earlier ON earlier.item_hash = i.duplicate_of
           LEFT JOIN decisions d ON d.revision_id = r.revision_id
           WHERE r.revision_id = ANY(%s::bigint[]) ORDER BY r.revision_id""",
        [ids],
    )
    return [
        Review(
            **vars(row),
            drafts=revisions[row.revision_id].drafts,
            posts=posts[row.item_hash],
            silence=silent.get(row.revision_id),
            need=needs[row.revision_id],
            source_change=_change_on(row, changes.get(row.item_hash)),
            article_change=changed.get(row.item_hash) if row.verdict in ("approved", "lapse") else None,
            earlier_posts=_earlier_posts(db, latest, row, revisions[row.revision_id].drafts),
        )
        for row in rows
    ]


def waiting_revisions(
    db: Db, limit: int | None = None, after: int | None = None, item_hash: str | None = None
) -> list[int]:
    """Those that can still be decided, oldest first."""
    query = """WITH waiting AS MATERIALIZED (
                   SELECT revision_id, item_hash FROM reviews
                   WHERE closed_at IS NULL AND (deadline IS NULL OR deadline >= now()))
               SELECT revision_id FROM waiting WHERE revision_id > %s AND item_hash = coalesce(%s, item_hash)
               ORDER BY 1 LIMIT %s"""
    return db.all(int, query, [after or 0, item_hash, limit])


def open_reviews(db: Db) -> list[Review]:
    return load_reviews(db, waiting_revisions(db))
