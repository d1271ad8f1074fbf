"""What wakes which work under `up`. Runs are created as `up` creates them, and carried out here by the test."""

import queue
import threading
from datetime import timedelta

import dagster as dg
import pytest
from dagster._core.remote_origin import RemoteInstigatorOrigin
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    InstigatorType,
    ScheduleInstigatorData,
)

from newsposts_dagster.actions.correct import correct, reschedule, retract
from newsposts_dagster.actions.revise import edit
from newsposts_dagster.actions.submit import submit_link
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import advisory_lock
from newsposts_dagster.defs.scopes import load_scopes
from newsposts_dagster.defs.wake import Waker
from newsposts_dagster.ingest.push.pings import ping
from newsposts_dagster.runtime import wake
from newsposts_dagster.runtime.dagster.launching import Launcher
from newsposts_dagster.runtime.dagster.run_tags import POLL_TAG, SCHEDULE_TAG, SENSOR_TAG, SHARE_TAG
from newsposts_dagster.runtime.health.automation import UP_LOCK
from newsposts_dagster.runtime.home import current_home
from newsposts_dagster.runtime.up.config_watch import definitions_shape
from newsposts_dagster.runtime.wake import Agenda, Outcome, Wake
from newsposts_dagster.store.runs import set_poll_wanted
from newsposts_dagster_tests.defs.test_guest import STATUS, add_run, repository
from newsposts_dagster_tests.newsroom import EDITOR, eventually, set_paused
from newsposts_dagster_tests.publishing.test_threads import PARTS, stuck_at_first_reply


@pytest.fixture
def heard(room):
    """The wakes that were sent since the last call."""
    with room.store.connect() as db:
        db.execute(f"LISTEN {wake.CHANNEL}")

        def heard():
            room.sql(f"NOTIFY {wake.CHANNEL}, 'end'")
            payloads = []
            while "end" not in payloads:
                payloads += [each.payload for each in db.notifies(timeout=30, stop_after=1)]
            return set(map(Wake.parse, payloads[:-1]))

        yield heard


@pytest.fixture
def start(room, home, defs, instance, heard, monkeypatch, tmp_path):
    """Loads the definitions of the config as it is now, as a code server does."""
    from newsposts_dagster.definitions import build

    monkeypatch.setattr(dg.DefaultRunLauncher, "launch_run_from_grpc_client", lambda *_: None)

    class Woken:
        def __init__(self):
            self.repository = build().get_repository_def()
            launcher = Launcher(instance, self.repository, str(tmp_path))
            self.waker = Waker(launcher, load_scopes(current_home()), definitions_shape(room.config))
            heard()

        def serve(self, *again):
            """Returns the runs that it started."""
            before = set(instance.get_run_ids())
            self.outcomes = self.waker.serve({*heard(), *again})
            return [run for run in instance.get_runs() if run.run_id not in before]

        def carry_out(self, run):
            job = self.repository.get_job(run.job_name)
            job.execute_in_process(
                run.run_config, instance, tags=run.tags, asset_selection=list(run.asset_selection or ()) or None
            )
            instance.delete_run(run.run_id)

    with advisory_lock(room.db, UP_LOCK, 0):
        yield Woken


def ping_news(room):
    ping(room.db, room.config.sources[0].address_digest)


def stop(instance, name, location="newsposts"):
    kind = InstigatorType.SENSOR if name.endswith("_sensor") else InstigatorType.SCHEDULE
    data = ScheduleInstigatorData("* * * * *") if kind is InstigatorType.SCHEDULE else None
    origin = RemoteInstigatorOrigin(repository(location), name)
    instance.add_instigator_state(InstigatorState(origin, kind, InstigatorStatus.STOPPED, data))


@pytest.fixture(autouse=True)
def _all_running(instance):
    yield
    instance.wipe_all_schedules()


