from newsposts_dagster.reports.trail import explain_score as explain_score
