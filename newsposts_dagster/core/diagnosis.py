"""What `newsposts doctor` and the asset checks find."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


@dataclass(frozen=True)
class Diagnosis:
    """One line of `newsposts doctor`."""

    subject: str
    level: Literal["ok", "warning", "broken"]
    detail: str


class Offender(NamedTuple):
    """A row that fails an asset check."""

    row: str
    problem: str
    item_hash: str | None = None  # of the story that it belongs to


Offenders = dict[str, list[Offender]]  # by the check's name
