"""Who wrote and who reviewed an article, from the append-only record, and how readers are told."""

from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field, TypeAdapter, field_serializer
from pydantic.dataclasses import dataclass

from newsposts_dagster.content.article import Article
from newsposts_dagster.content.article_markup import link, plain_line
from newsposts_dagster.content.draft import Draft, LinkPreview
from newsposts_dagster.core.clock import spell
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.settings import Settings

ERASED = "former editor"  # and a number: what the record calls someone after `erase`

Phrase = Annotated[str, Field(pattern=r"\S")]


class Wording(Settings):
    reviewed: Phrase = Field("Drafted automatically, and reviewed by {editor}.", description="Approved by an editor.")
    generated: Phrase = Field("Generated automatically. No editor has reviewed it.", description="After a lapse.")
    human: Phrase = Field("Written by a person.", description="Submitted as Markdown.")
    corrected: Phrase = Field("Corrected on {date}.", description="The note of each correction.")
    retracted: Phrase = Field("This article was retracted on {date}.", description="In place of a retracted article.")
    sources: Phrase = Field("Sources:", description="Before the cited sources.")
    photo: Phrase = Field("Photo:", description="Before the image's credit.")


class Edit(BaseModel):
    editor: str
    at: datetime
    kind: Literal["edit", "correction"]
    revision_id: int


@dataclass(frozen=True)
class Provenance:
    label: Literal["reviewed", "generated", "human"]
    drafted_at: datetime
    drafter: str
    reviewer: str | None
    decided_at: datetime
    verified: list[str]
    edits: list[Edit]
    review_window: timedelta | None
    grace: timedelta | None
    corrected_at: list[datetime]  # since it went out

    @field_serializer("review_window", "grace")
    def _as_in_the_config(self, length: timedelta | None) -> str | None:
        return None if length is None else spell(length)

    @property
    def record(self) -> dict[str, Any]:
        return dict(TypeAdapter(Provenance).dump_python(self, mode="json"))

    def account(self, local: Callable[[datetime], str]) -> list[str]:
        """The record in words, oldest first."""
        author = {"human": "a person", "headline": "the headline drafter"}.get(self.drafter, self.drafter)
        decided = f"Approved by {self.reviewer}" if self.reviewer else "Released unreviewed"
        grace = f", plus {spell(self.grace)} of grace" if self.grace else ""
        return [
            f"Drafted by {author}, {local(self.drafted_at)}",
            *(f"{edit.kind.capitalize()} by {edit.editor}, {local(edit.at)}" for edit in self.edits),
            f"{decided}, {local(self.decided_at)}",
            f"Verified: {', '.join(self.verified) or 'nothing'}",
            *([f"Review window: {spell(self.review_window)}{grace}"] if self.review_window is not None else []),
        ]

    def label_in(self, wording: Wording) -> str:
        return str(getattr(wording, self.label)).replace("{editor}", self.reviewer or "")


def provenance_of(db: Db, key: UUID, correcting_to: str | None = None) -> Provenance:
    """The post's record now or, with `correcting_to`, as it will be once that waiting correction is made."""
    return db.one(
        Provenance,
        """SELECT v.label, v.drafted_at, v.drafter, v.reviewer, v.decided_at, v.verified, v.edits, v.review_window,
                  v.grace,
                  ARRAY(SELECT d.decided_at FROM post_requests q JOIN decisions d ON d.id = q.decision_id
                        WHERE q.post_id = p.id AND d.id <= v.decision_id AND d.decided_at > p.first_sent_at
                          AND p.platform_post_id IS NOT NULL AND (q.state = 'done' OR d.id = v.decision_id)
                        ORDER BY d.id) AS corrected_at
           FROM publish_log p JOIN provenance v USING (item_hash, channel)
           WHERE p.key = %s AND v.decision_id = coalesce(
               (SELECT min(d.id) FROM post_requests q JOIN decisions d ON d.id = q.decision_id
                JOIN revisions r ON r.id = d.revision_id
                WHERE q.post_id = p.id AND q.state = 'waiting' AND r.content -> p.channel ->> 'text' = %s),
               p.decision_id)""",
        [key, correcting_to],
    )


def provenance_by_channel(db: Db, item_hash: str, only: Collection[str] | None = None) -> dict[str, Provenance]:
    query = "SELECT channel, key FROM publish_log WHERE item_hash = %s ORDER BY channel"
    posts = db.all(tuple[str, UUID], query, [item_hash])
    return {channel: provenance_of(db, key) for channel, key in posts if only is None or channel in only}


def verifiable(drafts: Iterable[Draft]) -> list[str]:
    """The fields that an editor can mark as checked."""
    if not (articles := [draft for draft in drafts if draft.kind == "article"]):
        return []
    image = ["image"] if any(draft.card and draft.card.image for draft in articles) else []
    return ["headline", "standfirst", "body", "tags", "sources", *image]


def dated(phrase: str, time: datetime) -> str:
    return phrase.replace("{date}", f"{time.astimezone(UTC):%Y-%m-%d}")


def notices(provenance: Provenance, wording: Wording) -> list[str]:
    """The label and the corrections, as paragraphs of Markdown."""
    days = dict.fromkeys(dated(wording.corrected, time) for time in provenance.corrected_at)
    return [f"*{plain_line(provenance.label_in(wording))}*", *(f"**{plain_line(day)}**" for day in days)]


def labelled_body(article: Article, card: LinkPreview | None, provenance: Provenance, wording: Wording) -> str:
    """The label and the credit are in the text itself, so a theme that knows nothing of them still shows them."""
    parts = [*notices(provenance, wording), article.body]
    if cited := [link(plain_line(source.name or source.url), source.url) for source in article.sources]:
        parts.append(f"{plain_line(wording.sources)} {', '.join(cited)}")
    if card and card.image and card.credit:
        credit = link(plain_line(card.credit), card.credit_url) if card.credit_url else plain_line(card.credit)
        licence = f" ({plain_line(card.licence)})" if card.licence else ""
        parts.append(f"{plain_line(wording.photo)} {credit}{licence}")
    return "\n\n".join(filter(None, parts))
