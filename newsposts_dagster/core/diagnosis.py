"""One line of `newsposts doctor`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    level: Literal["ok", "warning", "broken"]
    detail: str
