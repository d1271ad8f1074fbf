"""An editor's say in what is learned: remove an example, add or remove a standing rule, and clear a repeat flag."""

from newsposts_dagster.actions.access import Actor, Permission, action
from newsposts_dagster.actions.item_state import locked
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db, lock_transaction
from newsposts_dagster.core.secrets import holds_secret
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.core.text import one_line
from newsposts_dagster.store.examples import withdraw_example
from newsposts_dagster.store.house_rules import HouseRule, standing_rules, store_rule, withdraw_rule
from newsposts_dagster.store.items import load_item, unfold
from newsposts_dagster.store.not_repeats import clear_flag, folded_across
from newsposts_dagster.triage.duplicates import fold_repeat

LONGEST_RULE = 300
MOST_RULES = 50


@action(Permission.APPROVE)
def remove_example(db: Db, config: Config, actor: Actor, example_id: int) -> None:
    """No later prompt shows it. Its post stays as it is."""
    if not withdraw_example(db, example_id, actor.name):
        raise Refusal(RefusalCode.NO_SUCH_LESSON, what="example", number=example_id)


@action(Permission.APPROVE)
def add_rule(db: Db, config: Config, actor: Actor, text: str, channel: str | None = None) -> HouseRule:
    """For one channel's posts, or with none for all. A rule that stands already is not added again."""
    channels = [name for name, each in config.channels.items() if "article" not in each.takes]
    if channel is not None and channel not in channels:
        raise Refusal(RefusalCode.NO_POST_CHANNEL, channel=channel, hint=suggest(channel, channels))
    if not 0 < len(text := one_line(text)) <= LONGEST_RULE or holds_secret(text):
        raise Refusal(RefusalCode.BAD_RULE, limit=LONGEST_RULE)
    with db.transaction():
        lock_transaction(db, "house rules")
        rules = standing_rules(db)
        if same := next((rule for rule in rules if rule.text == text and rule.channel in (None, channel)), None):
            return same
        if len(rules) >= MOST_RULES:
            raise Refusal(RefusalCode.TOO_MANY_RULES, limit=MOST_RULES)
        return store_rule(db, channel, text, actor.name)


@action(Permission.APPROVE)
def remove_rule(db: Db, config: Config, actor: Actor, rule_id: int) -> None:
    if not withdraw_rule(db, rule_id, actor.name):
        raise Refusal(RefusalCode.NO_SUCH_LESSON, what="rule", number=rule_id)


@action(Permission.APPROVE)
def not_a_repeat(db: Db, config: Config, actor: Actor, item_hash: str) -> bool:
    """Clear its flag for good. Returns whether it was folded, and will now be drafted."""
    with locked(db, item_hash):
        item = load_item(db, item_hash)
        if not item.duplicate_of:
            raise Refusal(RefusalCode.NOT_FLAGGED)
        clear_flag(db, item, actor.name)
        for report, repeated in folded_across(db, item):
            unfold(db, report)
            if config.duplicates.fold:
                fold_repeat(db, config, report, [repeated])
        return item.folded_into is not None
