"""Takes the secrets of a source's address out of its stories. A paid feed puts the subscriber's token in every link."""

import html
from collections.abc import Collection
from urllib.parse import quote, unquote, unquote_plus, urlsplit, urlunsplit

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.secrets import MASK, AddressSecrets, spellings
from newsposts_dagster.ingest.entry import Entry, plain_text
from newsposts_dagster.ingest.sources.base import Source
from newsposts_dagster.rules.identity import link_key
from newsposts_dagster.rules.links import canonical_url, find_links
from newsposts_dagster.rules.text_blocks import blocks_of
from newsposts_dagster.store import entries, item_intake
from newsposts_dagster.store.entry_texts import MOST_MARKUP, EntryText
from newsposts_dagster.store.item_keys import claim_keys, holders, with_keys_locked
from newsposts_dagster.store.items import select_items


def public_link(link: str, secrets: AddressSecrets) -> str:
    """Without the parameters that carry a secret. A part of the path goes only if it is certain to be one."""
    parts = urlsplit(link)

    def kept(pairs: str) -> str:
        cleaned = (_with_public_target(pair, secrets) for pair in pairs.split("&"))
        return "&".join(pair for pair in cleaned if not _carries(pair, secrets))

    path = "/".join(part for part in parts.path.split("/") if not secrets.is_in(unquote(part)))
    public = parts._replace(path=path, query=kept(parts.query), fragment=kept(parts.fragment))
    public = public._replace(netloc=parts.netloc.rpartition("@")[2])
    return link if public == parts else urlunsplit(public)


def _with_public_target(pair: str, secrets: AddressSecrets) -> str:
    """A redirect's parameter holds the story's own address, so it is cleaned rather than dropped."""
    name, _, value = pair.partition("=")
    if not (target := unquote(value)).startswith(("http://", "https://")):
        return pair
    try:
        public = public_link(target, secrets)
    except ValueError:  # it only looks like a link
        return pair
    return pair if public == target else f"{name}={quote(public, safe='')}"


def _carries(pair: str, secrets: AddressSecrets) -> bool:
    readings = unquote(pair), unquote_plus(pair)
    return any(text.partition("=")[2] in secrets.likely or secrets.is_in(text) for text in readings)


def public_text(text: str, secrets: AddressSecrets) -> str:
    for start, end in reversed(find_links(text)):
        try:
            text = text[:start] + public_link(text[start:end], secrets) + text[end:]
        except ValueError:  # it only looks like a link
            continue
    for spelling in spellings(secrets.in_prose):
        text = text.replace(spelling, MASK)
    return text


def _public_markup(markup: str, secrets: AddressSecrets) -> str:
    """Markup can hold a secret in more ways than can be cleaned, so of such markup only the paragraphs are kept."""
    readings = markup, unquote(html.unescape(markup)), plain_text(markup)
    if not any(secret in text for secret in secrets.certain | secrets.likely for text in readings):
        return markup
    kept = (block.text for block in blocks_of(markup[:MOST_MARKUP]) if block.role == "paragraph")
    return "".join(f"<p>{html.escape(public_text(text, secrets))}</p>" for text in kept)


def public_entry(entry: Entry, secrets: AddressSecrets) -> Entry:
    link = public_link(entry.link, secrets)
    return entry._replace(
        link=link,
        canonical_url=canonical_url(link),
        guid=entry.guid and public_text(entry.guid, secrets),
        title=public_text(entry.title, secrets),
        summary=public_text(entry.summary, secrets),
        text=EntryText(*(_public_markup(markup, secrets) for markup in entry.text)),
    )


def without_any_secret(link: str, sources: Collection[Source]) -> str:
    """For a link that a person gives, who may have copied it from a paid feed."""
    for source in sources:
        if source.secrets.certain:
            link = public_link(link, AddressSecrets(source.secrets.certain))
    return link


def clean_stored_links(db: Db, sources: Collection[Source]) -> None:
    """Once for each source that was polled before links were cleaned. Each story keeps its item."""
    unchecked = set(db.all(str, "SELECT name FROM sources WHERE may_hold_secrets"))
    if not (waiting := [source for source in sources if source.label in unchecked]):
        return

    def clean() -> None:
        for source in waiting:
            if source.secrets:
                _clean(db, source)
        names = [source.label for source in waiting]
        db.execute("UPDATE sources SET may_hold_secrets = false WHERE name = ANY(%s::text[])", [names])

    with_keys_locked(db, clean)


def _clean(db: Db, source: Source) -> None:
    secrets, keys = source.secrets, {}
    query = "SELECT id, item_hash, link, canonical_url, title, summary, guid FROM entries WHERE source = %s"
    rows = db.all(tuple[int, str | None, str, str, str, str, str | None], query, [source.label])
    for entry_id, item_hash, link, canonical, title, summary, guid in rows:
        stored = Entry(link, canonical, title, summary, guid, None)
        if (new := public_entry(stored, secrets)) != stored:
            entries.remove_secrets(db, entry_id, new.link, new.canonical_url, new.guid, new.title, new.summary)
            if item_hash:
                keys[link_key(new.canonical_url)] = item_hash
    for item in select_items(db, "WHERE item_hash = ANY(%s::text[]) FOR NO KEY UPDATE NOWAIT", [list(keys.values())]):
        item_intake.remove_secrets(db, item, lambda text: public_text(text, secrets))
    taken = holders(db, keys)
    claim_keys(db, {key: item_hash for key, item_hash in keys.items() if key not in taken})
