"""Starts a run on `up`'s code server as Dagster's daemon would, without waiting for a tick or for the queue's turn."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
from dagster._core.definitions.reconstruct import ReconstructableRepository
from dagster._core.remote_origin import GrpcServerCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin
from dagster._utils.tags import TagConcurrencyLimitsCounter

from newsposts_dagster.core.text import explain
from newsposts_dagster.runtime.dagster.instance import DEFINITIONS, UNDER_WAY
from newsposts_dagster.runtime.dagster.tables import LOCATION


@dataclass(frozen=True)
class Launcher:
    instance: dg.DagsterInstance
    repository: dg.RepositoryDefinition
    socket: str  # the code server's

    @property
    def is_ready(self) -> bool:
        """`up` removes the socket before it starts a server."""
        return Path(self.socket).exists()

    @property
    def is_usable(self) -> bool:
        """A home's dagster.yaml may do without the queue, and only the daemon can then use another launcher."""
        return self._starts_runs_here or self.instance.get_concurrency_config().run_queue_config is not None

    @property
    def _starts_runs_here(self) -> bool:
        return type(self.instance.run_launcher) is dg.DefaultRunLauncher

    def launch(self, request: dg.RunRequest, tags: Mapping[str, str]) -> None:
        """A run that is for a worker elsewhere, or that would exceed one of the queue's limits, joins the queue."""
        location = GrpcServerCodeLocationOrigin("localhost", socket=self.socket, location_name=LOCATION)
        run = self._create(request, tags, RemoteRepositoryOrigin(location, self.repository.name))
        try:
            if not self._starts_runs_here or self._must_queue(run):
                self.instance.report_dagster_event(dg.DagsterEvent.job_enqueue(run), run.run_id)
                return
            starting = dg.DagsterEvent(dg.DagsterEventType.RUN_STARTING.value, run.job_name)
            self.instance.report_dagster_event(starting, run.run_id)
            dg.DefaultRunLauncher.launch_run_from_grpc_client(self.instance, run, location.create_client())
        except Exception as error:
            self.instance.report_run_failed(run, f"It could not be started: {explain(error)}")
            raise

    def _create(self, request: dg.RunRequest, tags: Mapping[str, str], origin: RemoteRepositoryOrigin) -> dg.DagsterRun:
        job, key = self.repository.get_job(str(request.job_name)), request.partition_key
        code = ReconstructableRepository.for_module(DEFINITIONS, "defs").get_reconstructable_job(job.name)
        return self.instance.create_run_for_job(
            job,
            run_config=request.run_config,
            tags={**job.run_tags, **request.tags, **tags, **(job.get_tags_for_partition_key(key, None) if key else {})},
            asset_selection=frozenset(request.asset_selection) if request.asset_selection else None,
            remote_job_origin=RemoteJobOrigin(origin, job.name),
            job_code_origin=code.get_python_origin(),
        )

    def _must_queue(self, run: dg.DagsterRun) -> bool:
        """Queued runs count as if they had started, so this one never takes a place that they are waiting for."""
        if (queue := self.instance.get_concurrency_config().run_queue_config) is None:
            return False
        others = list(self.instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED, *UNDER_WAY])))
        started = sum(other.status in UNDER_WAY for other in others)
        limits = TagConcurrencyLimitsCounter(queue.tag_concurrency_limits, others)
        return 0 <= queue.max_concurrent_runs <= started or limits.is_blocked(run)
