"""Times each command, desk page, API call, tick and asset, on a new home and a large one.

python -m benchmarks.interfaces [--api]
"""

import argparse
import base64
import contextlib
import importlib
import json
import logging
import multiprocessing
import os
import re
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
from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.tokens import make_token
from newsposts_dagster.config import CONFIG_FILE, Config
from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.secret_key import signin_link
from newsposts_dagster.core.token_scopes import TokenScope
from newsposts_dagster.doors.desk.server import serve_desk
from newsposts_dagster.runtime.dagster.instance import DEFINITIONS, open_instance
from newsposts_dagster.runtime.dagster.one_pass import _QUIET
from newsposts_dagster.runtime.dagster.run_tags import POLL_TAG
from newsposts_dagster.runtime.home import Home, open_home
from newsposts_dagster.runtime.startup import collect_garbage_seldom
from newsposts_dagster_tests.fakes.model import FakeModel
from newsposts_dagster_tests.fakes.site import FakeSite, picture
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
    words["IMAGE"] = str(image := home.path / "photo.jpg")
    image.write_bytes(picture((4000, 3000), "JPEG"))
    reading = """--help; --version; status; items; why POSTED; why LINK; sources; posts; review list; review show ITEM;
                 report; report --json; report weeks; digest; signin desk; doctor; preview URL; posts --json;
                 learning show"""
    writing = """review edit ITEM toots --text TEXT --as desk; review reject ITEM --as desk;
                 review reopen ITEM --as desk; run; review show ITEM; review approve ITEM --as desk;
                 correct POSTED toots --text FIX --as desk; again POSTED --as desk;
                 retract POSTED toots --replace --as desk; retract POSTED --as desk; pause; resume; submit URL;
                 compose --text Hello --reply More --as desk; compose --text Hello --link URL --image IMAGE --as desk;
                 token desk; import FILE; run; backup BACKUP"""
    for lines, rounds in ((reading, ROUNDS), (writing, 1)):
        for line in map(str.split, lines.split(";")):
            yield f"`{' '.join(line)}`", seconds(newsposts, *(words.get(w, w) for w in line), env=env, rounds=rounds)


def pages(home: Home, db: Db) -> Times:
    day = (now() - timedelta(days=200)).date()
    paths = {
        **{"queue": "/", "waiting story": f"/story/{_waiting(db)}", "posted story": f"/story/{_posted(db)}"},
        **{"schedule": "/schedule", "old schedule": f"/schedule?day={day}", "stories": "/stories"},
        **{"search, common word": "/stories?q=story", "search, no match": "/stories?q=nowhere"},
        **{"health": "/health", "outbox": "/outbox/toots/", "compose": "/compose", "learning": "/learning"},
    }
    with serve_desk(lambda: home, 0, "") as url, httpx.Client(base_url=url) as client:
        client.get(signin_link(home.store, db, url, "desk"))
        for name, path in paths.items():
            yield f"Desk: {name}", seconds(lambda path: client.get(path).raise_for_status(), path, rounds=9)


def api(home: Home, db: Db, site: FakeSite) -> Times:
    token = make_token(db, home.config, Actor("command line", "desk"), list(TokenScope))
    headers = {"Authorization": f"Bearer {token}"}
    with serve_desk(lambda: home, 0, "") as url, httpx.Client(base_url=f"{url}/api/v1", headers=headers) as client:

        def get(path: str) -> dict:
            return client.get(path).raise_for_status().json()

        def post(path: str, **body: object) -> dict:
            keyed = {"Idempotency-Key": str(uuid.uuid4())}
            return client.post(path, json=body, headers=keyed).raise_for_status().json()

        half_way = ["items", {"main": [(now() - timedelta(days=180)).isoformat(), "0"]}]
        words = {"HALF_WAY": base64.urlsafe_b64encode(json.dumps(half_way).encode()).decode(), "ITEM": _waiting(db)}
        words |= {"POSTED": _posted(db), "NEXT": get("/posts?limit=10")["next"]}
        reading = """/openapi.json /items /items?limit=200 /items?cursor=HALF_WAY /items?status=pending_approval
                     /items?status=rejected /items?status=failed /items/POSTED /reviews /reviews/ITEM /posts
                     /posts?limit=200 /posts?cursor=NEXT /posts?item=POSTED /sources"""
        for path in reading.split():
            filled = re.sub("[A-Z_]{4,}", lambda word: words[word[0]], path)
            yield f"API: `GET {path}`", seconds(get, filled, rounds=9)

        def submit() -> None:
            post("/stories", url=site.publish(str(uuid.uuid4()), feed="old").link)

        yield "API: `POST /stories`, a link", seconds(submit, rounds=9)
        made = []
        yield (
            "API: `POST /stories`, a text",
            seconds(lambda: made.append(post("/stories", text=f"Note {len(made)}")), rounds=10),
        )
        reviews = [get(f"/reviews/{each['item_hash']}") for each in made]

        def decide(verb: str, **body: object) -> None:
            review = reviews.pop(0)
            answer = post(f"/reviews/{review['item_hash']}/{verb}", revision=review["revision"], **body)
            if verb == "edit":  # it still waits
                reviews.append(answer)

        for verb, body in {"edit": {"channel": "toots", "text": "New words"}, "reject": {}, "approve": {}}.items():
            yield f"API: `POST /reviews/ITEM/{verb}`", seconds(decide, verb, rounds=5, **body)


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


def measure(folder: Path, items: int, api_only: bool) -> dict[str, float]:
    with FakeSite() as site, FakeSlack() as slack, FakeModel() as model:
        is_new = not folder.exists()
        folder.mkdir(exist_ok=True)
        services = {"sources": [site.feed_url()], "slack": slack.settings, "model": model.settings, "digest": {}}
        config = yaml.safe_load(history.CONFIG) | services | {"review": {"max_open": 100}, "first_poll": 5}
        config["max_age"] = "1000d"  # the new home's few drafts are spread over a year
        config["trusted_hosts"] = ["127.0.0.1"]  # for links that the API is given
        (folder / CONFIG_FILE).write_text(yaml.safe_dump(config))
        with open_home(folder) as home, home.store.connect() as db:
            if is_new:
                history.fill(home, items)
            if api_only:
                return dict(api(home, db, site))
            times = [*dagster(home, db, site), *pages(home, db), *commands(home, db, site), *api(home, db, site)]
            return dict([*times, *large_poll(home)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build the homes there, or use those that are")
    parser.add_argument("--api", action="store_true", help="time only the HTTP API")
    given = parser.parse_args()
    kept = given.keep
    with contextlib.nullcontext(kept) if kept else tempfile.TemporaryDirectory() as folder:
        Path(folder).mkdir(exist_ok=True)
        columns = []
        for items in SIZES.values():  # each in its own process, since Dagster's definitions are those of one home
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                columns.append(pool.submit(measure, Path(folder, str(items)).resolve(), items, given.api).result())
    print_heading("ms", *SIZES)
    for name in columns[0]:
        if not name.startswith("Warming"):
            print_row(name, *(f"{1000 * column[name]:,.0f}" for column in columns))


if __name__ == "__main__":
    main()
