import pytest

from newsposts_dagster.actions import submit as actions
from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.revise import redraft
from newsposts_dagster.content.article import Article, Citation
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.drafting.articles.markdown_file import read_article_file
from newsposts_dagster.drafting.articles.submit import submit_article
from newsposts_dagster.reports.checks import check_claims, check_drafts
from newsposts_dagster_tests.drafting.articles import BOX, add_site, article_of, drafts_of
from newsposts_dagster_tests.newsroom import EDITOR

HEADLINE, LEAD, BODY = "Café’s 12 new tables", "It opens on Monday.", "## Menu\n\nSoup, *and* bread."
PLAIN = f"# {HEADLINE}\n\n{LEAD}\n\n{BODY}\n"
ARTICLE = Article(HEADLINE, LEAD, BODY, "cafes-12-new-tables")


@pytest.fixture
def read(tmp_path):
    def saved(content):
        (file := tmp_path / "my article.md").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_article_file(file)

    return saved


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        *(PLAIN.replace("\n", "\r\n").encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        PLAIN.replace("\n", "\r"),
        f"\n\n#{HEADLINE}  \n{LEAD}\n{BODY}",
        f"{HEADLINE}\n====\n\nIt opens\non **Monday**.\n\n{BODY}",
        f"---\nTitle: {HEADLINE}\n---\n{PLAIN}",
        f"---\n---\n{PLAIN}",
        f"---\ntitle: {HEADLINE}\ndescription: >\n  {LEAD}\nslug:\ntags: []\n---\n\n{BODY}",
        f'+++\ntitle = "{HEADLINE}"\nslug = "Cafes 12_new tables"\n+++\n{LEAD}\n\n{BODY}',
        ARTICLE.text,
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert read(content).article == ARTICLE


def test_tags_and_sources_are_read_and_what_is_left_out_is_named(read):
    front = "---\ntags: food, 2027\ndate: 2027-01-04\nsources: [{name: Post, url: 'https://post.example/a'}]\n---\n"
    lead = "See [the menu](https://cafe.example)."
    found = read(f"{front}# {HEADLINE}\n\n{lead}\n\n![](soup.png)\n\nSource: the owner\nSource: https://b.example/")
    assert found.article.tags == ("food", "2027")
    assert found.article.sources == (Citation("Post", "https://post.example/a"), Citation("", "https://b.example/"))
    assert (found.article.standfirst, found.article.body) == (
        "See the menu.",
        f"{lead}\n\n![](soup.png)\n\nSource: the owner",
    )
    assert found.notes == ("front matter that was left out: date", "the picture soup.png will not be shown")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no headline"),
        ("Only text.", "no headline"),
        ("# Only a headline", "no paragraph"),
        ("# ???\n\nText.", "no slug"),
        ("---\ntitle: News: today\n---\nText.", "front matter cannot be read"),
        ("---\ntitle: A\nsources: [a friend]\n---\nText.", "full link"),
        (b"PK\x03\x04\x14\x00\x06\x00\x08\x00\x00", "not plain text"),
        pytest.param("x" * 1_000_001, "larger than", id="large"),
    ],
)
def test_an_unusable_file_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(Refused, match=cause):
        read(content)


def test_the_command_opens_a_review_and_repeating_it_changes_nothing(room, tmp_path):
    add_site(room, box=BOX)
    (file := tmp_path / "cafe.md").write_text(PLAIN)
    assert "waits for approval" in room.cli("submit", "--article", file, "--as", "desk").stdout
    assert "Nothing changed" in submit_article(room.db, room.config, read_article_file(file), "night")
    room.poll()
    assert room.sql("SELECT editor FROM revisions") == [("desk",)]
    assert [(name, d.drafter, d.text, d.remarks) for name, d in drafts_of(room, HEADLINE).items()] == [
        ("site", "human", ARTICLE.text, [])
    ]
    assert (room.item(HEADLINE).status, room.posts) == ("pending_approval", [])
    assert not any((check_claims(room.db, room.live_run()) | check_drafts(room.db, room.live_run())).values())


def test_a_changed_file_revises_it_until_it_is_approved_and_no_model_rewrites_it(room, model, read):
    add_site(room, box=BOX)
    for text in (PLAIN, f"{PLAIN}\nAnd cake."):
        submit_article(room.db, room.config, read(text), "desk")
    item_hash = room.item(HEADLINE).item_hash
    redraft(room.db, room.config, EDITOR, item_hash, "Shorter")
    room.poll()
    assert [(name, draft.drafter) for name, draft in drafts_of(room, HEADLINE).items()] == [("site", "human")]
    assert (article_of(room, HEADLINE).body, model.prompts) == (f"{BODY}\n\nAnd cake.", [])
    room.decide(item_hash)
    assert "Nothing changed" in submit_article(room.db, room.config, read(text), "desk")
    with pytest.raises(Refused, match="newsposts correct"):
        submit_article(room.db, room.config, read(PLAIN), "desk")


def test_it_needs_an_article_channel_an_editor_and_a_free_slug(room, read):
    with pytest.raises(BadUsage, match="no channel takes articles"):
        submit_article(room.db, room.config, read(PLAIN), "desk")
    add_site(room, {ARTICLE.slug: "An older page"})
    with pytest.raises(Refused, match="not an editor"):
        actions.submit_article(room.db, room.config, Actor("command line", "stranger"), read(PLAIN))
    with pytest.raises(Refused, match="already has an article with the slug"):
        submit_article(room.db, room.config, read(PLAIN), "desk")
    assert room.statuses == {}
