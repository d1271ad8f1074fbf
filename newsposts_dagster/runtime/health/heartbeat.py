"""Tells an outside monitor that the pipeline moves, so that silence means it has stalled."""

import logging
from contextlib import closing
from datetime import timedelta

from newsposts_dagster.clients.http.wire import Wire, WireError
from newsposts_dagster.core.text import explain

log = logging.getLogger(__name__)


def beat(url: str) -> None:
    with closing(Wire(timedelta(seconds=5))) as wire:
        try:
            wire.request("GET", url)
        except WireError as error:
            log.warning("The heartbeat did not arrive: %s", explain(error))
