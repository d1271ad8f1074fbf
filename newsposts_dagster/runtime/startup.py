"""Every command and every run is a new process, so its imports are a large part of its cost."""

import gc

POLL_IMPORTS = ("newsposts_dagster.clients.http.fetch", "fastfeedparser")  # heavy, and needed by every live poll
# Needed between a new story and its card or its post. numpy's threads survive a fork, and onnxruntime's would not.
STORY_IMPORTS = (
    *(f"newsposts_dagster.triage.{name}" for name in ("encoder", "judge", "recent", "scorer", "taste")),
    "newsposts_dagster.drafting.drafter",
    "newsposts_dagster.drafting.post_words",
    "huggingface_hub.file_download",
    "numpy.ma",
    "PIL.Image",
    "httpx",
    "httpcore",
    "slack_sdk",
)
MODEL_IMPORTS = ("newsposts_dagster.clients.model.sdk",)


def collect_garbage_seldom() -> None:
    """At Python's default rate, the collector takes a sixth of the time that importing Dagster does."""
    gc.set_threshold(50_000, 20, 50)
