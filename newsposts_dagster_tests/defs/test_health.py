"""The health report, run by real Dagster."""

import json
import sys

SCHEDULED = """if True:
    import json
    from newsposts_dagster.definitions import defs
    job = defs.resolve_job_def(defs.resolve_schedule_def("health_schedule").job_name)
    [made] = job.execute_in_process().asset_materializations_for_node("health_report")
    print(json.dumps({name: entry.value for name, entry in made.metadata.items()}))"""


def test_the_scheduled_report_records_the_figures_and_what_to_fix(room, model):
    room.approved()
    room.publish()
    room.sql("UPDATE items SET status = 'failed', title = '![x](http://a.example/i.png)'")
    room.sql("UPDATE model_calls SET cost_usd = NULL")
    made = json.loads(room.cli("exec", "--", sys.executable, "-c", SCHEDULED).stdout)
    assert (made["summary"], made["posts"], made["dagster/row_count"]) == ("2 things to fix.", 1, 14)
    assert "cost_usd" not in made and "unknown" in made["spend"]
    assert "draft failed" in made["stuck"] and "![x]" not in made["stuck"]
