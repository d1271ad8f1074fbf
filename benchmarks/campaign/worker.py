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
    pool_of = functools.cache(lambda newsroom: PooledStore.around(store.of(newsroom)))
    while True:
        newsrooms = _config(home, (home / CONFIG_FILE).stat().st_mtime_ns).all_newsrooms
        order = random.sample(list(newsrooms), len(newsrooms))
        served = [_serve(pool_of(name), newsrooms[name]) for name in order]
        if not any(served):
            time.sleep(IDLE_SECONDS)


def _serve(store: Store, config: Config) -> bool:
    """Whether there was anything to do."""
    try:
        with store.connect() as db:
            tidy(db, config)
            names = channels_with_work(db, config)
        return any(dispatch(store, config, random.sample(names, min(AT_ONCE, len(names)))).values())
    except psycopg.OperationalError:
        return False
