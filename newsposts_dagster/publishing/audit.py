"""Compares recent posts with what the platforms show, and raises their warnings about accounts. It only reads."""

import hashlib
import re
from datetime import timedelta
from functools import partial

from newsposts_dagster.channels.base import Channel, Session
from newsposts_dagster.channels.outcomes import LivePost, NotWritten
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing.concurrency import in_parallel
from newsposts_dagster.publishing.read_back import ReadBack, read_back, read_channel
from newsposts_dagster.publishing.sign_in import read_only
from newsposts_dagster.store import posts, requests
from newsposts_dagster.store.accounts import served_by
from newsposts_dagster.store.alerts import AlertCode, clear_alert, clear_other_alerts, raise_alert, set_alerts
from newsposts_dagster.store.post_reads import least_recently_read
from newsposts_dagster.store.posts import Post

RECENT = timedelta(days=7)
POSTS_PER_RUN = 100  # for each channel; reads share the account's rate limit with sending

# While a change is under way the platform and the ledger differ for a good reason.
_CHANGING = """EXISTS (SELECT FROM post_requests q WHERE q.post_id = p.id
                       AND (q.state IN ('waiting', 'verifying') OR q.lands_by > now()))"""


def audit(store: Store, settings: ChannelSettings) -> dict[str, ReadBack]:
    names = [name for name, channel in settings.channels.items() if _is_audited(channel)]
    readings = in_parallel(partial(_audit, store, settings), names)
    incomplete = {
        name: f'The audit of channel "{name}" is incomplete: {reading.problem}'
        for name, reading in readings.items()
        if reading.problem
    }
    with store.connect() as db:
        set_alerts(db, AlertCode.AUDIT_INCOMPLETE, incomplete)
        clear_other_alerts(db, AlertCode.CHANNEL_WARNING, names)
    return readings


def _is_audited(channel: Channel) -> bool:
    return not channel.reads_cost_money if channel.audit is None else channel.audit


def _audit(store: Store, settings: ChannelSettings, name: str) -> ReadBack:
    channel = settings.channels[name]

    def read(session: Session, reading: ReadBack) -> None:
        db = session.db
        _raise_warnings(session, channel, reading)
        due = [] if channel.cannot_read else _recent(db, served_by(db, settings.channels, name), channel)
        for post, live in read_back(session, channel, due, "audit", reading):
            if drift := _compare(db, post, live):
                reading.findings.append(f"{post.name}: {drift}")

    return read_channel(store, name, channel, read)


def _raise_warnings(session: Session, channel: Channel, reading: ReadBack) -> None:
    db, name = session.db, session.name
    warnings = read_only(lambda: channel.warnings(session))
    if isinstance(warnings, NotWritten):  # those already raised stand
        reading.problem = explain(f"cannot check the account: {warnings.reason}")
        return
    # Numbers are left out of the hash, so that a countdown stays one alert.
    by_hash = {hashlib.sha256(re.sub(r"[0-9]+", "", each).encode()).hexdigest()[:12]: each for each in warnings}
    for digest, warning in by_hash.items():
        raise_alert(db, AlertCode.CHANNEL_WARNING, f'Channel "{name}": {explain(warning, 500)}', name, digest)
    clear_alert(db, AlertCode.CHANNEL_WARNING, name, keep_details=by_hash)


def _recent(db: Db, names: list[str], channel: Channel) -> list[Post]:
    """Where reads cost money, a post is read once after each change to it."""
    where = f"""p.channel = ANY(%s::text[]) AND p.changed_at BETWEEN now() - %s AND now() - %s
                AND p.state IN ('published', 'retracted') AND NOT {_CHANGING}
                AND (NOT %s OR r.read_at IS NULL OR r.read_at < p.changed_at)"""
    paid = channel.reads_cost_money
    return least_recently_read(db, "audit", POSTS_PER_RUN, where, names, RECENT, channel.settle, paid)


def _compare(db: Db, post: Post, live: LivePost | None) -> str | None:
    with db.transaction():
        if posts.locked(db, post.id) != post or posts.select_posts(db, f"id = %s AND {_CHANGING}", [post.id]):
            return None  # an editor or the dispatcher got in between
        if posts.retraction_stands(db, post):
            return _compare_retracted(db, post, live)
        # Only an editor brings a changed post back to `published` without correcting it.
        if live and (live.as_approved or posts.change_reported_at(db, post)):
            return None
        return posts.mark_drifted(db, post, live)


def _compare_retracted(db: Db, post: Post, live: LivePost | None) -> str | None:
    if live is None:  # perhaps deleted by hand, after the retraction failed
        posts.mark_retracted(db, post.id)
        requests.record_retraction_check(db, post, None)
        return None
    requests.record_retraction_check(db, post, drift := "it is retracted, but live")
    message = f"{post.label} is retracted, but live: {post.url or post.platform_post_id}"
    how = f"Delete it by hand, or run newsposts retract {post.name} --as EDITOR"
    raise_alert(db, AlertCode.POST, f"{message}\n{how}", post.id)
    return drift
