"""An account's timetable, from the ledger. The dispatcher sends by it, and review tells editors what it holds."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

from psycopg.rows import args_row

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.rules.pacing import CHOSEN_TIME_HOLDS, HORIZON, Pacing, PostTiming, Timetable, sharing
from newsposts_dagster.store.accounts import on_same_account

LOOK_BACK = timedelta(hours=26)  # the longest day, and a little more
NO_SLOT = "no slot before the story expires"
PLAN_HOLDS = timedelta(minutes=10)  # how long the times that the dispatcher stored may stand in for a new booking
SHORT_QUEUE = 50  # booked afresh in a few milliseconds
DRIFT = timedelta(seconds=30)  # posts behind an overdue one move with the clock, which is not worth a write

WAITING = "state = 'scheduled' AND NOT source_changed"  # the posts that need a time

# A post that someone else has changed meanwhile is left for the next booking.
_STORE_TIMES = """
WITH free AS MATERIALIZED (
    SELECT id, new.due_at FROM publish_log p
    JOIN unnest(%s::bigint[], %s::text[], %s::timestamptz[]) AS new (id, version, due_at) USING (id)
    WHERE p.xmin::text = new.version FOR NO KEY UPDATE OF p SKIP LOCKED)
UPDATE publish_log p SET due_at = free.due_at FROM free WHERE p.id = free.id"""


def earlier_channels(settings: ChannelSettings, name: str) -> list[str]:
    """The channels from whose posts this one counts its delay in days, the shortest delay first."""
    channel = settings.channels[name]
    earlier = [other for other, each in settings.channels.items() if channel.counts_days and each.delay < channel.delay]
    return sorted(earlier, key=lambda other: settings.channels[other].delay)


def _day_zero(settings: ChannelSettings, times: Iterable[tuple[str, datetime]]) -> date | None:
    """The day from which an item's delays count, going by its post on the channel with the shortest delay."""
    delay, time = min(((settings.channels[name].delay, time) for name, time in times), default=(None, None))
    return None if delay is None or time is None else time.astimezone(settings.zone).date() - timedelta(delay.days)


_EARLIER_POSTS = """
SELECT item_hash, channel, CASE state WHEN 'scheduled' THEN due_at ELSE coalesce(sent_at, due_at) END AS time
FROM publish_log p LEFT JOIN channels c ON c.name = p.channel
WHERE item_hash = ANY(%s::text[]) AND channel = ANY(%s::text[]) AND state NOT IN ('expired', 'dropped')
  AND (state <> 'scheduled' OR (c.paused OR c.held IS NOT NULL) IS NOT TRUE)
"""


class WaitingPost(NamedTuple):
    id: int
    version: str
    item_hash: str
    channel: str
    wanted_at: datetime
    fresh_from: datetime
    chosen: bool
    attempt: int
    due_at: datetime
    retry_at: datetime | None
    may_land_from: datetime | None
    batch: str | None
    place: int | None


