"""Whether the model answers."""

from newsposts_dagster.core.diagnosis import Diagnosis
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.model import Model, RequestRejected
from newsposts_dagster.drafting.settings import DraftingSettings

_SCHEMA = {
    "type": "object",
    "additionalProperties": False,
    "required": ["ok"],
    "properties": {"ok": {"type": "string"}},
}


def examine_model(settings: DraftingSettings) -> list[Diagnosis]:
    """One tiny call to each model, fallbacks included."""
    if settings.model is None:
        return [Diagnosis("model", "ok", "none is set, so drafts are made from headlines")]
    found = []
    for name in (settings.model.name, *settings.model.fallbacks):
        model = Model(settings.model.model_copy(update={"name": name, "fallbacks": []}))
        try:
            reply = model.ask([{"role": "user", "content": 'Answer with the JSON {"ok": "yes"}.'}], _SCHEMA, "check")
        except (Outage, RequestRejected) as error:
            found.append(Diagnosis(f"model {name}", "broken", str(error)))
        else:
            usable = reply.json() is not None
            detail = "answers" if usable else "answers, but not with JSON"
            found.append(Diagnosis(f"model {name}", "ok" if usable else "warning", detail))
    return found
