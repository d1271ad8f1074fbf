"""Adds clips by hand, one or a batch: all of them, or none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from newsposts_dagster.channels.drafts import media_faults
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.content.clip import Plan
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, lock_transaction
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.secrets import holds_secret
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.core.text import count, one_line, printable
from newsposts_dagster.ingest.manual.clip_file import ClipFile, inspect_file, remember_file
from newsposts_dagster.ingest.manual.submission import Submission, queue_for_drafting
from newsposts_dagster.rules.identity import link_key
from newsposts_dagster.rules.links import hash_of
from newsposts_dagster.rules.pacing import CHOSEN_TIME_HOLDS
from newsposts_dagster.store.clips import ClipRow, add_clip, add_key_and_batch, clips_with
from newsposts_dagster.store.entries import add_submitted
from newsposts_dagster.store.item_intake import add_by_hand
from newsposts_dagster.store.item_keys import claim_keys
from newsposts_dagster.store.items import load_item
from newsposts_dagster.store.media import store_media

LONGEST_KEY = 200


@dataclass(frozen=True)
class Offer:
    """A clip as someone described it."""

    file: Path | None
    title: str
    key: str | None = None
    description: str = ""
    plan: Plan = field(default_factory=Plan)
    line: int | None = None  # in its CSV
    faults: tuple[str, ...] = ()  # in how its row is written


@dataclass(frozen=True)
class Added:
    submission: Submission
    differs: list[str]  # the fields that differ from the stored clip's, which it keeps

    @property
    def message(self) -> str:
        advice = "to change that, see newsposts review retitle, review edit, correct and reschedule"
        differs = f"\nIt keeps its present {' and '.join(self.differs)}; {advice}." if self.differs else ""
        return self.submission.message + differs


def submit_clips(
    db: Db, settings: ChannelSettings, offers: Sequence[Offer], by: str, batch: str | None = None
) -> list[Added]:
    """Raises `Refused` with every fault of every offer, and then stores nothing."""
    offers = [_tidied(offer, settings) for offer in offers]
    faults = [list(offer.faults) for offer in offers]
    files: dict[int, ClipFile] = {}
    for index, offer in enumerate(offers):
        try:
            if offer.file is None:
                raise Refused("it names no file")
            files[index] = inspect_file(db, offer.file)
        except Refused as fault:
            faults[index].append(str(fault))
    with db.transaction():
        lock_transaction(db, "clips")
        known: dict[int, ClipRow] = {}
        lines: dict[tuple[str, str], int | None] = {}
        for index, file in files.items():
            offer = offers[index]
            for what, value in (("key", offer.key), ("file", file.titled("").digest)):
                if value and (first := lines.setdefault((what, value), offer.line)) != offer.line:
                    faults[index].append(f"it has the same {what} as line {first}")
            try:
                if stored := _stored_clip(db, offer, file):
                    known[index] = stored
                else:
                    faults[index] += _faults(settings, offer, file)
            except Refused as fault:
                faults[index].append(str(fault))
        _refuse_any(offers, faults)
        added = [
            _repeat(db, known[index], offer, batch) if index in known else _store(db, offer, files[index], by, batch)
            for index, offer in enumerate(offers)
        ]
        for index, file in files.items():
            remember_file(db, file)
            if index in known and batch is None:  # it may have been pruned, which a growing batch should not undo
                stored_as = file if known[index].is_stripped else replace(file, stripped=None)
                store_media(db, stored_as.content, stored_as.titled(added[index].submission.title))
    return added


def takes_clips(settings: ChannelSettings) -> bool:
    """Until some channel does, any clip is stored. After that, a kind of file that no channel takes is refused."""
    return any(channel.takes & {"video", "image"} for channel in settings.channels.values())


def _tidied(offer: Offer, settings: ChannelSettings) -> Offer:
    names = {name.casefold(): name for name in settings.channels}
    only = {name if name in settings.channels else names.get(name.casefold(), name) for name in offer.plan.only}
    return replace(
        offer,
        title=one_line(offer.title),
        key=one_line(offer.key or "") or None,
        description=printable(offer.description).strip(),
        plan=offer.plan.model_copy(update={"only": tuple(sorted(only)), "caption": offer.plan.caption.strip()}),
    )


def _refuse_any(offers: Sequence[Offer], faults: list[list[str]]) -> None:
    bad = [(offer.line, one_line("; ".join(found))) for offer, found in zip(offers, faults, strict=True) if found]
    if bad and bad[0][0] is None:
        raise Refused(bad[0][1])
    if bad:
        rows = "\n".join(f"line {line}: {fault}" for line, fault in bad)
        raise Refused(f"nothing was stored, since the batch has {count(len(bad), 'bad row')}:\n{rows}")


def _stored_clip(db: Db, offer: Offer, file: ClipFile) -> ClipRow | None:
    """The clip that this one repeats, if any. A key never moves to another file, nor a file to another key."""
    if len(offer.key or "") > LONGEST_KEY:
        raise Refused(f"its key is longer than {LONGEST_KEY} characters")
    rows = clips_with(db, offer.key, file.digest, file.titled("").digest)
    for row in rows:
        clip = f'{row.item_hash[:8]} ("{load_item(db, row.item_hash).title}", from {row.file_name})'
        if row.digest != file.digest:
            raise Refused(
                f'the key "{offer.key}" is that of {clip}, and {file.path} is another file; give it a new key'
            )
        if row.key and offer.key and row.key != offer.key:
            raise Refused(f'{file.path} is already the clip {clip}, under the key "{row.key}"; use that key')
    return rows[0] if rows else None


def _faults(settings: ChannelSettings, offer: Offer, file: ClipFile) -> Iterator[str]:
    media = file.titled(offer.title)
    plan, kind = offer.plan, media.kind
    channels = settings.channels_for_clip(plan, kind)
    yield from media_faults(media, channels)
    if holds_secret(" ".join([offer.description, plan.caption, *plan.captions.values()])):
        yield "it holds one of the config's secrets"
    for name in dict.fromkeys([*plan.only, *plan.captions, *plan.times]):
        if name not in settings.channels:
            yield f'there is no channel "{name}"; {suggest(name, settings.channels)}'
        elif kind not in settings.channels[name].takes:
            yield f'channel "{name}" takes no {kind}s'
    if not channels and not plan.only and takes_clips(settings):
        yield f"no channel takes {kind}s; add one under channels in newsposts.yaml"
    for name, channel in channels.items():
        rules, caption = TextRules.of(channel), plan.caption_for(name)
        problems = rules.problems(rules.finish(caption, ""), "") if caption else []
        yield from (f'its caption for "{name}": {problem}' for problem in problems)
    for time in dict.fromkeys([plan.at, *plan.times.values()]):
        if time and time < now() - CHOSEN_TIME_HOLDS:
            yield f"{time.astimezone(settings.zone):%Y-%m-%d %H:%M} is in the past"


def _repeat(db: Db, row: ClipRow, offer: Offer, batch: str | None) -> Added:
    """It takes a key or a batch that it lacked, so that the key guards it, and `batch approve` does not miss it."""
    add_key_and_batch(db, row.item_hash, offer.key, batch)
    item, first, plan = load_item(db, row.item_hash), Plan.model_validate(row.plan), offer.plan
    same = {
        "title": item.title == offer.title,
        "description": item.summary == offer.description,
        "channels": first.only == plan.only,
        "caption": (first.caption, first.captions) == (plan.caption, plan.captions),
        "time": (first.at, first.times) == (plan.at, plan.times),
    }
    return Added(Submission.of(item, queued=False), [what for what, kept in same.items() if not kept])


def _store(db: Db, offer: Offer, file: ClipFile, by: str, batch: str | None) -> Added:
    store_media(db, file.content, media := file.titled(offer.title))
    canonical = f"clip:key:{offer.key}" if offer.key else f"clip:sha256:{file.digest}"
    item_hash = hash_of(canonical)
    add_by_hand(db, "clip", item_hash, canonical, "", offer.title, offer.description)
    claim_keys(db, {link_key(canonical): item_hash})
    add_clip(db, item_hash, batch, offer.key, media, offer.plan, file.digest)
    add_submitted(db, item_hash, canonical, "", offer.title, offer.description)
    queue_for_drafting(db, item_hash, by)
    return Added(Submission(item_hash, offer.title, "new", None, queued=True), [])
