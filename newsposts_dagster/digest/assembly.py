"""Puts a day's summaries and its footnote together as one stored digest."""

from datetime import date, datetime

from psycopg.types.json import Jsonb

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import count
from newsposts_dagster.digest.content import BadDay, Digest, Entry
from newsposts_dagster.digest.days import bounds
from newsposts_dagster.digest.settings import DigestSettings
from newsposts_dagster.digest.summaries import working_on

BAD_SHARE = 0.25  # of a day's polls; a later poll usually makes up for fewer

_TROUBLE = {"failed": "could not be read", "throttled": "was throttled", "unauthorised": "refused its credentials"}


def assemble(db: Db, settings: DigestSettings, day: date) -> Digest:
    """Once anyone may have received it, it is the stored one."""
    with working_on(db, day):
        row = db.execute("SELECT * FROM digests WHERE day = %s", [day]).fetchone()
        if row and row.sealed_at:
            return Digest.model_validate(row.content)
        rows = db.execute("SELECT * FROM trend_summaries WHERE day = %s AND place > 0 ORDER BY place", [day]).fetchall()
        if row is None or not all(each.summariser for each in rows):
            raise Refused(f"the summaries of {day} are not finished; materialise trend_summaries first")
        digest = Digest(
            title=settings.digest_rules.title,
            day=day,
            covers_from=row.covers_from,
            covers_until=row.covers_until,
            partial=row.covers_until < bounds(settings, day)[1],
            stories=row.stories,
            entries=[Entry.model_validate(each._asdict()) for each in rows],
            bad_sources=_bad_days(db, row.covers_from, row.covers_until),
        )
        db.execute("UPDATE digests SET content = %s WHERE day = %s", [Jsonb(digest.model_dump(mode="json")), day])
        return digest


def _bad_days(db: Db, start: datetime, end: datetime) -> list[BadDay]:
    """Without the errors' own words, which are for the operator and not for readers."""
    rows = db.execute(
        """SELECT * FROM (
               SELECT source, count(*) AS polls, count(*) FILTER (WHERE bad) AS failures,
                      mode() WITHIN GROUP (ORDER BY outcome) FILTER (WHERE bad) AS outcome,
                      max(polled_at) FILTER (WHERE bad) = max(polled_at) AS ended_badly
               FROM source_polls, LATERAL (SELECT outcome::text = ANY(%s) AS bad) AS judged
               WHERE polled_at >= %s AND polled_at < %s GROUP BY source) AS day
           WHERE ended_badly OR failures >= polls * %s ORDER BY failures::real / polls DESC, source""",
        [list(_TROUBLE), start, end, BAD_SHARE],
    )
    return [
        BadDay(source=row.source, trouble=f"{_TROUBLE[row.outcome]} in {row.failures:,} of {count(row.polls, 'poll')}")
        for row in rows
    ]
