"""Puts a home back in time without a trace, as a snapshot of the whole machine would."""

import shutil
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import psycopg


@contextmanager
def forgotten(room):
    """What is done in the block reaches the platforms and Slack, and the home then knows nothing of it."""
    store, name = room.store, room.db.info.dbname
    room.db.close()
    with (
        psycopg.connect(store.url, dbname="postgres", autocommit=True) as admin,
        tempfile.TemporaryDirectory() as folder,
    ):
        admin.execute(f"CREATE DATABASE {name}_later TEMPLATE {name} STRATEGY file_copy")
        shutil.copytree(store.folder, folder, dirs_exist_ok=True)
        room.store = replace(store, url=store.url.replace(name, f"{name}_later"), folder=Path(folder))
        room.db = room.store.connect()
        room.sql("UPDATE last_use SET server = server_identity()")
        try:
            yield
        finally:
            room.db.close()
            admin.execute(f"DROP DATABASE {name}_later WITH (FORCE)")
            room.store, room.db = store, store.connect()


def restart(room):
    """As when its Postgres has been stopped and started."""
    room.sql("UPDATE last_use SET alive_at = now(), server_start = now() - interval '1 day'")
