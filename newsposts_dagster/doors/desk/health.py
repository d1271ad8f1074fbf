"""The Health page."""

from functools import partial

from starlette.responses import Response

from newsposts_dagster.core.text import count
from newsposts_dagster.doors.desk.charts import by_day, stack
from newsposts_dagster.doors.desk.pages import Pages, Visit
from newsposts_dagster.reports.export import as_csv
from newsposts_dagster.reports.health import DAYS, Health, read_health
from newsposts_dagster.reports.sections import SECTIONS, dollars, worded
from newsposts_dagster.runtime.health.monitor import observe

pages = Pages()

PERIODS = (7, DAYS, 30)


def _read(visit: Visit) -> Health:
    days = next((days for days in PERIODS if str(days) == visit.query.get("days")), DAYS)
    observe(visit.db, visit.home)
    return read_health(visit.db, visit.config, visit.config.named_sources, days)


@pages.get("/health")
def health_page(visit: Visit) -> Response:
    health = _read(visit)
    days, say = health.tables["days"], partial(worded, settings=visit.config)
    charts = {
        "decided": by_day(
            days,
            ("approved", "rejected", "timed_out", "lapsed"),
            "{approved} approved, {rejected} rejected, {timed_out} timed out, {lapsed} lapsed".format_map,
        ),
        "posts": by_day(days, ("posts",), lambda day: count(day["posts"], "post")),
        "spend": by_day(days, ("known_usd",), lambda day: say(day, "cost_usd"), dollars, 0.002, "unpriced_calls"),
    }
    return visit.render(
        "health.html", health=health, sections=SECTIONS, periods=PERIODS, charts=charts, say=say, stack=stack
    )


@pages.get("/health.csv")
def health_csv(visit: Visit) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="health.csv"'}
    # The mark tells Excel that the file is UTF-8.
    return Response(as_csv(_read(visit), None).encode("utf-8-sig"), media_type="text/csv", headers=headers)
