"""What has been learned from the editors, for the desk and the command line."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import count
from newsposts_dagster.rules.repeated_edits import repeated_changes
from newsposts_dagster.store.examples import Example, latest_examples
from newsposts_dagster.store.house_rules import HouseRule, standing_rules

MOST_SUGGESTED = 10  # for a channel


class SuggestedRule(NamedTuple):
    channel: str
    text: str
    stories: int  # that got this edit


class Ranking(NamedTuple):
    approved: int
    rejected: int
    accuracy: float | None
    in_use: bool
    signals: list[dict[str, Any]]  # each a kind, a name, its approvals and rejections, and a factor

    @property
    def summary(self) -> str:
        decided = f"{count(self.approved, 'approval')} and {count(self.rejected, 'rejection')}"
        if not self.in_use:
            return f"No clear pattern yet in {decided}, so they do not change the queue's order."
        return (
            f"The queue's order follows {decided}. Tried on each in turn, it put an approved story"
            f" ahead of a rejected one {self.accuracy:.0%} of the time."
        )


@dataclass(frozen=True)
class Learned:
    examples: list[Example]  # newest first
    rules: list[HouseRule]
    suggested: list[SuggestedRule]
    ranking: Ranking


def read_learned(db: Db, channels: Collection[str]) -> Learned:
    rules, by_channel = standing_rules(db), {name: latest_examples(db, name) for name in channels}
    suggested = [each for name, examples in by_channel.items() for each in _suggested(name, examples, rules)]
    examples = sorted((each for listed in by_channel.values() for each in listed), key=lambda each: -each.id)
    ranking = db.first(Ranking, f"SELECT {', '.join(Ranking._fields)} FROM ranking")
    return Learned(examples, rules, suggested, ranking or Ranking(0, 0, None, False, []))


def _suggested(channel: str, examples: Sequence[Example], rules: Sequence[HouseRule]) -> list[SuggestedRule]:
    standing = {rule.text for rule in rules if rule.channel in (None, channel)}
    repeated = (SuggestedRule(channel, change.rule, stories) for change, stories in repeated_changes(examples).items())
    return [each for each in repeated if each.text not in standing][:MOST_SUGGESTED]