def test_whatever_an_editor_does_wakes_its_work_in_that_newsroom_and_idle_passes_wake_nothing(room, site, heard):
    desk = room.add_newsroom("east-end")
    acting = (desk.db, desk.config, EDITOR)

    def woken():
        wakes = heard()
        assert {each.newsroom for each in wakes} <= {"east-end"}
        return {each.what for each in wakes}

    story, link = desk.story(), site.feeds["news"][0].link
    assert woken() == {"review"}
    edit(*acting, story, {"box": f"Port reopens {link}"})
    assert "review" in woken()
    set_paused(desk.db, desk.config, None, True)
    assert woken() == set()
    desk.decide(story)
    assert woken() == {"publish", "draft"}
    reschedule(*acting, story, "box", now() + timedelta(seconds=1))
    assert woken() == {"publish"}
    for channel in (None, "box"):
        set_paused(desk.db, desk.config, channel, True)
        set_paused(desk.db, desk.config, channel, False)
        assert woken() == {"publish"}
    eventually(lambda: desk.publish()["box"])
    heard()
    correct(*acting, story, "box", f"The port reopens {link}")
    assert "publish" in woken()
    desk.publish()
    heard()
    retract(*acting, story)
    assert woken() == {"publish"}
    desk.publish()
    submit_link(*acting, site.publish("Budget passes", feed="other").link)
    assert "draft" in woken()
    desk.poll()
    heard()
    desk.poll()
    desk.settle()
    assert woken() == set()


@pytest.mark.parametrize("by_hand", [False, True])
def test_resolving_a_stuck_reply_wakes_the_rest_of_its_thread(room, mastodon, heard, by_hand):
    item = stuck_at_first_reply(room, mastodon)
    heard()
    room.resolve(item, "toots", Posted(mastodon.add(PARTS[1])["id"]) if by_hand else "resend")
    assert Wake("publish", "main") in heard()


def test_a_ping_polls_its_newsroom_alone_and_waits_for_a_poll_that_is_under_way(room, sport, site, start):
    room.poll(), sport.poll()
    woken = start()
    site.publish("Port reopens")
    ping_news(sport)
    [first] = woken.serve()
    assert (first.job_name, first.status, first.tags[SCHEDULE_TAG]) == ("sport__poll", STATUS.STARTING, "poll_schedule")
    assert (woken.serve(again := Wake("poll", "sport")), woken.outcomes[again]) == ([], Outcome())  # it is that run's

    sport.ingest()  # as far as the run has got
    ping_news(sport)
    assert (woken.serve(), woken.outcomes[again].busy) == ([], True)
    woken.carry_out(first)
    assert (sport.statuses, room.statuses) == ({"Port reopens": "pending_approval"}, {})
    assert woken.serve() == []
    assert timedelta(seconds=20) < woken.outcomes[again].next_at - now() <= timedelta(seconds=30)  # the follow-up


def test_an_approval_starts_one_run_for_its_channels_and_a_later_post_sets_the_time(room, start):
    room.configure(channels={"box": {"kind": "outbox"}, "later": {"kind": "outbox", "delay": "10m"}})
    story, woken, again = room.story(), start(), Wake("publish", "main")
    room.publish()
    room.decide(story)
    [run] = woken.serve()
    assert (run.asset_selection, run.tags[SENSOR_TAG]) == ({dg.AssetKey(["posts", "box"])}, "decisions_sensor")
    assert (woken.serve(again), woken.outcomes[again].busy) == ([], True)
    woken.carry_out(run)
    assert (woken.serve(again), sorted(room.states)) == ([], ["published", "scheduled"])
    assert not woken.outcomes[again].busy
    assert abs(woken.outcomes[again].next_at - now() - timedelta(minutes=10)) < timedelta(minutes=1)


def test_a_pause_stops_a_run_that_was_woken_already_and_a_resume_starts_another(room, start):
    story, woken = room.story(), start()
    room.decide(story)
    [run] = woken.serve()
    set_paused(room.db, room.config, None, True)
    woken.carry_out(run)
    assert (woken.serve(Wake("publish", "main")), room.states) == ([], ["scheduled"])
    set_paused(room.db, room.config, None, False)
    woken.carry_out(*woken.serve())
    assert room.states == ["published"]


def test_an_edit_gets_its_card_with_no_run(room, site, slack, start):
    story, woken = room.story(), start()
    edit(room.db, room.config, EDITOR, story, {"box": f"Ships are back {site.feeds['news'][0].link}"})
    assert woken.serve() == []
    eventually(lambda: len(slack.cards) == 2, 20)
    assert "Ships are back" in slack.shown(slack.cards[1])
    woken.waker._threads.shutdown()


