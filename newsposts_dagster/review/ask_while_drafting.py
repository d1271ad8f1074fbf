"""Asks the editors about each draft as it appears, while another stage is still writing the rest."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from newsposts_dagster.core.database import Store
from newsposts_dagster.core.text import explain
from newsposts_dagster.review.passes import ask_editors
from newsposts_dagster.review.settings import ReviewSettings

log = logging.getLogger(__name__)

LOOK_EVERY = 0.5  # seconds
AFTER_A_FAILURE = 5

_UNASKED = "SELECT true FROM reviews WHERE closed_at IS NULL AND asked_at IS NULL LIMIT 1"


@contextmanager
def asking_meanwhile(store: Store, settings: ReviewSettings) -> Iterator[None]:
    """Ask from a thread, so that Slack and the model never wait for each other. The next full pass reports failures."""
    ended = threading.Event()

    def keep_asking() -> None:
        pause = LOOK_EVERY
        while not ended.wait(pause):
            try:
                with store.connect() as db:
                    while not ended.is_set():
                        if db.first(bool, _UNASKED):
                            ask_editors(db, settings, may_block=False, store=store)
                        ended.wait(LOOK_EVERY)
            except Exception as error:
                log.debug("The editors could not be asked yet: %s", explain(error))
                pause = AFTER_A_FAILURE

    asking = threading.Thread(target=keep_asking, name="asking editors", daemon=True)
    asking.start()
    try:
        yield
    finally:
        ended.set()
        asking.join()
