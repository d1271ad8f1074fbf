"""Imported once by the process from which workers are forked, so that replacing a killed worker costs little."""

import gc
import importlib

from newsposts_dagster.channels.kinds import KINDS, channel_class
from newsposts_dagster.clients.http import wire
from newsposts_dagster.config import Config

_IMPORTED_ON_USE = ("newsposts_dagster.clients.http.fetch", "httpcore", "h11", "anyio._backends._asyncio", "sniffio")

for module in ("benchmarks.campaign.worker", *_IMPORTED_ON_USE):
    importlib.import_module(module)
for model in (Config, *map(channel_class, KINDS)):
    model.model_rebuild()
wire._tls()
gc.freeze()  # or each worker's first collection would copy all this memory
