"""The `model` section of the config."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from newsposts_dagster.core.general_settings import General
from newsposts_dagster.core.settings import Name, Period, Secret, ServiceUrl, Settings, Words

DEFAULT_MODEL = "anthropic/claude-sonnet-5.6"

CapField = Literal["max_tokens", "max_completion_tokens"]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(Settings):
    input: Dollars = Field(description="US dollars for a million tokens of prompt.")
    output: Dollars = Field(description="US dollars for a million tokens of reply.")


class Endpoint(Settings):
    base_url: ServiceUrl = Field(description="An OpenAI-compatible server.")
    api_key: Annotated[list[Secret], BeforeValidator(lambda keys: keys if isinstance(keys, list) else [keys])] = Field(
        [], description="A key, or a list of keys to try in order."
    )
    name: Name = Field(description="The model's name there.")
    fallbacks: Words = Field([], description="Models to try, in order, when the one before gives no answer.")
    max_tokens_field: CapField | None = Field(
        None, description="The name under which the cap is sent. Default: the one that the server takes."
    )
    price: Price | None = Field(None, description="Gives a cost to calls for which the server reports none.")


class ModelSettings(Endpoint):
    base_url: ServiceUrl = Field("https://ai-gateway.vercel.sh/v1", description="Any OpenAI-compatible server.")
    name: Name = Field(DEFAULT_MODEL, description="The model's name there.")
    endpoints: list[Endpoint] = Field([], description="Other servers to try, in order. Each has its own keys.")
    timeout: Period = Field(timedelta(minutes=2), description="For one call of `max_tokens`, from start to end.")
    concurrency: int = Field(8, ge=1, le=64, description="Calls in flight at once.")
    max_tokens: int = Field(8000, ge=16, description="Cap on a reply, hidden reasoning included.")
    max_usd_per_day: Dollars | None = Field(None, description="Drafting pauses for the day once calls cost this much.")

    def only(self, name: str) -> "ModelSettings":
        """This model on the first server, with nothing to stand in for it."""
        return self.model_copy(update={"name": name, "fallbacks": [], "endpoints": []})


class WithModel(General):
    model: ModelSettings | None = Field(None, description="Leave it out to use the headline drafter.")

    @property
    def other_models(self) -> list[str]:
        """Those that a stage's own settings name, on the first server."""
        return []
