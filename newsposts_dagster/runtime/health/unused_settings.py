"""Settings that are valid, but that do nothing beside the others. `doctor` names them."""

from collections.abc import Iterator

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.config import Config
from newsposts_dagster.core.diagnosis import Diagnosis
from newsposts_dagster.core.settings import Settings

Reasons = dict[str, object]  # by key, why it does nothing; anything false where it does something


def _of_channel(channel: Channel, config: Config) -> Reasons:
    rules = TextRules.of(channel)
    return {
        "grace": channel.on_timeout == "skip" and "it counts only with `on_timeout: publish_labelled`",
        "max_length": rules.limit < (channel.max_length or 0) and f"the platform allows only {rules.limit}",
        "metrics": channel.metrics and channel.cannot_read,
        "audit": channel.audit and channel.cannot_read,
        "sources": not channel.takes & {"post", "article"} and "this kind takes only submitted clips",
        "tone": not config.model and "only a model writes in a tone, and there is no `model`",
    }


def _sections(config: Config) -> Iterator[tuple[str, Settings, Reasons]]:
    no_articles = not any("article" in channel.takes for channel in config.channels.values())
    yield "", config, {"articles": no_articles and "no channel takes articles"}
    for name, channel in config.channels.items():
        yield f"channels.{name}.", channel, _of_channel(channel, config)
    duplicates = config.duplicates
    reasons: Reasons = {
        "judge_limit": duplicates.judge == "off" and "`judge` is off",
        "multilingual": duplicates.multilingual and duplicates.sentence_model == "off" and "`sentence_model` is off",
    }
    yield "duplicates.", duplicates, reasons
    yield "digest.", config.digest_rules, {"categories": not config.model and "only a model sorts stories into them"}


def examine_settings(config: Config) -> Iterator[Diagnosis]:
    for prefix, section, reasons in _sections(config):
        for key, reason in reasons.items():
            if reason and key in section.model_fields_set:
                yield Diagnosis(f"{prefix}{key}", "warning", f"has no effect: {reason}")
