"""The daily health report, and the list of problems as checks: all of it there, and each channel's on its posts."""

import hashlib
from collections.abc import Iterator

import dagster as dg

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.diagnosis import Offender
from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import chore
from newsposts_dagster.defs.posts import all_problems, observe_waiting
from newsposts_dagster.defs.reporting import PREVIEW_ROWS, StageReport, check_result, check_specs, markdown_table
from newsposts_dagster.defs.resources import Newsroom, Stage, stage_asset
from newsposts_dagster.defs.scopes import Scope, Scopes
from newsposts_dagster.defs.ticks import ticking
from newsposts_dagster.reports.asset_tables import DAYS
from newsposts_dagster.reports.health import read_health
from newsposts_dagster.reports.problems import Code
from newsposts_dagster.reports.sections import SECTIONS
from newsposts_dagster.runtime.dagster.names import prefixed
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, home_tag
from newsposts_dagster.runtime.health.monitor import announce, known_problems
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.runtime.rota import Rota
from newsposts_dagster.store.runs import last_check_run, record_check_run, record_success

CHECK = "no_problems"
CHECKED_AT_ONCE = 5  # newsrooms in a tick


@stage_asset(DAYS, deps=["decisions", "post_metrics"])
def health_report(stage: Stage) -> StageReport:
    """The last 14 days' figures and what to fix, as on the desk's Health page and in `newsposts report`."""
    health = read_health(stage.db, stage.config, stage.config.named_sources)
    tables = {"fixes": markdown_table(["problem", "step"], [(fix.problem, fix.step) for fix in health.fixes])}
    for name, section in SECTIONS.items():
        tables[name] = markdown_table(list(section.shown.values()), health.cells(name, PREVIEW_ROWS))
    days = len(health.tables["days"])
    plotted = {name: figure for name, figure in health.totals.items() if figure is not None}
    summary = f"{count(len(health.fixes), 'thing')} to fix." if health.fixes else "Nothing stands out."
    return StageReport(
        days, summary, metadata={"dagster/row_count": days, "preview": tables.pop("days"), **plotted, **tables}
    )


def _results(scope: Scope, home: Home, db: Db) -> Iterator[tuple[dg.AssetKey, dg.AssetCheckResult]]:
    problems = known_problems(db, home.config)
    shares = {all_problems(scope).asset_key: problems}
    for name, key in scope.posts.items():
        shares[key] = [p for p in problems if p.channel == name or (p.code is Code.PAUSED and not p.channel)]
    for key, share in shares.items():
        yield (
            key,
            check_result(home, db, CHECK, [Offender(p.code.name.lower(), str(p), p.item_hash) for p in share], key),
        )


def _evaluations(scope: Scope, home: Home, db: Db) -> list[dg.AssetCheckEvaluation]:
    """The checks' results, for the sensor to report without a run."""
    tag = {HOME_TAG: home_tag(db)}
    return [
        dg.AssetCheckEvaluation(
            asset_key=key,
            check_name=CHECK,
            passed=result.passed,
            severity=result.severity,
            description=result.description,
            metadata={**result.metadata, **tag},
        )
        for key, result in _results(scope, home, db)
    ]


def _no_problems(scope: Scope) -> dg.AssetChecksDefinition:
    keys = (all_problems(scope).asset_key, *scope.posts.values())

    @dg.multi_asset_check(
        name=scope.job(CHECK), specs=[spec for key in keys for spec in check_specs(key, CHECK)], can_subset=True
    )
    def no_problems(context: dg.AssetCheckExecutionContext, newsposts: Newsroom) -> Iterator[dg.AssetCheckResult]:
        home = newsposts.home.newsroom(scope.newsroom)
        with home.store.connect() as db:
            for key, result in _results(scope, home, db):
                if dg.AssetCheckKey(key, CHECK) in context.selected_asset_check_keys:
                    yield result
            record_check_run(db)
            record_success(db, CHECK, None)

    return no_problems


def definitions(scopes: Scopes) -> dg.Definitions:
    rota, known = (
        Rota(),
        {*scopes, *(key.to_user_string() for scope in scopes.values() for key in scope.posts.values())},
    )

    @dg.sensor(
        name=prefixed("problems_sensor"), minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING
    )
    def problems_sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Keeps the no_problems checks and waiting posts current, and alerts on a stopped sensor or schedule."""
        states = dict(part.rpartition(":")[::2] for part in (context.cursor or "").split())

        def visit(home: Home, db: Db) -> list[dg.AssetCheckEvaluation | dg.AssetObservation]:
            announce(db, home)
            found = _evaluations(scopes[home.name], home, db)
            # Again after a run, which may have seen another list, and daily, so that the latest is never pruned.
            state = hashlib.sha256(repr((found, last_check_run(db), now().date())).encode()).hexdigest()[:16]
            before, states[home.name] = states.get(home.name), state
            return [*([] if state == before else found), *observe_waiting(scopes[home.name], home, db, states)]

        with ticking("problems_sensor", scopes) as tick:
            changed = tick.each(visit, rota.take(tick.homes, CHECKED_AT_ONCE)).values()
        cursor = " ".join(f"{name}:{state}" for name, state in states.items() if name in known)
        if not any(changed):
            return dg.SensorResult(skip_reason="The list of problems has not changed.", cursor=cursor)
        return dg.SensorResult(asset_events=[event for found in changed for event in found], cursor=cursor)

    return dg.Definitions.merge(
        dg.Definitions(asset_checks=list(map(_no_problems, scopes.values())), sensors=[problems_sensor]),
        chore(
            scopes,
            health_report,
            job=("report_health", "Record the health figures, and what they say to fix."),
            schedule=("health_schedule", "Records the health figures once a day."),
            cron="45 5 * * *",
        ),
    )
