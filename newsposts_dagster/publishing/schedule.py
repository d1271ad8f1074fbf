"""When each approved post goes out, and which are too old to go at all."""

from collections.abc import Iterator
from datetime import timedelta

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.channels.timetable import earlier_channels, sent_so_far, wishes_of
from newsposts_dagster.core.alerts import raise_alert
from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import count
from newsposts_dagster.publishing.ledger import Post, hand_over, move, select_posts
from newsposts_dagster.publishing.source_link import hold_if_gone

DRIFT = timedelta(seconds=30)  # posts behind an overdue one move with the clock, which is not worth a write


def plan(db: Db, settings: ChannelSettings, name: str) -> list[Post]:
    """Give each scheduled post its time, and return those that are due. Planning twice changes nothing."""
    for earlier in earlier_channels(settings, name):
        _book(db, settings, earlier)
    return _book(db, settings, name)


def _book(db: Db, settings: ChannelSettings, name: str) -> list[Post]:
    waiting = select_posts(db, "channel = %s AND state = 'scheduled' ORDER BY id", [name])
    if not waiting:
        return []
    table = sent_so_far(db, settings, name)
    times = table.book(wishes_of(db, settings, name, waiting))
    for post, time in zip(waiting, times, strict=True):
        if abs(time - post.due_at) > DRIFT or (time <= table.at) != (post.due_at <= table.at):
            move(db, post, due_at=time)
    due = [(time, post.id, post) for post, time in zip(waiting, times, strict=True) if time <= table.at]
    return [post for _, _, post in sorted(due)]


def due_in_turn(db: Db, settings: ChannelSettings, name: str) -> Iterator[Post]:
    """Each post that may be sent, checked again when its turn comes, since sending the others took time."""
    tried = set[int]()
    while due := [post for post in plan(db, settings, name) if post.id not in tried]:
        for post in due:
            tried.add(post.id)
            table = sent_so_far(db, settings, name)
            [wish] = wishes_of(db, settings, name, [post])
            if table.time_for(wish) > table.at or hold_if_gone(db, settings, post):
                continue
            if not is_stale(post, settings.max_age):
                yield post


def is_stale(post: Post, max_age: timedelta) -> bool:
    return post.fresh_from + max_age < now()


def expire_stale(db: Db, settings: ChannelSettings) -> None:
    """With one notice for all of them. A post that may be live never expires by itself."""
    reason = f"the story passed max_age ({spell(settings.max_age)}) before it could be sent"
    expired = []
    for post in select_posts(db, "state = 'scheduled' AND fresh_from < now() - %s ORDER BY id", [settings.max_age]):
        if post.doubted:
            hand_over(db, post, "needs_person", f"{reason} again, and an earlier send may be live")
        elif move(db, post, state="expired", error=reason):
            expired.append(post)
    if expired:
        names = ", ".join(post.name for post in expired[:20]) + (" and more" if len(expired) > 20 else "")
        message = f"{count(len(expired), 'approved post')} expired unsent, as older than max_age: {names}"
        cause = f"expired {expired[0].id} {expired[0].revision_id}"
        raise_alert(db, cause, f"{message}\nTo send one anyway: newsposts review reopen ITEM", notice=True)
