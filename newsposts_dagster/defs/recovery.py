"""What launches polls: the schedule, and the sensors that notice failed or waiting work."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import dagster as dg

from newsposts_dagster.core.clock import now, parse_time, partition_of
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import RUNNING, asset_job, request
from newsposts_dagster.defs.resources import in_own_instance, is_own_job, run_link
from newsposts_dagster.defs.scopes import Scope, Scopes
from newsposts_dagster.defs.shared_poll import has_yet_to_poll, poll_sources, shared_requests
from newsposts_dagster.defs.ticks import Requests, Tick, launch, launch_scheduled, launching, ticking
from newsposts_dagster.drafting.queue import drafting_wanted
from newsposts_dagster.ingest.schedule import any_source_due, next_push_at
from newsposts_dagster.runtime.dagster.instance import (
    UNFINISHED,
    fail_abandoned_runs,
    is_live_poll,
    is_stopped,
    own_runs,
    record_dead_run,
    unfinished_runs,
)
from newsposts_dagster.runtime.dagster.names import Names, prefixed
from newsposts_dagster.runtime.dagster.run_tags import LIVE_PRIORITY, NEWSROOM_TAG, POLL_TAG, PRIORITY_TAG, SHARE_TAG
from newsposts_dagster.runtime.home import Home, current_home
from newsposts_dagster.runtime.rota import Rota
from newsposts_dagster.store import runs

POLL = "poll"
SCHEDULE = "poll_schedule"
SENSOR = "recovery_sensor"
STAGES = ("raw_feed_items", "claimed_items", "near_duplicate_flags", "drafts", "review_requests")
BUSY = "A poll is under way."
NONE_DUE = "No source is due."
MOST_DRAFTING = 3  # polls that only wait for the model, and so hold up no other
MOST_DRAFTING_EACH = 1  # the same, where newsrooms share the run queue
DRAFTING_AFTER = timedelta(seconds=10)  # since its last stage ended, a poll counts as one of those
FAILURE_OVERLAP = timedelta(minutes=5)  # Dagster's database has a clock of its own
STARTED_AT_ONCE = 4  # newsrooms whose polls one tick launches, since each may load the sentence model


def live_poll(instance: dg.DagsterInstance, home: Home, db: Db, sources: str) -> Requests:
    """Only another live poll holds one up. Runs of older hours fetch nothing, and lease the rows that they take."""
    job, several = Names(home.name).job(POLL), home.has_newsrooms
    live = [run for run in unfinished_runs(instance, db, job) if is_live_poll(run)]
    drafting = runs.count_past_stage(db, [run.run_id for run in live], "near_duplicate_flags", DRAFTING_AFTER)
    if len(live) > min(drafting, MOST_DRAFTING_EACH if several else MOST_DRAFTING):
        return BUSY
    hour, shares, taken = partition_of(now()), home.config.poll_runs, {run.tags.get(SHARE_TAG) for run in live}
    requests = []
    for number in range(shares):
        share = f"{number + 1}/{shares}" + (f" {home.name}" if several else "")
        while share in taken:  # Dagster runs one at a time for each value of this tag
            share += " +"
        tags = {POLL_TAG: sources, SHARE_TAG: share, PRIORITY_TAG: LIVE_PRIORITY}
        requests.append(request(home, db, tags, job_name=job, partition_key=hour))
    return requests


def _shared_poll(instance: dg.DagsterInstance, tick: Tick, names: Iterable[str], sources: str) -> list[dg.RunRequest]:
    """For those of these newsrooms that no such run has yet to get through."""
    if not (names := list(names)):
        return []
    under_way = [record.dagster_run for record in own_runs(instance, tick.db, UNFINISHED, job_name=poll_sources.name)]

    def joins(_: Home, db: Db) -> bool:
        free = not any(has_yet_to_poll(run, db) for run in under_way)
        if free and sources == "all":
            runs.set_poll_wanted(db, False)
        return free

    free = _those(tick.each(joins, names, poll_sources.name))
    return shared_requests(tick.db, [tick.homes[name] for name in free], sources)


def _those(answers: dict[str, bool]) -> list[str]:
    return [name for name, answer in answers.items() if answer]


def _due_between_minutes(home: Home, db: Db) -> bool:
    if (pinged := next_push_at(db, home.config)) and pinged <= now():
        return True
    too_often_for_cron = any(home.config.interval(source) < timedelta(minutes=1) for source in home.config.sources)
    return too_often_for_cron and any_source_due(db, home.config)


def _recover(instance: dg.DagsterInstance, scope: Scope, home: Home, db: Db, may_fetch: Callable[[], bool]) -> Requests:
    config, hour, alone = home.config, partition_of(now()), not home.has_newsrooms
    if alone and runs.is_poll_wanted(db) and may_fetch():
        if (requests := live_poll(instance, home, db, "all")) != BUSY:
            runs.set_poll_wanted(db, False)
        return requests
    polled = runs.are_stages_wanted(db)
    fetching = alone and _due_between_minutes(home, db) and may_fetch()
    waiting = fetching or drafting_wanted(db, config.review, config.zone)
    # Only hours: the digest's days have a schedule of their own.
    broken = [key for key in runs.partitions_to_recover(db) if key.endswith(":00")]
    live = polled or hour in broken or (waiting and not runs.is_backing_off(db, partition=hour))
    if not (live or broken):
        return []
    # Older partitions go first: each needs one run, whereas there may always be a reason for a live one.
    older = [key for key in broken if key != hour and scope.partitions["hourly"].has_partition_key(key)]
    if older and not polled and not unfinished_runs(instance, db, scope.job(POLL)):
        return [request(home, db, job_name=scope.job(POLL), partition_key=older[0])]
    if not live:
        return BUSY if older else "The stuck rows are from before `since`."
    sources = "due" if (alone or hour in broken) and may_fetch() else "none"
    if (requests := live_poll(instance, home, db, sources)) != BUSY:
        runs.set_stages_wanted(db, False)
    return requests


@dataclass(frozen=True)
class Recovery:
    scopes: Scopes
    rota: Rota = field(default_factory=Rota)

    def requests(
        self, instance: dg.DagsterInstance, location: str | None, tick: Tick, most: int
    ) -> dict[str, Requests]:
        """For at most `most` newsrooms, and any poll that they share. While the schedule is stopped, none fetches."""
        launched, sources = list[str](), dict[str, str]()
        may_fetch = functools.cache(lambda: not is_stopped(instance, location, prefixed(SCHEDULE)))

        def visit(home: Home, db: Db) -> Requests:
            if home.has_newsrooms and ((asked := runs.is_poll_wanted(db)) or _due_between_minutes(home, db)):
                sources[home.name] = "all" if asked else "due"
            if len(launched) >= most:
                return BUSY
            requests = _recover(instance, self.scopes[home.name], home, db, may_fetch)
            if requests and isinstance(requests, list):
                launched.append(home.name)
            return requests

        results = tick.each(visit, self.rota.waiting(tick.homes))
        self.rota.take(launched, len(launched))
        for kind in set(sources.values()):
            if may_fetch():
                wanted = (name for name in sources if sources[name] == kind)
                results[f"{kind} sources"] = _shared_poll(instance, tick, wanted, kind)
        return results


def _record_deaths(instance: dg.DagsterInstance, tick: Tick, failed: Sequence[dg.DagsterRun]) -> int:
    """A run of no one newsroom is reported to the first, and a shared poll to each that it had yet to get through."""

    def record(home: Home, db: Db) -> int:
        died = 0
        for run in failed:
            owner = run.tags.get(NEWSROOM_TAG, next(iter(tick.homes)))
            ours = has_yet_to_poll(run, db) if run.job_name == poll_sources.name else owner == home.name
            if ours and not runs.has_failure(db, run.run_id):
                record_dead_run(instance, db, run, run_link(home, run.run_id))
                died += 1
        return died

    return sum(tick.each(record).values()) if failed else 0


def definitions(scopes: Scopes) -> dg.Definitions:
    description = "Fetch, claim, flag, draft and ask for review. An older partition only finishes its own rows."
    polls = [asset_job(scope.job(POLL), map(scope.asset, STAGES), description) for scope in scopes.values()]
    together, recovery = any(scope.config.has_newsrooms for scope in scopes.values()), Recovery(scopes)
    jobs = [poll_sources, *polls] if together else polls

    @dg.schedule("* * * * *", name=prefixed(SCHEDULE), job=jobs[0], default_status=RUNNING)
    def poll_schedule(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Looks every minute, and polls when a source's `poll_every` has passed."""
        with ticking(SCHEDULE, scopes) as tick, launching():
            if not (due := _those(tick.each(lambda home, db: any_source_due(db, home.config)))):
                return dg.SkipReason(NONE_DUE)
            if together:
                return launch_scheduled({"": _shared_poll(context.instance, tick, due, "due")}, BUSY)
            return launch_scheduled(tick.each(lambda home, db: live_poll(context.instance, home, db, "due")), BUSY)

    @dg.sensor(
        name=prefixed(SENSOR),
        jobs=jobs,
        minimum_interval_seconds=8,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def recovery_sensor(context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Reruns failed and stuck partitions with backoff, and starts a poll for work that should not wait."""
        instance, origin = context.instance, context.code_location_origin
        with ticking(SENSOR, scopes) as tick:
            started = [record.dagster_run for record in own_runs(instance, tick.db, [dg.DagsterRunStatus.STARTED])]
            # Under a host's executor, a backfill holds no lock between its steps.
            ours = (run for run in started if is_own_job(run.job_name, current_home()) or in_own_instance())
            fail_abandoned_runs(instance, tick.db, ours)
            with launching():
                results = recovery.requests(instance, origin.location_name if origin else None, tick, STARTED_AT_ONCE)
        return launch(results, "Nothing is stuck.")

    # Not a `run_failure_sensor`: that takes every run of its code location, and writes into the log of each.
    @dg.sensor(
        name=prefixed("failure_sensor"), minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING
    )
    def failure_sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Alerts on a run that died before it could record why. A stage that fails raises its own alert."""
        at = now()
        since = (parse_time(context.cursor) or at) - FAILURE_OVERLAP
        with ticking("failure_sensor", scopes) as tick:
            failed = own_runs(context.instance, tick.db, [dg.DagsterRunStatus.FAILURE], updated_after=since)
            died = _record_deaths(context.instance, tick, [record.dagster_run for record in failed])
        return dg.SensorResult(skip_reason=f"{count(died, 'run')} died and recorded no reason.", cursor=at.isoformat())

    return dg.Definitions(jobs=jobs, schedules=[poll_schedule], sensors=[recovery_sensor, failure_sensor])
