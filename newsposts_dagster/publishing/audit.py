"""Compares the recent ledger with the platforms, and passes on what each account warns of. It writes to no platform."""

import hashlib
import re
from datetime import timedelta
from functools import partial

from newsposts_dagster.channels.base import Channel, Session
from newsposts_dagster.channels.outcomes import Blocked, LivePost, NotWritten
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db, Store, scalar
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing.read_back import ReadBack, read_back, visiting
from newsposts_dagster.publishing.sending import harmless
from newsposts_dagster.publishing.threads import side_by_side
from newsposts_dagster.store import posts as ledger
from newsposts_dagster.store.accounts import served_by
from newsposts_dagster.store.alerts import clear_alert, raise_alert
from newsposts_dagster.store.posts import Post

RECENT = timedelta(days=7)
POSTS_PER_RUN = 100  # for each channel; reads share the account's rate limit with sending

# While a change is under way the platform and the ledger differ for a good reason.
_CHANGING = """EXISTS (SELECT FROM post_requests q WHERE q.post_id = p.id
                       AND (q.state IN ('waiting', 'verifying') OR q.lands_by > now()))"""


def audit(store: Store, settings: ChannelSettings) -> dict[str, ReadBack]:
    names = [name for name, channel in settings.channels.items() if _is_audited(channel)]
    with store.connect() as db:
        db.execute(
            """UPDATE alerts SET cleared_at = now() WHERE cleared_at IS NULL AND NOT notice
               AND split_part(cause, ' ', 1) IN ('warning', 'audit')
               AND split_part(cause, ' ', 2) <> ALL(%s::text[])""",
            [names],
        )
    return side_by_side(partial(_audit, store, settings), names)


def _is_audited(channel: Channel) -> bool:
    return not channel.reads_cost_money if channel.audit is None else channel.audit


def _audit(store: Store, settings: ChannelSettings, name: str) -> ReadBack:
    channel, reading = settings.channels[name], ReadBack()
    try:
        with visiting(store, name, channel) as session:
            _pass_on_warnings(session, channel, reading)
            posts = (
                []
                if channel.cannot_read
                else _recent(session.db, served_by(session.db, settings.channels, name), channel)
            )
            for post, live in read_back(session, channel, posts, "audit", reading):
                if drift := _compare(session.db, post, live):
                    reading.findings.append(f"{post.name}: {drift}")
    except Blocked as blocked:
        reading.problem = explain(blocked)
    with store.connect() as db:
        if reading.problem:
            raise_alert(db, f"audit {name}", f'The audit of channel "{name}" is incomplete: {reading.problem}')
        else:
            clear_alert(db, f"audit {name}")
    return reading


def _pass_on_warnings(session: Session, channel: Channel, reading: ReadBack) -> None:
    db, name = session.db, session.name
    warnings = harmless(lambda: channel.warnings(session))
    if isinstance(warnings, NotWritten):  # those already raised stand
        reading.problem = explain(f"cannot check the account: {warnings.reason}")
        return
    causes = []
    for warning in warnings:
        # Without its numbers, a countdown stays one alert.
        causes.append(f"warning {name} {hashlib.sha256(re.sub(r'[0-9]+', '', warning).encode()).hexdigest()[:12]}")
        raise_alert(db, causes[-1], f'Channel "{name}": {explain(warning, 500)}')
    db.execute(
        """UPDATE alerts SET cleared_at = now()
           WHERE cleared_at IS NULL AND NOT notice AND starts_with(cause, %s) AND cause <> ALL(%s::text[])""",
        [f"warning {name} ", causes],
    )


def _recent(db: Db, names: list[str], channel: Channel) -> list[Post]:
    """The most neglected first. Where reads cost money, a post is read once after each change to it."""
    return ledger.select_posts(
        db,
        f"""id = ANY(ARRAY(
                SELECT p.id FROM publish_log p LEFT JOIN post_reads r ON r.post_id = p.id AND r.purpose = 'audit'
                WHERE p.channel = ANY(%s::text[]) AND p.changed_at BETWEEN now() - %s AND now() - %s
                  AND p.state IN ('published', 'retracted') AND NOT {_CHANGING}
                  AND (NOT %s OR r.read_at IS NULL OR r.read_at < p.changed_at)
                ORDER BY r.tried_at NULLS FIRST, p.id DESC LIMIT %s))
            ORDER BY id DESC""",
        [names, RECENT, channel.settle, channel.reads_cost_money, POSTS_PER_RUN],
    )


def _compare(db: Db, post: Post, live: LivePost | None) -> str | None:
    with db.transaction():
        if ledger.locked(db, post.id) != post or scalar(
            db, f"SELECT {_CHANGING} FROM publish_log p WHERE id = %s", [post.id]
        ):
            return None  # an editor or the dispatcher got in between
        if ledger.retraction_stands(db, post):
            return _compare_retracted(db, post, live)
        # Only an editor brings a changed post back to `published` without correcting it.
        if live and (live.as_approved or ledger.change_reported_at(db, post)):
            return None
        return ledger.mark_drifted(db, post, live=live is not None, why=live.hidden if live else None)


def _compare_retracted(db: Db, post: Post, live: LivePost | None) -> str | None:
    drift, standing = "it is retracted, but live", "post_id = %s AND kind = 'retract' AND state <> 'withdrawn'"
    if live is None:  # perhaps by hand, after the retraction failed
        ledger.mark_retracted(db, post.id)
        db.execute(
            f"UPDATE post_requests SET state = 'done', error = NULL WHERE {standing} AND state <> 'done'", [post.id]
        )
        return None
    db.execute(f"UPDATE post_requests SET state = 'failed', error = %s WHERE {standing}", [drift, post.id])
    how = f"Delete it by hand, or run newsposts retract {post.name} --as EDITOR"
    raise_alert(
        db, f"post {post.id}", f"Post {post.name} is retracted, but live: {post.url or post.platform_post_id}\n{how}"
    )
    return drift
