"""Times each command, desk page, tick and asset, on a new home and a large one: python -m benchmarks.interfaces"""

import argparse
import contextlib
import importlib
import logging
import multiprocessing
import os
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from statistics import median

import dagster as dg
import httpx
import yaml

from benchmarks import history
from benchmarks.feeds import serving
from benchmarks.ingest import STATES, fetch_and_claim
from benchmarks.measuring import print_heading, print_row
from newsposts_dagster.config import CONFIG_FILE, Config
from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.secret_key import signin_link
from newsposts_dagster.doors.desk.server import serve_desk
from newsposts_dagster.runtime.dagster.instance import DEFINITIONS, open_instance
from newsposts_dagster.runtime.dagster.one_pass import _QUIET
from newsposts_dagster.runtime.dagster.run_tags import POLL_TAG
from newsposts_dagster.runtime.home import Home, open_home
from newsposts_dagster.runtime.startup import collect_garbage_seldom
from newsposts_dagster_tests.fakes.model import FakeModel
from newsposts_dagster_tests.fakes.site import FakeSite
from newsposts_dagster_tests.fakes.slack import FakeSlack
from newsposts_dagster_tests.newsroom import environment, newsposts

SIZES = {"New home": 400, "Million items": 1_000_000}
ROUNDS = 3

Times = Iterator[tuple[str, float]]


def seconds(work: Callable[..., object], *arguments: object, rounds: int = ROUNDS, **options: object) -> float:
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        work(*arguments, **options)
        times.append(time.perf_counter() - began)
    return median(times)


def _waiting(db: Db) -> str:
    return str(db.first(object, "SELECT item_hash FROM reviews WHERE closed_at IS NULL ORDER BY revision_id DESC"))


def _posted(db: Db) -> str:
    return str(db.first(object, "SELECT item_hash FROM publish_log WHERE state = 'published' ORDER BY id"))


def commands(home: Home, db: Db, site: FakeSite) -> Times:
    env = environment(NEWSPOSTS_HOME=str(home.path))
    (links := home.path / "links.txt").write_text(
        "\n".join(site.publish(str(uuid.uuid4()), feed="old").link for _ in range(1000))
    )
    words = {"ITEM": _waiting(db)[:12], "POSTED": _posted(db)[:12], "URL": site.publish(str(uuid.uuid4())).link}
    link, posted = (
        db.first(object, "SELECT link FROM items WHERE item_hash = %s", [f(db)]) for f in (_waiting, _posted)
    )
    words |= {"LINK": posted, "TEXT": f"New words {link}", "FIX": f"New words {posted}", "FILE": str(links)}
    words["BACKUP"] = str(home.path / "home.dump")
    reading = """--help; status; items; why POSTED; why LINK; sources; posts; review list; review show ITEM; report;
                 report --json; digest; signin desk; doctor; preview URL; posts --json"""
    writing = """review edit ITEM toots --text TEXT --as desk; review reject ITEM --as desk;
                 review reopen ITEM --as desk; run; review show ITEM; review approve ITEM --as desk;
                 correct POSTED toots --text FIX --as desk; retract POSTED --as desk; pause; resume; submit URL;
                 import FILE; run; backup BACKUP"""
    for lines, rounds in ((reading, ROUNDS), (writing, 1)):
        for line in map(str.split, lines.split(";")):
            yield f"`{' '.join(line)}`", seconds(newsposts, *(words.get(w, w) for w in line), env=env, rounds=rounds)


def pages(home: Home, db: Db) -> Times:
    day = (now() - timedelta(days=200)).date()
    paths = {
        **{"queue": "/", "waiting story": f"/story/{_waiting(db)}", "posted story": f"/story/{_posted(db)}"},
        **{"schedule": "/schedule", "old schedule": f"/schedule?day={day}", "stories": "/stories"},
        **{"search, common word": "/stories?q=story", "search, no match": "/stories?q=nowhere"},
        **{"health": "/health", "outbox": "/outbox/toots/"},
    }
    with serve_desk(lambda: home, 0, "") as url, httpx.Client(base_url=url) as client:
        client.get(signin_link(home.store, db, url, "desk"))
        for name, path in paths.items():
            yield f"Desk: {name}", seconds(lambda path: client.get(path).raise_for_status(), path, rounds=9)


