"""The settings that triage reads."""

from newsposts_dagster.core.model import WithModel


class TriageSettings(WithModel):
    pass
