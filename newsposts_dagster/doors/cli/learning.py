"""`learning`: see and steer what is learned from the editors."""

from typing import Annotated

import typer

from newsposts_dagster.core.text import count, one_line
from newsposts_dagster.doors.cli.output import print_json, print_table, say
from newsposts_dagster.doors.cli.session import ROWS_SHOWN, AsJson, Editor, Item, acting_on, actor, opened

app = typer.Typer(help="See and steer what is learned from the editors.")

Number = Annotated[int, typer.Argument(metavar="NUMBER", min=1, max=10**18, help="As `learning show` lists it.")]


@app.command()
def show(as_json: AsJson = False) -> None:
    """Show the standing rules, repeated edits, examples and ranking."""
    from newsposts_dagster.reports.learning import read_learned

    with opened() as (home, db):
        learned, settings = read_learned(db, home.config.channels), home.config.learning
    if as_json:
        fields = ("id", "channel", "item_hash", "title", "drafted", "approved", "editor", "edited_at")
        print_json(
            {
                "rules": [rule._asdict() for rule in learned.rules],
                "repeated_edits": [each._asdict() for each in learned.suggested],
                "examples": [{field: getattr(each, field) for field in fields} for each in learned.examples],
                "ranking": learned.ranking._asdict(),
            }
        )
        return
    say("STANDING RULES")
    rules = [(rule.id, rule.channel or "all", rule.text, rule.editor) for rule in learned.rules]
    print_table(["rule", "channel", "text", "by"], rules, "None.")
    say("\nREPEATED EDITS")
    print_table(["channel", "as a rule", "stories"], learned.suggested, "No edit has been made to two stories yet.")
    if learned.suggested:
        say("To make one a rule: newsposts learning add-rule TEXT --channel CHANNEL --as EDITOR")
    say("\nEXAMPLES" if settings.examples else "\nEXAMPLES (not in use, since learning.examples is 0)")
    examples = [(e.id, e.channel, one_line(e.drafted or ""), one_line(e.approved)) for e in learned.examples]
    print_table(["example", "channel", "drafted", "approved"], examples[:ROWS_SHOWN], "No edited post is approved.")
    if older := examples[ROWS_SHOWN:]:
        say(f"and {count(len(older), 'older one')}: newsposts learning show --json")
    say(f"\nRANKING\n{learned.ranking.summary if settings.ranking else 'Off, since learning.ranking is false.'}")
    if signals := learned.ranking.signals:
        rows = [(s["kind"], s["name"], s["approved"], s["rejected"], f"× {s['factor']:.2f}") for s in signals]
        print_table(["", "", "approved", "rejected", "score"], rows, "")


@app.command("remove-example")
def remove_example(number: Number, editor: Editor) -> None:
    """Stop showing an edit to the model. Its post stays as it is."""
    from newsposts_dagster.actions import learning

    with opened() as (home, db):
        learning.remove_example(db, home.config, actor(editor), number)
    say(f"Example {number} is removed.")


@app.command("add-rule")
def add_rule(
    text: Annotated[str, typer.Argument(help="The rule, in plain words.")],
    editor: Editor,
    channel: Annotated[str | None, typer.Option("--channel", metavar="CHANNEL", help="Default: all.")] = None,
) -> None:
    """Add a standing rule of house style."""
    from newsposts_dagster.actions import learning

    with opened() as (home, db):
        rule = learning.add_rule(db, home.config, actor(editor), text, channel)
    say(f"Rule {rule.id} applies to new drafts on {rule.channel or 'every channel'}.")


@app.command("remove-rule")
def remove_rule(number: Number, editor: Editor) -> None:
    """Remove a standing rule."""
    from newsposts_dagster.actions import learning

    with opened() as (home, db):
        learning.remove_rule(db, home.config, actor(editor), number)
    say(f"Rule {number} is removed.")


def not_repeat(item: Item, editor: Editor) -> None:
    """Clear a story's duplicate flag for good."""
    from newsposts_dagster.actions import learning

    with acting_on(item, editor) as story:
        unfolded = learning.not_a_repeat(*story)
    say(f"It will not be flagged again{', and will be drafted by the next run' if unfolded else ''}.")
