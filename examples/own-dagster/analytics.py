"""A data team's definitions, with newsposts' merged in. See docs/own-dagster.md."""

import os

import dagster as dg
import psycopg

from newsposts_dagster import definitions as newsposts


@dg.asset(deps=newsposts.post_assets(), automation_condition=dg.AutomationCondition.any_deps_updated())
def posts_by_source() -> dg.MaterializeResult:
    """How many live posts each source has led to."""
    query = """SELECT source, count(*) FROM data_posts JOIN data_stories USING (item_hash)
               WHERE state = 'published' GROUP BY source"""
    with psycopg.connect(os.environ["NEWSPOSTS_DATABASE_URL"]) as db:
        return dg.MaterializeResult(metadata={"posts": dict(db.execute(query).fetchall())})


after_posting = dg.AutomationConditionSensorDefinition(
    "after_posting", target=[posts_by_source], default_status=dg.DefaultSensorStatus.RUNNING
)

defs = dg.Definitions.merge(dg.Definitions(assets=[posts_by_source], sensors=[after_posting]), newsposts.build())