def test_a_stopped_schedule_or_sensor_stops_its_own_fast_path(room, site, instance, start):
    story, woken = room.story(), start()
    submit = Wake("draft", "main")

    stop(instance, "poll_schedule")
    stop(instance, "recovery_sensor", "theirs")
    ping_news(room)
    set_poll_wanted(room.db, True)
    assert woken.serve() == []
    submit_link(room.db, room.config, EDITOR, site.publish("Budget passes", feed="other").link)
    [run] = woken.serve()
    assert run.tags[POLL_TAG] == "none"  # it drafts, and fetches no source
    instance.delete_run(run.run_id)

    stop(instance, "recovery_sensor")
    assert woken.serve(submit) == []
    room.decide(story)
    [run] = woken.serve()
    instance.delete_run(run.run_id)
    stop(instance, "decisions_sensor")
    assert (run.job_name, woken.serve(Wake("publish", "main"))) == ("publish", [])


def test_nothing_starts_while_up_is_stopping_or_about_to_reload(room, start):
    story, woken, again = room.story(), start(), Wake("publish", "main")
    room.decide(story)
    room.configure(channels={"box": {"kind": "outbox"}, "new": {"kind": "outbox"}})
    assert (woken.serve(), woken.outcomes[again].busy) == ([], True)
    room.configure(channels={"box": {"kind": "outbox"}})
    room.sql("SELECT pg_advisory_unlock_all()")
    assert woken.serve(again) == []
    with advisory_lock(room.db, UP_LOCK, 0):
        assert len(woken.serve(again)) == 1


def test_a_run_that_would_break_a_limit_or_is_for_a_worker_joins_the_queue(home, defs, tmp_path, monkeypatch):
    monkeypatch.setattr(dg.DefaultRunLauncher, "launch_run_from_grpc_client", lambda *_: None)
    with dg.DagsterInstance.get() as instance:
        launcher = Launcher(instance, defs.get_repository_def(), str(tmp_path / "code.sock"))

        def launch(share):
            launcher.launch(dg.RunRequest(job_name="publish", tags={SHARE_TAG: share}), {})
            return instance.get_runs(limit=1)[0]

        add_run(instance, STATUS.QUEUED, {SHARE_TAG: "1/2"})  # a tick got there first
        assert [launch(share).status for share in ("1/2", "2/2")] == [STATUS.QUEUED, STATUS.STARTING]
        monkeypatch.setattr(Launcher, "_starts_runs_here", False)
        run = launch("1/1")
    assert (run.status, run.remote_job_origin.location_name) == (STATUS.QUEUED, "newsposts")
    assert run.job_code_origin.repository_origin.code_pointer.load_target() is defs


def test_a_plain_dagster_finds_a_ping_at_its_next_tick(room, tick):
    room.poll()
    assert not tick("recovery_sensor").run_requests and not tick("poll_schedule").run_requests
    ping_news(room)
    for name in ("recovery_sensor", "poll_schedule"):
        assert [request.tags[POLL_TAG] for request in tick(name).run_requests] == ["due"]


def test_work_that_must_wait_is_looked_at_ever_less_often_however_many_wakes_come():
    agenda, at, looks = Agenda([poll := Wake("poll", "main")]), 0.0, 0
    agenda.hear(Wake("poll", "removed"), at)
    assert agenda.take_due(at) == []
    while (at := at + 0.01) < 60:
        agenda.hear(poll, at)
        for each in agenda.take_due(at):
            looks += 1
            agenda.note(each, Outcome(busy=True), at)
    assert 60 < looks < 80
    agenda.note(poll, Outcome(next_at=now() + timedelta(seconds=20)), at)
    assert (agenda.take_due(at + 19), agenda.take_due(at + 20)) == ([], [poll])


def test_the_listener_outlives_its_connection_and_a_fault_and_then_looks_for_all_that_it_missed(room, monkeypatch):
    monkeypatch.setattr(wake, "RECONNECT_AFTER", 0.01)
    known, served, stopping, faults = (
        {Wake("poll", "main"), Wake("draft", "main")},
        queue.Queue(),
        threading.Event(),
        [],
    )

    def serve(due):
        if faults:
            raise faults.pop()
        served.put(set(due))
        return {}

    def notify():
        room.sql(f"NOTIFY {wake.CHANNEL}, 'public poll'")

    thread = threading.Thread(target=wake.listen, args=[room.store.connect, known, serve, stopping], daemon=True)
    thread.start()
    assert served.get(timeout=30) == known
    room.sql(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND query ~ '^LIS'"
    )
    assert served.get(timeout=30) == known
    faults.append(RuntimeError("a bug"))
    notify()
    assert served.get(timeout=30) == known
    notify()
    assert served.get(timeout=30) == {Wake("poll", "main")}
    stopping.set()
    notify()
    thread.join()
