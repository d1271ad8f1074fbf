"""The problems that are shown at the top of every page."""

from dataclasses import dataclass

from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db
from newsposts_dagster.reports.problems import Code, Problem, Severity
from newsposts_dagster.runtime.health.monitor import known_problems
from newsposts_dagster.store.alerts import AlertCode


@dataclass(frozen=True)
class Banners:
    in_full: list[str]  # these change what the desk will do
    others: list[Problem]  # worst first; Health lists them, with the warnings


def banners(db: Db, config: Config) -> Banners:
    found = Banners([], [])
    for problem in known_problems(db, config):
        if (problem.code, problem.subject) == (Code.ALERT, AlertCode.CONFIG):
            found.in_full.append(problem.summary)
        elif problem.code is Code.DATABASE_HELD:
            first_line = problem.summary.partition("\n")[0]  # the rest is for the command line
            found.in_full.append(f"{first_line} Whoever runs newsposts can release it.")
        elif problem.severity is not Severity.WARNING:
            found.others.append(problem)
    return found
