import importlib

import dagster as dg
import pytest

from newsposts_dagster.runtime.home import Home


@pytest.fixture
def home(room, monkeypatch):
    """The room, named in the environment as it is for Dagster's processes."""
    home = Home(room.path, room.config, room.store)
    for name, value in home.environment().items():
        monkeypatch.setenv(name, value)
    return home


@pytest.fixture
def defs(home):
    """Loaded once, so always with the room's usual channel."""
    return importlib.import_module("newsposts_dagster.definitions").defs


@pytest.fixture(scope="session")
def their_dagster(tmp_path_factory):
    """Someone else's instance, with its tables elsewhere."""
    with dg.DagsterInstance.local_temp(str(tmp_path_factory.mktemp("dagster"))) as instance:
        yield instance


@pytest.fixture
def instance(their_dagster):
    yield their_dagster
    for run_id in their_dagster.get_run_ids():
        their_dagster.delete_run(run_id)


@pytest.fixture
def tick(defs, instance):
    def tick(name, cursor=None):
        common = {"instance": instance, "resources": defs.resources, "repository_def": defs.get_repository_def()}
        if name.endswith("_schedule"):
            with dg.build_schedule_context(**common) as context:
                return defs.resolve_schedule_def(name).evaluate_tick(context)
        with dg.build_sensor_context(cursor=cursor, **common) as context:
            return defs.resolve_sensor_def(name).evaluate_tick(context)

    return tick
