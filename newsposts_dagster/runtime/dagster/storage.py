"""Dagster's Postgres storage, on one pool of connections a process. `dagster.yaml` names these classes.

Dagster's own opens a connection for every query, and inspects its tables on every sensor tick and before many queries.
Under `up` that cost Postgres more CPU than all the rest together.
"""

import copy
import functools
import os
from collections.abc import Callable
from contextlib import closing
from typing import Any

import sqlalchemy
from dagster_postgres import PostgresEventLogStorage, PostgresRunStorage, PostgresScheduleStorage
from dagster_postgres.utils import pg_url_from_config

_engines: dict[tuple[str, int], sqlalchemy.Engine] = {}
_checked: dict[tuple[type, str], Any] = {}  # a storage that has made sure of its tables, for each instance to copy
_present: set[tuple[object, ...]] = set()  # tables, columns and indexes


def _engine(url: str, statement_timeout: int = 0) -> sqlalchemy.Engine:
    """The timeout is in milliseconds."""
    if (url, statement_timeout) in _engines:
        return _engines[url, statement_timeout]
    pool = {"pool_size": 3, "max_overflow": -1, "pool_pre_ping": True, "pool_use_lifo": True}
    engine = _engines[url, statement_timeout] = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT", **pool)
    os.register_at_fork(after_in_child=lambda: engine.dispose(close=False))  # a child needs connections of its own

    @sqlalchemy.event.listens_for(engine, "connect")
    def set_up(connection: Any, _record: object) -> None:
        with closing(connection.cursor()) as cursor:
            # A run commits a hundred times. A crash of Postgres may lose its last moment's events, and nothing else.
            cursor.execute("SET synchronous_commit = off")
            if statement_timeout:
                cursor.execute("SET statement_timeout = %s", [statement_timeout])
        connection.commit()

    return engine


def close_connections() -> None:
    for engine in _engines.values():
        engine.dispose()


def _once_present(ask: Callable[..., bool]) -> Any:
    """Dagster's migrations only add, so a yes stands."""

    @functools.wraps(ask)
    def has(storage: Any, *arguments: object) -> bool:
        key = storage.postgres_url, ask, *(each for each in arguments if isinstance(each, str))
        if key not in _present and ask(storage, *arguments):
            _present.add(key)
        return key in _present

    return has


class _Pooled:
    _engine: sqlalchemy.Engine
    postgres_url: str

    @classmethod
    def from_config_value(cls: Any, inst_data: Any, config_value: Any) -> Any:
        url = pg_url_from_config(config_value)
        if (cls, url) not in _checked:
            _checked[cls, url] = cls(url, inst_data=inst_data)
        storage = copy.copy(_checked[cls, url])
        storage._engine = _engine(url)
        return storage

    def optimize_for_webserver(self, statement_timeout: int, pool_recycle: int, max_overflow: int) -> None:
        """With Dagster's own pools, the first requests after a restart of Postgres would fail."""
        self._engine = _engine(self.postgres_url, statement_timeout)


class Runs(_Pooled, PostgresRunStorage):
    has_run_stats_index_cols = _once_present(PostgresRunStorage.has_run_stats_index_cols)
    has_backfill_id_column = _once_present(PostgresRunStorage.has_backfill_id_column)


class Events(_Pooled, PostgresEventLogStorage):
    has_table = _once_present(PostgresEventLogStorage.has_table)
    has_asset_key_col = _once_present(PostgresEventLogStorage.has_asset_key_col)


class Ticks(_Pooled, PostgresScheduleStorage):
    _has_instigators_table = _once_present(PostgresScheduleStorage._has_instigators_table)
