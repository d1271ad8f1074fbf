"""The browsers that are signed in to the desk. Deleting a row signs out every copy of its cookie."""

from datetime import timedelta

from newsposts_dagster.core.database import Db


def start_session(db: Db, editor: str, lifetime: timedelta) -> str:
    query = "INSERT INTO desk_sessions (editor, expires_at) VALUES (%s, now() + %s) RETURNING id::text"
    return db.one(str, query, [editor, lifetime])


def renew_session(db: Db, session_id: str | None, editor: str, lifetime: timedelta) -> bool:
    """False if it has ended or is another editor's. Expired sessions are deleted first."""
    db.execute("DELETE FROM desk_sessions WHERE expires_at < now()")
    query = "UPDATE desk_sessions SET expires_at = now() + %s WHERE id = %s AND editor = %s"
    return bool(db.execute(query, [lifetime, session_id, editor]).rowcount)


def is_open(db: Db, session_id: str) -> bool:
    return db.one(bool, "SELECT EXISTS (SELECT FROM desk_sessions WHERE id = %s)", [session_id])


def end_session(db: Db, session_id: str | None) -> None:
    db.execute("DELETE FROM desk_sessions WHERE id = %s", [session_id])


def end_sessions_except(db: Db, editors: list[str]) -> None:
    db.execute("DELETE FROM desk_sessions WHERE editor <> ALL(%s::text[])", [editors])
