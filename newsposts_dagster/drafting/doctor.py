"""Whether the prompt can be read, and each model is still listed and answers to each key."""

import re
from collections.abc import Iterator
from datetime import timedelta

from newsposts_dagster.clients.model.calls import Model
from newsposts_dagster.clients.model.settings import Endpoint, ModelSettings
from newsposts_dagster.core.diagnosis import Diagnosis
from newsposts_dagster.core.errors import BadUsage, Outage
from newsposts_dagster.drafting.prompt import Prompt
from newsposts_dagster.drafting.settings import DraftingSettings

LIST_TIMEOUT = timedelta(seconds=10)
UNLISTED = "the server no longer lists this model, or never did; name a current one in newsposts.yaml"


def examine_model(settings: DraftingSettings) -> list[Diagnosis]:
    """One tiny call by each route, so a spare key or fallback is known to work before it is needed."""
    if settings.model is None:
        return [Diagnosis("model", "ok", "none is set, so drafts are made from headlines")]
    found = [_examine(label, route) for label, route in _routes(settings.model, settings.other_models)]
    try:
        Prompt.load(settings)
    except BadUsage as error:
        found.append(Diagnosis("prompt", "broken", str(error)))
    return found


def _routes(settings: ModelSettings, others: list[str]) -> Iterator[tuple[str, ModelSettings]]:
    for place, endpoint in enumerate((settings, *settings.endpoints)):
        server = settings.model_copy(update={field: getattr(endpoint, field) for field in Endpoint.model_fields})
        keys = [[key] for key in endpoint.api_key] or [[]]
        for name in dict.fromkeys((endpoint.name, *endpoint.fallbacks, *(() if place else others))):
            for number, key in enumerate(keys, 1):
                label = f"model {name}" + f", endpoint {place}" * (place > 0) + f", key {number}" * (len(keys) > 1)
                yield label, server.only(name).model_copy(update={"api_key": key})


def _examine(label: str, route: ModelSettings) -> Diagnosis:
    unlisted = _is_unlisted(route)
    try:
        reply = Model(route).probe(lambda _: None)
    except Outage as error:
        return Diagnosis(label, "broken", f"{error}; {UNLISTED}" if unlisted else str(error))
    if unlisted:
        return Diagnosis(label, "warning", f"answers for now, but {UNLISTED}")
    if reply.json() is None:
        return Diagnosis(label, "warning", "answers, but not with JSON")
    if reply.cost_usd is None and route.max_usd_per_day is not None:
        return Diagnosis(label, "warning", "reports no cost, so max_usd_per_day misses it; set its price")
    return Diagnosis(label, "ok", "answers")


def _is_unlisted(route: ModelSettings) -> bool:
    from newsposts_dagster.clients.model.sdk import connect

    key = route.api_key[0].get_secret_value() if route.api_key else "none"
    names = connect(route.base_url, key).model_names(LIST_TIMEOUT)
    if names is None or names[0].endswith(".gguf"):  # llama.cpp lists its file, and answers to any name
        return False
    return _plain(route.name) not in map(_plain, names)


def _plain(name: str) -> str:
    """Less Gemini's folder, Ollama's or OpenRouter's tag, and the date of the snapshot that an alias stands for."""
    return re.sub(r"^models/|:[^/]*$|-\d{8}$", "", name)
