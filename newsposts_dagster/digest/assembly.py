"""Puts a day's summaries and its footnote together as one stored digest."""

from datetime import date, datetime

from psycopg.types.json import Jsonb

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import count
from newsposts_dagster.digest.content import BadDay, Digest
from newsposts_dagster.digest.days import bounds
from newsposts_dagster.digest.settings import DigestSettings
from newsposts_dagster.digest.summaries import load_entries, unfinished_summaries, working_on

BAD_SHARE = 0.25  # of a day's polls; a later poll usually makes up for fewer

_TROUBLE = {"failed": "could not be read", "throttled": "was throttled", "unauthorised": "refused its credentials"}


def assemble(db: Db, settings: DigestSettings, day: date) -> Digest:
    """Build and store the digest. Once anyone may have received it, the stored one is returned unchanged."""
    with working_on(db, day):
        query = "SELECT content FROM digests WHERE day = %s AND sealed_at IS NOT NULL"
        if sealed := db.first(dict[str, object], query, [day]):
            return Digest.model_validate(sealed)
        query = "SELECT covers_from, covers_until, stories FROM digests WHERE day = %s"
        if (row := db.first(tuple[datetime, datetime, int], query, [day])) is None or unfinished_summaries(db, day):
            raise Refused(f"the summaries of {day} are not finished; materialise trend_summaries first")
        (start, end, stories), rules = row, settings.digest_rules
        digest = Digest(
            title=rules.title if "title" in rules.model_fields_set else settings.labelled(rules.title),
            day=day,
            covers_from=start,
            covers_until=end,
            partial=end < bounds(settings, day)[1],
            stories=stories,
            entries=load_entries(db, day),
            bad_sources=_bad_days(db, start, end),
        )
        db.execute("UPDATE digests SET content = %s WHERE day = %s", [Jsonb(digest.model_dump(mode="json")), day])
        return digest


def _bad_days(db: Db, start: datetime, end: datetime) -> list[BadDay]:
    """The sources that often failed. The errors' own words are for the operator, so readers do not get them."""
    rows = db.all(
        tuple[str, str, int, int],
        """SELECT source, outcome, failures, polls FROM (
               SELECT source, count(*) AS polls, count(*) FILTER (WHERE bad) AS failures,
                      mode() WITHIN GROUP (ORDER BY outcome) FILTER (WHERE bad) AS outcome,
                      max(polled_at) FILTER (WHERE bad) = max(polled_at) AS ended_badly
               FROM source_polls, LATERAL (SELECT outcome::text = ANY(%s) AS bad) AS judged
               WHERE polled_at >= %s AND polled_at < %s GROUP BY source) AS day
           WHERE ended_badly OR failures >= polls * %s ORDER BY failures::real / polls DESC, source""",
        [list(_TROUBLE), start, end, BAD_SHARE],
    )
    return [
        BadDay(source=source, trouble=f"{_TROUBLE[outcome]} in {failures:,} of {count(polls, 'poll')}")
        for source, outcome, failures, polls in rows
    ]