@dataclass(frozen=True)
class AccountQueue:
    """The posts of one account, under whichever of its channels."""

    db: Db
    settings: ChannelSettings
    names: list[str]  # those that have left the config too, since their past posts count
    rules: dict[str, Pacing]  # of those in the config

    @classmethod
    def of(cls, db: Db, settings: ChannelSettings, name: str) -> "AccountQueue":
        names = on_same_account(db, name)
        return cls(db, settings, names, sharing({n: settings.channels[n] for n in names if n in settings.channels}))

    @property
    def terms(self) -> str:
        """Every setting that its times depend on."""
        rules = {name: [getattr(each, key) for key in Pacing.model_fields] for name, each in self.rules.items()}
        return repr((rules, self.settings.timezone, self.settings.max_age))

    def sent_so_far(self) -> Timetable:
        """A timetable of the recent posts that are, or may be, live."""
        rules, sent = max(self.rules.values(), key=lambda each: len(each.slots)), []
        if rules.looks_back:
            sent = self.db.all(
                datetime,
                """SELECT sent_at FROM unnest(%(names)s::text[]) AS name, LATERAL (
                       SELECT sent_at FROM publish_log
                       WHERE channel = name AND sent_at > now() - %(since)s
                         AND (doubted OR state = 'sending' OR platform_post_id IS NOT NULL)
                       ORDER BY sent_at DESC LIMIT %(most)s) AS latest ORDER BY sent_at""",
                {
                    "names": self.names,
                    "since": max(LOOK_BACK, rules.min_gap),
                    "most": max(rules.max_per_day or 0, len(rules.slots), 1),
                },
            )
        return Timetable(rules, self.settings.zone, now(), sent)

    def waiting(self, where: str = "true", *params: object) -> list[tuple[WaitingPost, PostTiming]]:
        """Each waiting post, and its timing. No delay is counted from a channel that is paused or held."""
        cursor = self.db.cursor(row_factory=args_row(WaitingPost), binary=True)  # the fastest way, for a long queue
        rows = cursor.execute(
            f"""SELECT id, p.xmin::text AS version, item_hash, channel, wanted_at, fresh_from, chosen, attempt, due_at,
                       retry_at, CASE WHEN doubted THEN attempt_deadline END AS may_land_from, batch, place
                FROM publish_log p LEFT JOIN clips USING (item_hash)
                WHERE channel = ANY(%s::text[]) AND {WAITING} AND {where} ORDER BY id""",
            [list(self.rules), *params],
        ).fetchall()
        times = dict[tuple[str, str], list[tuple[str, datetime]]]()
        for name in self.rules:
            if earlier := earlier_channels(self.settings, name):
                wanted = [[row.item_hash for row in rows], earlier]
                for item_hash, channel, time in self.db.all(tuple[str, str, datetime], _EARLIER_POSTS, wanted):
                    times.setdefault((name, item_hash), []).append((channel, time))
        return [(row, self._timing(row, times.get((row.channel, row.item_hash)))) for row in rows]

    def _timing(self, row: WaitingPost, earlier: list[tuple[str, datetime]] | None) -> PostTiming:
        """A resend despite doubt waits until the first request can no longer land."""
        not_before = row.retry_at
        if row.may_land_from:
            settled = row.may_land_from + self.settings.channels[row.channel].settle
            not_before = max(not_before or settled, settled)
        return PostTiming(
            wanted_at=row.wanted_at,
            expires_at=row.fresh_from + self.settings.max_age,
            chosen=row.chosen,
            first_try=row.attempt == 0,
            retry_at=not_before,
            day_zero=_day_zero(self.settings, earlier) if earlier else None,
            batch=row.batch,
            place=row.place or 0,
            rules=self.rules[row.channel],
        )

    def as_planned(self) -> Timetable:
        """A timetable of the waiting posts too. A long queue keeps the times that the dispatcher has just stored."""
        table = self.sent_so_far()
        if not table.rules.looks_back:
            return table
        query = "SELECT planned_at FROM plans WHERE channel = %s AND terms = %s AND planned_at > now() - %s"
        if planned_at := self.db.first(datetime, query, [min(self.rules), self.terms, PLAN_HOLDS]):
            planned = self.db.one(
                list[datetime],
                f"""SELECT ARRAY(SELECT due_at FROM publish_log
                                 WHERE channel = ANY(%s::text[]) AND {WAITING} AND changed_at <= %s
                                   AND due_at - %s <= fresh_from ORDER BY due_at)""",
                [list(self.rules), planned_at, self.settings.max_age],
            )
            if len(planned) > SHORT_QUEUE:
                table.taken = sorted(table.taken + [max(time, table.at) for time in planned])
                table.book([timing for _, timing in self.waiting("changed_at > %s", planned_at)])
                return table
        table.book([timing for _, timing in self.waiting()])
        return table

    def book(self, *, stopped: bool) -> list[WaitingPost]:
        """Store each waiting post's time, and return those that are due, in order.

        Until a post is due, the stored times stand for as long as nothing that they depend on has changed.
        """
        began, posts_hash, first_due = self.db.one(
            tuple[datetime, str | None, datetime | None],
            f"""SELECT now(), sum(hash_record_extended((id, channel, wanted_at, fresh_from, chosen, attempt, retry_at,
                                                        doubted, changed_at), 0))::text, min(due_at)
                FROM publish_log WHERE channel = ANY(%s::text[]) AND {WAITING}""",
            [list(self.rules)],
        )
        if first_due is None:
            return []
        table = self.sent_so_far()
        digest = hashlib.sha256(repr((posts_hash, table.taken, self._earlier_hash())).encode()).hexdigest()
        basis = [min(self.rules), self.terms, digest]
        stands = "SELECT true FROM plans WHERE (channel, terms, posts) = (%s, %s, %s) AND planned_at > now() - %s"
        if (stopped or first_due > table.at) and self.db.first(bool, stands, [*basis, PLAN_HOLDS / 2]):
            return []
        waiting = self.waiting()
        booked = list(zip(table.book([timing for _, timing in waiting]), (row for row, _ in waiting), strict=True))
        moved = [
            (row.id, row.version, time)
            for time, row in booked
            if abs(time - row.due_at) > DRIFT
            or (time <= table.at) != (row.due_at <= table.at)
            or table.at < time < first_due  # nothing looks again until the first stored time
        ]
        if not moved or self.db.execute(_STORE_TIMES, list(map(list, zip(*moved, strict=True)))).rowcount == len(moved):
            self.db.execute(
                """INSERT INTO plans VALUES (%s, %s, %s, %s) ON CONFLICT (channel)
                   DO UPDATE SET terms = excluded.terms, posts = excluded.posts, planned_at = excluded.planned_at""",
                [*basis, began],
            )
        return [] if stopped else [row for _, row in sorted(each for each in booked if each[0] <= table.at)]

    def _earlier_hash(self) -> str | None:
        """It changes with the queues from which this one counts its days."""
        earlier = [other for name in self.rules for other in earlier_channels(self.settings, name)]
        query = """SELECT sum(hash_record_extended((id, state, due_at, c.paused, c.held IS NULL), 0))::text
                   FROM publish_log LEFT JOIN channels c ON c.name = channel
                   WHERE channel = ANY(%s::text[]) AND unfinished(state)"""
        return self.db.first(str, query, [earlier]) if earlier else None


