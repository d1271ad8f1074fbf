"""An account's timetable, from the ledger. The dispatcher sends by it, and review tells editors what it holds."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.rules.pacing import CHOSEN_TIME_HOLDS, HORIZON, Pacing, Timetable, Wish, sharing
from newsposts_dagster.store.accounts import on_same_account

LOOK_BACK = timedelta(hours=26)  # the longest day, and a little more
NO_SLOT = "no slot before the story expires"
PLAN_HOLDS = timedelta(minutes=10)  # how long the times that the dispatcher stored may stand in for a new booking
SHORT_QUEUE = 50  # booked afresh in a few milliseconds

WAITING = "state = 'scheduled' AND NOT source_changed"  # the posts that take a turn


def is_paused(db: Db, name: str) -> bool:
    return bool(
        scalar(db, "SELECT paused OR EXISTS (SELECT FROM channels WHERE name = %s AND paused) FROM install", [name])
    )


def earlier_channels(settings: ChannelSettings, name: str) -> list[str]:
    """Those from which this channel's days may be counted, the shortest delay first."""
    channel = settings.channels[name]
    earlier = [other for other, each in settings.channels.items() if channel.counts_days and each.delay < channel.delay]
    return sorted(earlier, key=lambda other: settings.channels[other].delay)


def _day_zero(settings: ChannelSettings, times: Iterable[tuple[str, datetime]]) -> date | None:
    """By an item's post on the channel with the shortest delay, so that its other posts keep their distance from it."""
    delay, time = min(((settings.channels[name].delay, time) for name, time in times), default=(None, None))
    return None if delay is None or time is None else time.astimezone(settings.zone).date() - timedelta(delay.days)


_EARLIER_POSTS = """
SELECT item_hash, channel, CASE state WHEN 'scheduled' THEN due_at ELSE coalesce(sent_at, due_at) END AS time
FROM publish_log p LEFT JOIN channels c ON c.name = p.channel
WHERE item_hash = ANY(%s::text[]) AND channel = ANY(%s::text[]) AND state NOT IN ('expired', 'dropped')
  AND (state <> 'scheduled' OR (c.paused OR c.held IS NOT NULL) IS NOT TRUE)
"""


@dataclass(frozen=True)
class Queue:
    """The posts of one account, under whichever of its channels."""

    db: Db
    settings: ChannelSettings
    names: list[str]  # those that have left the config too, since their past posts count
    rules: dict[str, Pacing]  # of those in the config

    @classmethod
    def of(cls, db: Db, settings: ChannelSettings, name: str) -> "Queue":
        names = on_same_account(db, name)
        return cls(db, settings, names, sharing({n: settings.channels[n] for n in names if n in settings.channels}))

    @property
    def terms(self) -> str:
        """Every setting that its times depend on."""
        rules = {name: [getattr(each, key) for key in Pacing.model_fields] for name, each in self.rules.items()}
        return repr((rules, self.settings.timezone, self.settings.max_age))

    def sent_so_far(self) -> Timetable:
        """Holding the posts that are, or may be, live."""
        rules, sent = max(self.rules.values(), key=lambda each: len(each.slots)), []
        if rules.looks_back:
            sent = self.db.execute(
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
            ).fetchall()
        return Timetable(rules, self.settings.zone, now(), [row.sent_at for row in sent])

    def waiting(self, where: str = "true", *params: object) -> list[tuple[Any, Wish]]:
        """Each row that waits, and what it asks for. None counts its days from a channel that is stopped."""
        rows = self.db.execute(
            f"""SELECT id, p.xmin::text AS version, item_hash, channel, wanted_at, fresh_from, chosen, attempt, due_at,
                       retry_at, CASE WHEN doubted THEN attempt_deadline END AS may_land_from, batch, place
                FROM publish_log p LEFT JOIN clips USING (item_hash)
                WHERE channel = ANY(%s::text[]) AND {WAITING} AND {where} ORDER BY id""",
            [list(self.rules), *params],
            binary=True,
        ).fetchall()
        times = dict[tuple[str, str], list[tuple[str, datetime]]]()
        for name in self.rules:
            if earlier := earlier_channels(self.settings, name):
                for post in self.db.execute(_EARLIER_POSTS, [[row.item_hash for row in rows], earlier]):
                    times.setdefault((name, post.item_hash), []).append((post.channel, post.time))
        return [(row, self._wish(row, times.get((row.channel, row.item_hash)))) for row in rows]

    def _wish(self, row: Any, earlier: list[tuple[str, datetime]] | None) -> Wish:
        """A resend despite doubt waits until the first request can no longer land."""
        not_before = row.retry_at
        if row.may_land_from:
            settled = row.may_land_from + self.settings.channels[row.channel].settle
            not_before = max(not_before or settled, settled)
        return Wish(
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
        """Holding the waiting posts too. A long queue keeps the times that the dispatcher has just given it."""
        table = self.sent_so_far()
        if not table.rules.looks_back:
            return table
        query = "SELECT planned_at FROM plans WHERE channel = %s AND terms = %s AND planned_at > now() - %s"
        if planned_at := scalar(self.db, query, [min(self.rules), self.terms, PLAN_HOLDS]):
            planned = scalar(
                self.db,
                f"""SELECT ARRAY(SELECT due_at FROM publish_log
                                 WHERE channel = ANY(%s::text[]) AND {WAITING} AND changed_at <= %s
                                   AND due_at - %s <= fresh_from ORDER BY due_at)""",
                [list(self.rules), planned_at, self.settings.max_age],
            )
            if len(planned) > SHORT_QUEUE:
                table.taken = sorted(table.taken + [max(time, table.at) for time in planned])
                table.book([wish for _, wish in self.waiting("changed_at > %s", planned_at)])
                return table
        table.book([wish for _, wish in self.waiting()])
        return table


def openings(
    db: Db, settings: ChannelSettings, item_hash: str, names: Collection[str], expires_at: datetime
) -> dict[str, datetime | None]:
    """When each of an item's posts would go out if they were approved now, unless its story will have expired."""
    # The dispatcher hands the posts of a removed channel to a person.
    times: dict[str, datetime | None] = {name: now() for name in names if name not in settings.channels}
    for name in sorted(settings.channels.keys() & set(names), key=lambda name: settings.channels[name].delay):
        given = scalar(db, "SELECT given_time(%s, %s)", [item_hash, name])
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
    queue = Queue.of(db, settings, name)
    table = queue.as_planned()
    time = table.time_for(Wish(table.at, expires_at, day_zero=day_zero, rules=queue.rules[name]))
    return time if time <= expires_at else None