def dagster(home: Home, db: Db, site: FakeSite) -> Times:
    collect_garbage_seldom()  # as in a run
    os.environ.update(home.environment())
    logging.getLogger("dagster").setLevel(logging.CRITICAL)
    defs: dg.Definitions = importlib.import_module(DEFINITIONS).defs
    repository = defs.get_repository_def()
    with open_instance(db) as instance:

        def steps(label: str, job: str, key: str | None = None, **tags: str) -> Times:
            result = defs.resolve_job_def(job).execute_in_process(_QUIET, instance, key, tags=tags)
            for event in result.get_step_success_events():
                yield f"{label}`{event.step_key}`", event.step_success_data.duration_ms / 1000

        for label in ("Warming: ", "Five new stories: ", "Quiet poll: "):
            for _ in range(5 * (label != "Quiet poll: ")):
                site.publish(str(uuid.uuid4()))
            yield from steps(label, "poll", partition_of(now()), **{POLL_TAG: "all"})
        yield from steps("Backfill: ", "poll", partition_of(now() - timedelta(days=100)))
        for item in db.execute("SELECT item_hash FROM reviews WHERE closed_at IS NULL LIMIT 5").fetchall():
            newsposts("review", "approve", item.item_hash, "--as", "desk", env=os.environ)
        yield from steps("Five approved: ", "publish")
        for job in ("collect_decisions", "collect_metrics", "audit", "report_health", "upkeep"):
            yield from steps("", job)
        yield from steps("", "digest", str((now() - timedelta(days=1)).date()))
        for sensor in repository.sensor_defs:
            with dg.build_sensor_context(instance, definitions=defs, resources=defs.resources) as context:
                yield f"Tick: `{sensor.name}`", seconds(sensor.evaluate_tick, context)
        for schedule in repository.schedule_defs:
            with dg.build_schedule_context(instance, now(), defs.resources, repository) as context:
                yield f"Tick: `{schedule.name}`", seconds(schedule.evaluate_tick, context)


def large_poll(home: Home) -> Times:
    with serving(1000) as urls:
        config = Config.model_validate({"sources": urls(1000, 0)})
        for state, (cost, _) in zip(STATES, fetch_and_claim(replace(home, config=config)), strict=True):
            yield f"Fetch and claim 1,000 feeds, {state}", cost.wall


def measure(folder: Path, items: int) -> dict[str, float]:
    with FakeSite() as site, FakeSlack() as slack, FakeModel() as model:
        is_new = not folder.exists()
        folder.mkdir(exist_ok=True)
        services = {"sources": [site.feed_url()], "slack": slack.settings, "model": model.settings, "digest": {}}
        config = yaml.safe_load(history.CONFIG) | services | {"review": {"max_open": 100}, "first_poll": 5}
        config["max_age"] = "1000d"  # the new home's few drafts are spread over a year
        (folder / CONFIG_FILE).write_text(yaml.safe_dump(config))
        with open_home(folder) as home, home.store.connect() as db:
            if is_new:
                history.fill(home, items)
            return dict([*dagster(home, db, site), *pages(home, db), *commands(home, db, site), *large_poll(home)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build the homes there, or use those that are")
    kept = parser.parse_args().keep
    with contextlib.nullcontext(kept) if kept else tempfile.TemporaryDirectory() as folder:
        Path(folder).mkdir(exist_ok=True)
        columns = []
        for items in SIZES.values():  # each in its own process, since Dagster's definitions are those of one home
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                columns.append(pool.submit(measure, Path(folder, str(items)).resolve(), items).result())
    print_heading("ms", *SIZES)
    for name in columns[0]:
        if not name.startswith("Warming"):
            print_row(name, *(f"{1000 * column[name]:,.0f}" for column in columns))


if __name__ == "__main__":
    main()