def queue_behind(db: Db, channel: str, post_id: int, at: datetime) -> None:
    """Keep the channel's other posts, in their order, behind one that waits until `at`."""
    db.execute(
        """UPDATE publish_log p SET retry_at = %(at)s + place * interval '1 microsecond'
           FROM (SELECT id, row_number() OVER (ORDER BY greatest(wanted_at, retry_at), id) AS place FROM publish_log
                 WHERE channel = %(channel)s AND state = 'scheduled' AND NOT chosen AND id <> %(id)s
                   AND greatest(wanted_at, retry_at) <= %(at)s) AS behind
           WHERE p.id = behind.id""",
        {"at": at, "channel": channel, "id": post_id},
    )


def openings(
    db: Db, settings: ChannelSettings, item_hash: str, names: Collection[str], expires_at: datetime
) -> dict[str, datetime | None]:
    """When each of an item's posts would go out if they were approved now, unless its story will have expired."""
    # The dispatcher hands the posts of a removed channel to a person.
    times: dict[str, datetime | None] = {name: now() for name in names if name not in settings.channels}
    for name in sorted(settings.channels.keys() & set(names), key=lambda name: settings.channels[name].delay):
        given = db.first(datetime, "SELECT given_time(%s, %s)", [item_hash, name])
        if given and given >= now() - CHOSEN_TIME_HOLDS:
            times[name] = given
        else:
            earlier = [(other, time) for other in earlier_channels(settings, name) if (time := times.get(other))]
            times[name] = _opening(db, settings, name, expires_at, _day_zero(settings, earlier))
    return times


def without_opening(
    db: Db, settings: ChannelSettings, item_hash: str, names: Collection[str], expires_at: datetime
) -> list[str]:
    """The channels on which the story would expire first."""
    if expires_at > now() + HORIZON:  # so approving a long batch does not book the whole timetable for each clip
        return []
    return sorted(name for name, time in openings(db, settings, item_hash, names, expires_at).items() if time is None)


def _opening(
    db: Db, settings: ChannelSettings, name: str, expires_at: datetime, day_zero: date | None
) -> datetime | None:
    queue = AccountQueue.of(db, settings, name)
    table = queue.as_planned()
    time = table.time_for(PostTiming(table.at, expires_at, day_zero=day_zero, rules=queue.rules[name]))
    return time if time <= expires_at else None
