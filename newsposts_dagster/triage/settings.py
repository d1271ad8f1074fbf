"""The settings that triage reads."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.model import WithModel
from newsposts_dagster.core.settings import Settings, invalid


class DuplicateSettings(Settings):
    sentence_model: str = Field(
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
    judge: Literal["off", "shadow", "enforce"] = Field(
        "off", description="Ask `model` about close calls. `shadow` only stores its verdicts; `enforce` acts on them."
    )
    judge_limit: int = Field(25, ge=1, description="The most close calls that one run puts to the judge.")


class Relevance(Settings):
    brief: str = Field(min_length=1, max_length=4000, description="What the newsroom covers, in plain words.")
    model: str | None = Field(None, description="A cheaper model for this job. Default: `model.name`.")


class TriageSettings(ChannelSettings, WithModel):
    duplicates: DuplicateSettings = Field(DuplicateSettings(), description="How repeats of one event are found.")
    relevance: Annotated[Relevance | None, BeforeValidator(lambda v: {"brief": v} if isinstance(v, str) else v)] = (
        Field(None, description="A brief that the model judges each new story against.")
    )

    @model_validator(mode="after")
    def _judge_has_a_model(self) -> "TriageSettings":
        if self.duplicates.judge != "off" and not self.model:
            raise invalid("the judge needs a model; add `model`, or leave this out", "duplicates", "judge")
        if self.relevance and not self.model:
            raise invalid("the brief needs a model; add `model`, or leave this out", "relevance")
        return self
