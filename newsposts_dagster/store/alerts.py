"""Alerts and notices. `status` lists them, and the review pass sends each one to Slack.

An alert is identified by its code, subject and detail. Raising one that is already open only updates its text.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum, auto

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.secrets import redact

NEWS_FOR = timedelta(days=1)  # how long `status` lists a notice


class AlertCode(StrEnum):
    """Problems that stay open until they are cleared. Each comment names the subject, then any detail."""

    CONFIG = auto()
    DATABASE_HELD = auto()
    STEP_FAILED = auto()  # step
    OBSERVED = auto()  # the code and the subject of a row of `observed_problems`
    SOURCE = auto()  # source
    MANY_SOURCES = auto()
    DRAFTING_PAUSED = auto()
    MODEL_COST_UNKNOWN = auto()
    VERIFIER_FAILING = auto()
    QUEUE_FULL = auto()
    SLACK = auto()
    SLACK_SOCKET = auto()
    REVIEW_EMAIL = auto()
    CHANNEL_HELD = auto()  # channel
    CHANNEL_REMOVED = auto()  # channel
    CHANNEL_WARNING = auto()  # channel; a hash of the warning
    AUDIT_INCOMPLETE = auto()  # channel
    POST = auto()  # the id of a post that needs a person
    SOURCE_HOLD = auto()  # item; the source's version


class NoticeCode(StrEnum):
    """Events that are reported once, and never cleared. Each comment names the subject, then any detail."""

    DOWNTIME = auto()  # when it began
    SET_ASIDE = auto()  # item, or the id of an entry
    SOURCE_CHANGED = auto()  # item; the change's id, if it was seen on the article's page
    LINK_GONE = auto()  # item
    FINDING_AFTER_APPROVAL = auto()  # revision; channel
    CARD_REFUSED = auto()  # revision
    EMAIL_UNCERTAIN = auto()  # revision; message id
    CHANNEL_RENAMED = auto()  # old name; new name
    POSTS_EXPIRED = auto()  # the first post's id; its revision
    POSTED_TWICE = auto()  # post id
    REQUEST_OUTCOME = auto()  # request id; its tries and state
    DIGEST_LATE = auto()  # day
    DIGEST_UNDELIVERED = auto()  # day; the message's state and id


@dataclass(frozen=True)
class Alert:
    id: int
    code: str  # compare it with `==` to an `AlertCode` or a `NoticeCode`
    subject: str
    detail: str
    message: str
    raised_at: datetime
    cleared_at: datetime | None


_SELECT = "SELECT id, code, subject, detail, message, raised_at, cleared_at FROM alerts"


def raise_alert(db: Db, code: AlertCode | NoticeCode, message: str, subject: object = "", detail: object = "") -> None:
    db.execute(
        """INSERT INTO alerts (code, subject, detail, message, notice) VALUES (%s, %s, %s, %s, %s)
           ON CONFLICT (code, subject, detail) WHERE cleared_at IS NULL DO UPDATE SET message = excluded.message
           WHERE alerts.message <> excluded.message""",
        [str(code), str(subject), str(detail), redact(message), isinstance(code, NoticeCode)],
    )


def clear_alert(db: Db, code: AlertCode, subject: object = "", *, keep_details: Collection[str] = ()) -> None:
    db.execute(
        """UPDATE alerts SET cleared_at = now()
           WHERE code = %s AND subject = %s AND detail <> ALL(%s::text[]) AND cleared_at IS NULL""",
        [str(code), str(subject), list(keep_details)],
    )


def clear_other_alerts(db: Db, code: AlertCode, keep_subjects: Collection[str]) -> None:
    db.execute(
        "UPDATE alerts SET cleared_at = now() WHERE code = %s AND subject <> ALL(%s::text[]) AND cleared_at IS NULL",
        [str(code), list(keep_subjects)],
    )


def set_alerts(db: Db, code: AlertCode, messages: Mapping[str, str]) -> None:
    """Raise an alert for each of these subjects, and clear every other that has this code."""
    for subject, message in messages.items():
        raise_alert(db, code, message, subject)
    clear_other_alerts(db, code, messages)


def withdraw_alert(db: Db, code: AlertCode) -> None:
    """Clear it without telling Slack, so that it can be raised again as a new alert."""
    query = "UPDATE alerts SET cleared_at = now(), withdrawn = true WHERE code = %s AND cleared_at IS NULL"
    db.execute(query, [str(code)])


def rename_channel_in_alerts(db: Db, old: str, new: str) -> None:
    """Update the commands that open alerts suggest, once the channel's posts carry its new name."""
    db.execute(
        """UPDATE alerts SET message = replace(message, left(item_hash, 8) || ' ' || %(old)s,
                                                        left(item_hash, 8) || ' ' || %(new)s)
           FROM post_parts p
           WHERE p.channel = %(new)s AND code = %(code)s AND subject = p.id::text AND cleared_at IS NULL""",
        {"old": old, "new": new, "code": str(AlertCode.POST)},
    )


def load_alert(db: Db, alert_id: int) -> Alert | None:
    return db.first(Alert, f"{_SELECT} WHERE id = %s", [alert_id])


def open_alerts(db: Db, *codes: AlertCode) -> list[Alert]:
    """Those with these codes, or all of them. Oldest first, and without notices."""
    return db.all(
        Alert,
        f"""{_SELECT} WHERE cleared_at IS NULL AND NOT notice AND (%(all)s OR code = ANY(%(codes)s::text[]))
            ORDER BY id""",
        {"all": not codes, "codes": list(map(str, codes))},
    )


def alerts_after(db: Db, alert_id: int) -> list[Alert]:
    """Open alerts, and notices of the last minute, that were raised after this one."""
    # Each side of the OR is spelled as its partial index is.
    recent = "NOT notice OR notice AND raised_at > now() - interval '1 minute'"
    return db.all(Alert, f"{_SELECT} WHERE id > %s AND cleared_at IS NULL AND ({recent}) ORDER BY id", [alert_id])


def notices_since(db: Db, since: datetime) -> list[str]:
    return db.all(str, "SELECT message FROM alerts WHERE notice AND raised_at >= %s ORDER BY id", [since])
