"""What can be wrong. Every screen, command and check that speaks of health shows one list of these."""

from dataclasses import asdict, dataclass
from enum import Enum, IntEnum


class Severity(IntEnum):
    STALLED = 1  # the pipeline does not move
    BROKEN = 2  # a part of it needs a person
    WARNING = 3  # someone should know, but it may be intended or may pass


class Code(Enum):
    """Each has a severity, and words that name no story, source or channel."""

    DATABASE_AWAY = Severity.STALLED, "the database does not answer"
    SENSORS_SILENT = Severity.STALLED, "Dagster's sensors are not running"
    AUTOMATION_STOPPED = Severity.STALLED, "{automation} is stopped"
    AUTOMATION_SILENT = Severity.STALLED, "{automation} is stopped, or keeps failing"
    POLLS_OVERDUE = Severity.STALLED, "polls are overdue"
    STEP_KEEPS_FAILING = Severity.STALLED, "a step keeps failing"

    DATABASE_HELD = Severity.BROKEN, "the database is held as a possible copy"
    RETRACTION_FAILED = Severity.BROKEN, "a retraction failed"
    CORRECTION_FAILED = Severity.BROKEN, "a correction or repair failed"
    POST_NEEDS_PERSON = Severity.BROKEN, "a post needs a person"
    CHANNEL_FAULT = Severity.BROKEN, "a channel has a fault"
    NEWSROOM_REMOVED = Severity.BROKEN, "a newsroom has left the config with work waiting"
    SOURCE_FAULT = Severity.BROKEN, "a source has a fault"
    SECRET_KEY = Severity.BROKEN, "a file of the home is missing or has changed"
    ALERT = Severity.BROKEN, "an alert is open"
    POST_IN_DOUBT = Severity.BROKEN, "a post's outcome is unknown"
    POST_OVERDUE = Severity.BROKEN, "a post is overdue"
    DRAFT_FAILED = Severity.BROKEN, "a draft failed"
    NOT_DRAFTED = Severity.BROKEN, "a story waits for its draft"
    NOT_ASKED = Severity.BROKEN, "a draft has reached no editor"
    NOT_TIMED_OUT = Severity.BROKEN, "a review is open past its deadline"

    PAUSED = Severity.WARNING, "posting is paused"
    QUEUE_FULL = Severity.WARNING, "the review queue is full"
    CHANNEL_WAITING = Severity.WARNING, "a platform has asked for a wait"
    CHANGE_WAITING = Severity.WARNING, "a change to a post is waiting"
    POLL_FAILED = Severity.WARNING, "a source could not be read"
    NOT_POLLED = Severity.WARNING, "nothing has been polled for a day"
    CHORE_STOPPED = Severity.WARNING, "{automation} is not running"
    FILE_EXPOSED = Severity.WARNING, "a file of the home needs its permissions checked"

    def __init__(self, severity: Severity, anonymous: str) -> None:
        self.severity, self._anonymous = severity, anonymous

    def anonymous(self, subject: str) -> str:
        return self._anonymous.format(automation=subject)


@dataclass(frozen=True)
class Problem:
    code: Code
    subject: str  # the name of the source, channel, sensor or file, where there is one
    summary: str
    step: str = ""  # what to do at the command line, so not for Slack
    item_hash: str | None = None
    channel: str | None = None
    cases: int = 1  # more where it stands for those that are not listed singly

    @property
    def severity(self) -> Severity:
        return self.code.severity

    def as_json(self) -> dict[str, object]:
        return asdict(self) | {"code": self.code.name.lower(), "severity": self.severity.name.lower()}

    def __str__(self) -> str:
        return f"{self.summary}\n{self.step}".strip()


def worst_first(problems: list[Problem]) -> list[Problem]:
    order = list(Code)
    return sorted(problems, key=lambda problem: order.index(problem.code))
