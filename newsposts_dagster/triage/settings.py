"""The settings that triage reads."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.clients.model.settings import WithModel
from newsposts_dagster.core.settings import Name, Prose, Settings, as_switch, invalid
from newsposts_dagster.store.learning_settings import WithLearning


def _off(given: object) -> object:
    """`no` and `false` say the same."""
    return "off" if as_switch(given) is False else given


def _sentence_model(given: object) -> object:
    if as_switch(given):
        raise ValueError("must name a model, or be `off`; leave it out for the default")
    return _off(given)


def _relevance(given: object) -> object:
    return None if as_switch(given) is False else {"brief": given} if isinstance(given, str) else given


class DuplicateSettings(Settings):
    sentence_model: Annotated[str, BeforeValidator(_sentence_model)] = Field(
        "Xenova/all-MiniLM-L6-v2",
        min_length=1,
        description="An ONNX sentence model: its name on Hugging Face, or a folder. `off` compares words alone.",
    )
    multilingual: bool = Field(False, description="The sentence model reads other languages than English.")
    threshold: float = Field(0.25, gt=0, le=1, description="The score that raises a flag. Higher flags less.")
    age_penalty: float = Field(
        0.015, ge=0, le=0.1, description="Taken off the score for each day between two stories, up to a week."
    )
    fold: bool = Field(False, description="List a clear repeat on the first story's card, and do not draft it.")
    judge: Annotated[Literal["off", "shadow", "enforce"], BeforeValidator(_off)] = Field(
        "off", description="Ask `model` about close calls. `shadow` only stores its verdicts; `enforce` acts on them."
    )
    judge_limit: int = Field(25, ge=1, description="The most close calls that one run puts to the judge.")


class Relevance(Settings):
    brief: Prose = Field(min_length=1, max_length=4000, description="What the newsroom covers, in plain words.")
    model: Name | None = Field(None, description="A cheaper model for this job. Default: `model.name`.")


class TriageSettings(ChannelSettings, WithModel, WithLearning):
    duplicates: DuplicateSettings = Field(DuplicateSettings(), description="How repeats of one event are found.")
    relevance: Annotated[Relevance | None, BeforeValidator(_relevance)] = Field(
        None, description="A brief that the model judges each new story against."
    )

    @property
    def other_models(self) -> list[str]:
        own = self.relevance.model if self.relevance else None
        return [*super().other_models, *([own] if own else [])]

    @model_validator(mode="after")
    def _judge_has_a_model(self) -> "TriageSettings":
        if self.duplicates.judge != "off" and not self.model:
            raise invalid("the judge needs a model; add `model`, or leave this out", "duplicates", "judge")
        if self.relevance and not self.model:
            raise invalid("the brief needs a model; add `model`, or leave this out", "relevance")
        return self
