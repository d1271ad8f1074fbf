"""Gives stories articles of a known text, so that publishing is tested apart from drafting."""

import re

from newsposts_dagster.channels.drafts import make_draft
from newsposts_dagster.content.article import Article
from newsposts_dagster.review.passes import ask_editors
from newsposts_dagster.store.revisions import add_revision, load_revision

UNREACHED_SITE = {"kind": "site", "repo": "/never/reached.git"}


def poll_with_articles(room, body="", *, source_text=None, drafter="a-model", card=None, **fields):
    """As `room.poll`. An article is grounded in itself unless `source_text` is given."""
    written, channels = room.written["channels"], room.config.channels
    sites = {name: channel for name, channel in channels.items() if "article" in channel.takes}
    if not sites:
        room.poll()
        return
    stand_ins = {
        name: {"kind": "outbox"} if name in sites else keys | {"link_to": None} for name, keys in written.items()
    }
    [(before,)] = room.sql("SELECT coalesce(max(id), 0) FROM revisions")
    room.configure(channels=stand_ins)
    room.ingest()
    room.draft()
    room.configure(channels=written)
    for item in room.sql("SELECT * FROM items WHERE revision_id > %s", before):
        slug = "-".join(re.findall(r"\w+", item.title.lower()))
        article = Article(**{"headline": item.title, "standfirst": "Ships move.", "body": body, "slug": slug} | fields)
        drafts, how = load_revision(room.db, item.revision_id).drafts, {"drafter": drafter, "link": item.link}
        for name, channel in channels.items():
            if name in sites:
                drafts[name] = make_draft(
                    channel, article.text, source_text=source_text or article.text, card=card, **how
                )
                drafts[name] = drafts[name].model_copy(update={} if source_text else {"findings": ()})
            elif channel.link_to:
                link = channels[channel.link_to].url_of(article)
                drafts[name] = make_draft(channel, f"Read it: {link}", link=link, source_text="", drafter=drafter)
        add_revision(room.db, item.item_hash, drafts, origin="draft", source_text=article.text, prompt_version=None)
    ask_editors(room.db, room.config)


def drafted(room, title="Port reopens after storm", body="", **options):
    """As `room.story`."""
    room.site.publish(title, "Ships are moving again.")
    poll_with_articles(room, body, **options)
    return room.item(title).item_hash
