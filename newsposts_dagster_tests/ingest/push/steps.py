from datetime import timedelta

from newsposts_dagster.runtime.polling import poll_newsroom

TIMES = {
    "source_pings": ("pinged_at", "due_at", "taken_at", "booked_until"),
    "sources": ("polled_at", "last_new_at", "first_read_at", "retry_after"),
    "websub_subscriptions": ("ask_at", "expires_at"),
}


def poll_due(room):
    return poll_newsroom(room.home, room.db, room.live_run(), everything=False)


def wait(room, seconds):
    for table, columns in TIMES.items():
        moved = ", ".join(f"{column} = {column} - %(by)s" for column in columns)
        room.db.execute(f"UPDATE {table} SET {moved}", {"by": timedelta(seconds=seconds)})
