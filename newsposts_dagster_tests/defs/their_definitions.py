"""A program for test_own_dagster.py: the example, merged with a namesake of everything, and driven to a post."""

import json
import runpy
import sys

import dagster as dg

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.decide import approve
from newsposts_dagster.review.view import open_reviews
from newsposts_dagster.runtime.dagster.run_tags import JOBS
from newsposts_dagster.runtime.health.automation import AUTOMATIONS
from newsposts_dagster.runtime.home import current_home

example = runpy.run_path(sys.argv[1])["defs"]


class TheirStorage(dg.IOManager):
    def handle_output(self, context, obj):
        raise AssertionError(f"{context.step_key} used their IO manager")

    def load_input(self, context):
        raise AssertionError(f"{context.step_key} used their IO manager")


def their_job(name):
    step = dg.op(name={"upkeep": "prune", "poll_sources": "read_sources"}.get(name, f"{name}_step"))(lambda: None)
    return dg.GraphDefinition(name=name, node_defs=[step]).to_job()


executor = dg.multiprocess_executor.configured({"max_concurrent": 2}, name="theirs")
theirs = dg.Definitions(
    assets=[dg.asset(key=key)(lambda: None) for key in ("drafts", "decisions", "posts", ["posts", "box"])],
    jobs=list(map(their_job, JOBS)),
    sensors=[dg.sensor(name=name)(lambda: None) for name in AUTOMATIONS],
    resources={"newsroom": "theirs", "io_manager": TheirStorage()},
    executor=executor,
)
defs = dg.Definitions.merge(example, theirs)
repository = defs.get_repository_def()
repository.load_all_definitions()
assert repository.get_job("poll").executor_def is executor
assert repository.get_job("news__poll").executor_def is dg.in_process_executor
instance, home = dg.DagsterInstance.local_temp(sys.argv[2]), current_home()
QUIET = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}


def launch(name):
    """The runs that a sensor asks for."""
    with dg.build_sensor_context(instance, repository_def=repository) as context:
        for request in repository.get_sensor_def(name).evaluate_tick(context).run_requests:
            repository.get_job(request.job_name).execute_in_process(
                QUIET | request.run_config,
                instance,
                request.partition_key,
                asset_selection=request.asset_selection,
                tags=request.tags,
            )


with home.store.connect() as db:
    db.execute("UPDATE install SET poll_wanted = true")
    launch("news__recovery_sensor")  # the shared poll, as there are two newsrooms
    launch("news__recovery_sensor")
    [review] = open_reviews(db)
    approve(db, home.config, Actor("command line", "desk"), review.item_hash, review.revision_id)
launch("news__decisions_sensor")
repository.get_job("news__upkeep").execute_in_process(QUIET, instance)
downstream = example.resolve_assets_def("posts_by_source")
[made] = dg.materialize([downstream], QUIET, instance).asset_materializations_for_node("posts_by_source")

keys = [key.to_user_string() for key in example.resolve_all_asset_keys()]
automations = [each.name for each in (*example.sensors, *example.schedules)]
found = {
    "names": [*keys, *automations, *(job.name for job in example.jobs), *example.resources],
    "groups": sorted({spec.group_name for spec in example.resolve_all_asset_specs()}),
    "deps": sorted(key.to_user_string() for key in downstream.dependency_keys),
    "materialised": [key.to_user_string() for key in instance.get_asset_keys()],
    "tagged": {run.job_name: "newsposts/home" in run.tags for run in instance.get_runs()},
    "posts": made.metadata["posts"].value,
}
print(json.dumps(found))
