"""Whether the prompt can be read, and each model answers to each key."""

from collections.abc import Iterator

from newsposts_dagster.core.diagnosis import Diagnosis
from newsposts_dagster.core.errors import BadUsage, Outage
from newsposts_dagster.core.model import PROBE, PROBE_SCHEMA, Endpoint, Model, ModelSettings, RequestRejected
from newsposts_dagster.drafting.prompt import Prompt
from newsposts_dagster.drafting.settings import DraftingSettings


def examine_model(settings: DraftingSettings) -> list[Diagnosis]:
    """One tiny call by each route, so a spare key or fallback is known to work before it is needed."""
    if settings.model is None:
        return [Diagnosis("model", "ok", "none is set, so drafts are made from headlines")]
    found = [_examine(label, route) for label, route in _routes(settings.model)]
    try:
        Prompt.load(settings)
    except BadUsage as error:
        found.append(Diagnosis("prompt", "broken", str(error)))
    return found


def _routes(settings: ModelSettings) -> Iterator[tuple[str, ModelSettings]]:
    for place, endpoint in enumerate((settings, *settings.endpoints)):
        server = settings.model_copy(update={field: getattr(endpoint, field) for field in Endpoint.model_fields})
        keys = [[key] for key in endpoint.api_key] or [[]]
        for name in (endpoint.name, *endpoint.fallbacks):
            for number, key in enumerate(keys, 1):
                label = f"model {name}" + f", endpoint {place}" * (place > 0) + f", key {number}" * (len(keys) > 1)
                yield label, server.only(name).model_copy(update={"api_key": key})


def _examine(label: str, route: ModelSettings) -> Diagnosis:
    try:
        reply = Model(route).ask(PROBE, PROBE_SCHEMA, "check")
    except (Outage, RequestRejected) as error:
        return Diagnosis(label, "broken", str(error))
    if reply.json() is None:
        return Diagnosis(label, "warning", "answers, but not with JSON")
    if reply.cost_usd is None and route.max_usd_per_day is not None:
        return Diagnosis(label, "warning", "reports no cost, so max_usd_per_day misses it; set its price")
    return Diagnosis(label, "ok", "answers")
