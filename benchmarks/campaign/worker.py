"""One worker process: the product's own dispatcher, in a loop."""

import logging
import os
import random
import time
from pathlib import Path
from typing import Any

import psycopg

from newsposts_dagster.channels.outcomes import NotWritten, Unknown
from newsposts_dagster.config import load_config
from newsposts_dagster.core.database import Store
from newsposts_dagster.core.wire import NoReply, Wire
from newsposts_dagster.publishing import sending
from newsposts_dagster.publishing.dispatcher import channels_with_work, dispatch

AT_ONCE = 3


def _retry_lost_replies() -> None:
    """What "retry on fail" does in other tools."""
    request = Wire.request

    def twice(*arguments: Any, **options: Any) -> Any:
        try:
            return request(*arguments, **options)
        except NoReply:
            return request(*arguments, **options)

    Wire.request = twice


def _take_unknown_for_unsent() -> None:
    attempt = sending._request

    def hopeful(*arguments: Any) -> Any:
        outcome = attempt(*arguments)
        return NotWritten(outcome.reason, "retry") if isinstance(outcome, Unknown) else outcome

    sending._request = hopeful


SABOTAGE = {"retry-lost-replies": _retry_lost_replies, "take-unknown-for-unsent": _take_unknown_for_unsent}


def work(home: Path, url: str, sabotage: str | None) -> None:
    os.environ["PGAPPNAME"] = str(os.getpid())
    logging.disable()
    if sabotage:
        SABOTAGE[sabotage]()
    config, store = load_config(home), Store(url, home / "data")
    while True:
        try:
            with store.connect() as db:
                names = channels_with_work(db, config)
            dispatch(store, config, random.sample(names, min(AT_ONCE, len(names))))
        except psycopg.OperationalError:
            names = []
        if not names:
            time.sleep(0.2)
