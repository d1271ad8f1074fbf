"""Scale-out: `up`, real Redis, and two workers, none of which can see another's home."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest

from newsposts_dagster.config import load_config
from newsposts_dagster.ingest.poll import share_of
from newsposts_dagster_tests.fakes.model import COMPLETIONS
from newsposts_dagster_tests.fakes.site import FakeSite
from newsposts_dagster_tests.leaks import leaks, planted, stored
from newsposts_dagster_tests.newsroom import NEWSPOSTS, REPOSITORY, eventually
from newsposts_dagster_tests.real_servers.harness import free_port, serving
from newsposts_dagster_tests.running import Up

pytestmark = pytest.mark.real_servers
pytest.importorskip("dagster_celery", reason="needs the celery extra")

# In a mount namespace of its own, the worker's home is an empty disk with a copy of the two files.
OWN_DISK = """cd "$NEWSPOSTS_HOME" && exec 3<newsposts.yaml 4<dagster.yaml && mount -t tmpfs none "$PWD" && cd "$PWD" &&
              cat <&3 >newsposts.yaml && cat <&4 >dagster.yaml && exec "$@" """


@contextmanager
def worker(env, log):
    apart = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    command = [*apart, "sh", "-c", OWN_DISK, "sh", *NEWSPOSTS, "worker", "--runs", "1"]
    with log.open("w") as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output, start_new_session=True)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print(log.read_text()[-3000:])


@pytest.mark.timeout(600)
def test_two_workers_split_a_poll_and_one_is_killed(room, model, slack, mastodon, tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server on the PATH")
    mastodon.honours_keys = False
    with ExitStack() as stack:
        sites = [stack.enter_context(FakeSite()) for _ in range(12)]
        titles = [site.publish(f"Story {n} of site {m}").title for m, site in enumerate(sites) for n in range(4)]
        room.configure(sources=[site.feed_url() for site in sites], poll_runs=2, review={"max_open": 100})
        assert {share_of(source, 2) for source in load_config(room.path).sources} == {0, 1}
        config = room.path / "newsposts.yaml"
        config.write_text(config.read_text().replace(model.key, "${MODEL_KEY}"))
        shutil.copy(REPOSITORY / "deploy/dagster.yaml", room.path)

        port, password = free_port(), planted("redis")
        redis = ["redis-server", "--port", str(port), "--bind", "127.0.0.1", "--save", "", "--requirepass", password]
        stack.enter_context(serving(redis, port, tmp_path / "redis.log", cwd=tmp_path))
        env = room.env | {
            "NEWSPOSTS_REDIS_URL": f"redis://:{password}@127.0.0.1:{port}",
            "NEWSPOSTS_SECRET_KEY": "k" * 32,
        }
        model.keys = {"key-of-first", "key-of-second"}
        workers = {
            key: stack.enter_context(worker(env | {"MODEL_KEY": key}, tmp_path / f"{key}.log")) for key in model.keys
        }

        def calls(key):
            return sum(request.bearer == key for request in model.calls("POST", COMPLETIONS))

        def slowly_then_kill(work):
            eventually(lambda: all(map(calls, model.keys)))
            time.sleep(0.3)
            if calls("key-of-second") > 10:
                with suppress(ProcessLookupError):
                    os.killpg(workers["key-of-second"].pid, signal.SIGKILL)
            return work()

        model.inject("POST", COMPLETIONS, slowly_then_kill, None)
        stack.enter_context(Up(env | {"MODEL_KEY": "not-used-by-up"}, tmp_path / "up.log"))
        assert [process.poll() for process in workers.values()] == [None, None]
        eventually(lambda: len(slack.cards) == len(titles), 300)
        assert workers["key-of-second"].poll() == -signal.SIGKILL
        for title in titles:
            room.decide(room.item(title).item_hash)
        eventually(lambda: room.states == ["published"] * len(titles), 120)
        eventually(lambda: not room.sql("SELECT run_id FROM dagster.runs WHERE status = 'STARTED'"))

    fetched = room.sql("SELECT run_id FROM run_logs WHERE (stages -> 'raw_feed_items' ->> 'rows')::int > 0")
    for key in model.keys:
        assert sum(row.run_id in (tmp_path / f"{key}.log").read_text() for row in fetched) == 1
    assert [len(site.calls("GET", "/news.xml")) for site in sites] == [1] * len(sites)
    assert calls("not-used-by-up") == 0
    logs = [(log.name, log.read_text()) for log in tmp_path.glob("*.log")]
    assert leaks([*logs, *stored(room.db, room.store.folder)]) == {}
    assert room.sql("SELECT count(*) FROM revisions") == [(len(titles),)]
    assert (len(slack.cards), len(mastodon.texts), len(set(mastodon.texts))) == (len(titles),) * 3
