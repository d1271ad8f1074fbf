"""The `learning` settings, which drafting and triage both read."""

from pydantic import Field

from newsposts_dagster.core.settings import Settings


class LearningSettings(Settings):
    examples: int = Field(
        6, ge=0, le=50, description="The most approved edits that the model is shown for each channel. 0 shows none."
    )
    ranking: bool = Field(True, description="Let approvals and rejections order the queue.")


class WithLearning(Settings):
    learning: LearningSettings = Field(LearningSettings(), description="What is learned from the editors.")
