"""A newsroom with a site, for the tests of articles."""

import json
import subprocess

from newsposts_dagster.content.article import parse_article
from newsposts_dagster.store.revisions import load_revision

TITLE = "Port of Dover reopens after storm"
SUMMARY = "Ferries are sailing again after 3 days of high winds. The harbour master said that no ship was damaged."
OTHERS = ["Council approves library budget", "Bakery wins bread prize", "Rail strike called off", "Zoo names its panda"]
BOX = {"kind": "outbox"}


def add_site(room, live=(), **channels):
    """A real repository, which holds a page for each of `live`'s slugs and titles."""
    repo = room.path.parent / "site"
    (repo / "content").mkdir(parents=True)
    for slug, title in {"about": "About us", **dict(live)}.items():
        (repo / f"content/{slug}.md").write_text(f"---\ntitle: {title}\n---\nText.\n")
    who = ["-c", "user.name=Someone", "-c", "user.email=someone@example.com"]
    for command in (["init", "-b", "main"], ["add", "."], [*who, "commit", "-m", "Start"]):
        subprocess.run(["git", "-C", repo, *command], check=True, capture_output=True)
    site = {"kind": "site", "repo": str(repo), "url": f"{room.site.url}/news"}
    room.configure(channels={"site": site, **channels}, duplicates={"sentence_model": "off"})


def answer(**changes):
    return {
        "decline": "",
        "source.passages": ["Ferries are sailing again"],
        "headline": "Dover port reopens as ferries are sailing again",
        "slug": "dover-reopens",
        "standfirst": "Ferries are sailing again after 3 days of high winds.",
        "body": "The harbour master said that no ship was damaged.",
        "tags": ["Kent County", "Transport 2027"],
        "sources": [1],
        "photo": "ferry harbour",
    } | changes


def drafts_of(room, title=TITLE):
    return load_revision(room.db, room.item(title).revision_id).drafts


def article_of(room, title=TITLE):
    return parse_article(drafts_of(room, title)["site"].text)


def material(prompt):
    return json.loads(prompt["messages"][1]["content"])
