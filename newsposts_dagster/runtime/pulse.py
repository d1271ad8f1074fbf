"""Whether the pipeline moves, for a monitor."""

from newsposts_dagster.runtime.home import Home
from newsposts_dagster.runtime.problems import anonymous_health


def stalls(home: Home) -> list[str]:
    text, status = anonymous_health(home)
    return [] if status == 200 else text.splitlines()
