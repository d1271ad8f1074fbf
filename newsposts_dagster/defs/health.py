"""The daily health report, and the list of problems as checks: all of it there, and each channel's on its posts."""

import hashlib
from collections.abc import Iterator

import dagster as dg

from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.diagnosis import Offender
from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import ALL_PROBLEMS, asset_job, daily_schedule
from newsposts_dagster.defs.posts import KEYS
from newsposts_dagster.defs.reporting import PREVIEW_ROWS, StageReport, check_result, check_specs, markdown_table
from newsposts_dagster.defs.resources import Newsroom, Stage, stage_asset
from newsposts_dagster.reports.asset_tables import DAYS
from newsposts_dagster.reports.health import read_health
from newsposts_dagster.reports.problems import Code, Problem
from newsposts_dagster.reports.sections import SECTIONS
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, home_tag
from newsposts_dagster.runtime.health.monitor import announce, known_problems
from newsposts_dagster.store.runs import last_check_run, record_check_run, record_success

CHECK = ALL_PROBLEMS.name
REPORT = asset_job(
    "report_health", "health_report", description="Record the health figures, and what they say to fix.", priority=-10
)


@stage_asset(DAYS, deps=["decisions", *(["post_metrics"] if KEYS else [])])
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


def _results(problems: list[Problem]) -> Iterator[tuple[dg.AssetKey, dg.AssetCheckResult]]:
    shares = {ALL_PROBLEMS.asset_key: problems}
    for name, key in KEYS.items():
        shares[key] = [p for p in problems if p.channel == name or (p.code is Code.PAUSED and not p.channel)]
    for key, share in shares.items():
        yield key, check_result(CHECK, [Offender(p.code.name.lower(), str(p)) for p in share], key)


def _evaluations(db: Db, config: Config) -> list[dg.AssetCheckEvaluation]:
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
        for key, result in _results(known_problems(db, config))
    ]


@dg.sensor(minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING)
def problems_sensor(context: dg.SensorEvaluationContext, newsroom: Newsroom) -> dg.SensorResult:
    """Keeps the no_problems checks current, and alerts on a sensor or schedule that has stopped."""
    home = newsroom.home
    with newsroom.tick("problems_sensor") as db:
        announce(db, home)
        found, checked_at = _evaluations(db, home.config), last_check_run(db)
    # Again after a run, which may have seen another list, and daily, so that the latest result is never pruned.
    state = hashlib.sha256(repr((found, checked_at, now().date())).encode()).hexdigest()[:16]
    if state == context.cursor:
        return dg.SensorResult(skip_reason="The list of problems has not changed.", cursor=state)
    return dg.SensorResult(asset_events=list(found), cursor=state)


@dg.multi_asset_check(
    specs=[spec for key in (ALL_PROBLEMS.asset_key, *KEYS.values()) for spec in check_specs(key, CHECK)],
    can_subset=True,
)
def no_problems(context: dg.AssetCheckExecutionContext, newsroom: Newsroom) -> Iterator[dg.AssetCheckResult]:
    with newsroom.home.store.connect() as db:
        problems = known_problems(db, newsroom.home.config)
        for key, result in _results(problems):
            if dg.AssetCheckKey(key, CHECK) in context.selected_asset_check_keys:
                yield result
        record_check_run(db)
        record_success(db, CHECK, None)


def definitions() -> dg.Definitions:
    daily = daily_schedule("health_schedule", REPORT, "45 5 * * *", "Records the health figures once a day.")
    return dg.Definitions(
        assets=[health_report], asset_checks=[no_problems], jobs=[REPORT], schedules=[daily], sensors=[problems_sensor]
    )
