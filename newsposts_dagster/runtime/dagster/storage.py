"""Dagster's Postgres storage, on one pool of connections a process. `dagster.yaml` names these classes.

Dagster's own opens a connection for every query, and inspects its tables on every sensor tick. Under `up` that cost
Postgres more CPU than all the rest together.
"""

import functools
import os
from typing import Any

import sqlalchemy
from dagster_postgres import PostgresEventLogStorage, PostgresRunStorage, PostgresScheduleStorage
from dagster_postgres.utils import pg_url_from_config

_tables_checked: set[tuple[type, str]] = set()


@functools.cache
def _engine(url: str) -> sqlalchemy.Engine:
    pool = {"pool_size": 3, "max_overflow": -1, "pool_pre_ping": True}
    engine = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT", **pool)
    os.register_at_fork(after_in_child=lambda: engine.dispose(close=False))  # a child needs connections of its own
    return engine


class _Pooled:
    _engine: sqlalchemy.Engine

    @classmethod
    def from_config_value(cls: Any, inst_data: Any, config_value: Any) -> Any:
        url = pg_url_from_config(config_value)
        storage = cls(url, should_autocreate_tables=(cls, url) not in _tables_checked, inst_data=inst_data)
        _tables_checked.add((cls, url))
        storage._engine = _engine(url)
        return storage


class Runs(_Pooled, PostgresRunStorage):
    pass


class Events(_Pooled, PostgresEventLogStorage):
    pass


class Ticks(_Pooled, PostgresScheduleStorage):
    pass
