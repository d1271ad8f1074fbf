"""`up`, real Redis and a worker serve every newsroom, and one that is added while they run."""

import shutil
import subprocess
from contextlib import ExitStack

import pytest

from newsposts_dagster_tests.newsroom import NEWSPOSTS, REPOSITORY, eventually
from newsposts_dagster_tests.real_servers.harness import free_port, serving
from newsposts_dagster_tests.running import Up

pytestmark = pytest.mark.real_servers
pytest.importorskip("dagster_celery", reason="needs the celery extra")


@pytest.mark.timeout(900)
def test_a_newsroom_that_is_added_is_polled_and_published_by_the_worker(room, site, tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server on the PATH")
    site.publish("Port reopens")
    shutil.copy(REPOSITORY / "deploy/dagster.yaml", room.path)
    port = free_port()
    env = room.env | {"NEWSPOSTS_REDIS_URL": f"redis://127.0.0.1:{port}", "NEWSPOSTS_SECRET_KEY": "k" * 32}
    with ExitStack() as stack:
        redis = ["redis-server", "--port", str(port), "--bind", "127.0.0.1", "--save", ""]
        stack.enter_context(serving(redis, port, tmp_path / "redis.log", cwd=tmp_path))
        stack.callback(stack.enter_context(subprocess.Popen([*NEWSPOSTS, "worker", "--runs", "2"], env=env)).terminate)
        up = stack.enter_context(Up(env, tmp_path / "up.log"))
        waiting = {"Port reopens": "pending_approval"}
        eventually(lambda: room.statuses == waiting, 300)

        sport = room.add_newsroom("sport")
        eventually(lambda: sport.statuses == waiting, 300)
        sport.decide(sport.item("Port reopens").item_hash)
        eventually(lambda: sport.states == ["published"], 200)
        assert (room.states, len(site.calls("GET", "/news.xml"))) == ([], 2)
        eventually(lambda: up.partitions('sport", "review_requests')["numMaterialized"])
        assert room.alerts == sport.alerts == []
