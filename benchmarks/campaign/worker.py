"""One worker process: the product's own dispatcher, in a loop."""

import functools
import logging
import os
import random
import time
from pathlib import Path

import psycopg

from benchmarks.campaign.connections import PooledStore
from newsposts_dagster.config import CONFIG_FILE, Config, load_config
from newsposts_dagster.core.database import Store
from newsposts_dagster.publishing.dispatcher import channels_with_work, dispatch, tidy

AT_ONCE = 3  # channels
IDLE_SECONDS = 0.3


@functools.lru_cache(1)
def _config(home: Path, version: int) -> Config:
    return load_config(home)


def work(home: Path, store: Store) -> None:
    os.environ["PGAPPNAME"] = str(os.getpid())
    logging.disable()
    store = PooledStore.of(store)
    while True:
        config = _config(home, (home / CONFIG_FILE).stat().st_mtime_ns)
        try:
            with store.connect() as db:
                tidy(db, config)
                names = channels_with_work(db, config)
            served = dispatch(store, config, random.sample(names, min(AT_ONCE, len(names))))
        except psycopg.OperationalError:
            served = {}
        if not any(served.values()):
            time.sleep(IDLE_SECONDS)
