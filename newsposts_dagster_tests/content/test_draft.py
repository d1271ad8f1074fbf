import pytest
from psycopg.types.json import Jsonb

from newsposts_dagster.channels.drafts import edited_draft, make_draft
from newsposts_dagster.channels.platforms.outbox.channel import Outbox
from newsposts_dagster.channels.platforms.site.channel import Site
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.content.draft import HUMAN
from newsposts_dagster.content.media import Media
from newsposts_dagster.store.revisions import load_revision

BOX = Outbox(kind="outbox", like="x")
CLIP = Media(digest="0" * 64, size=1, media_type="video/mp4", title="Port")
KINDS = {
    "post": (BOX, "Port reopens", None),
    "article": (Site(kind="site", repo="/site"), "# Port reopens\n\nShips are back.\n\nSlug: port", None),
    "clip": (BOX, "Port reopens", CLIP),
}


def drafted(kind):
    channel, text, media = KINDS[kind]
    return make_draft(channel, text, link="", source_text="", drafter=HUMAN, media=media)


@pytest.mark.parametrize("kind", KINDS)
def test_a_draft_stores_its_kind_and_an_edit_keeps_it(kind):
    draft = drafted(kind)
    edited = edited_draft(KINDS[kind][0], draft, draft.text.replace("reopens", "opens"), "")
    assert (draft.model_dump()["kind"], edited.kind, edited.article is not None) == (kind, kind, kind == "article")


def test_a_revision_stored_without_kinds_loads_whole_and_keeps_its_digest(room):
    room.approved("Port reopens")
    stored = {kind: drafted(kind).model_dump(mode="json", exclude={"kind"}) for kind in KINDS}
    [(revision_id, digest)] = room.sql(
        """INSERT INTO revisions (item_hash, content, origin, editor, source_text)
           SELECT item_hash, %s, 'correction', 'desk', '' FROM items RETURNING id, digest""",
        Jsonb(stored),
    )
    revision = load_revision(room.db, revision_id)
    assert (revision.drafts, revision.digest) == ({kind: drafted(kind) for kind in KINDS}, digest)


def test_a_stored_draft_is_measured_by_the_rules_that_it_was_made_under():
    draft = drafted("post")
    rules = TextRules.of_draft(draft)
    assert (rules.length("語"), rules.limit, rules.version) == (2, 280, draft.rules_version)
