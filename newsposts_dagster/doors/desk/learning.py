"""The Learning page, and "not a repeat"."""

from starlette.responses import Response

from newsposts_dagster.actions.learning import LONGEST_RULE, add_rule, not_a_repeat, remove_example, remove_rule
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.desk.highlights import changes
from newsposts_dagster.doors.desk.pages import NO_ACTION, Pages, Visit
from newsposts_dagster.doors.desk.story import show_story
from newsposts_dagster.doors.desk.wording import quoted, words
from newsposts_dagster.reports.learning import read_learned
from newsposts_dagster.reports.trail import find_item

pages = Pages()

EXAMPLES_SHOWN = 20


@pages.get("/learning")
def learning_page(visit: Visit) -> Response:
    return _show(visit)


def _show(visit: Visit, error: str | None = None) -> Response:
    channels = [name for name, channel in visit.config.channels.items() if "article" not in channel.takes]
    learned = read_learned(visit.db, channels)
    shown = learned.examples if "all" in visit.query else learned.examples[:EXAMPLES_SHOWN]
    return visit.render(
        "learning.html",
        409 if error else 200,
        learned=learned,
        examples=[(each, changes(each.drafted or each.approved, each.approved)) for each in shown],
        channels=channels,
        longest_rule=LONGEST_RULE,
        error=error,
    )


@pages.post("/learning")
def change_learning(visit: Visit) -> Response:
    try:
        if (example := visit.number("remove_example")) is not None:
            remove_example(*visit.acting, example)
            return visit.go("/learning", "That edit is no longer an example.")
        if (rule := visit.number("remove_rule")) is not None:
            remove_rule(*visit.acting, rule)
            return visit.go("/learning", "The rule is removed.")
        if "text" not in visit.form:
            raise Refused(NO_ACTION)
        add_rule(*visit.acting, visit.form["text"], visit.form.get("channel") or None)
    except Refused as refusal:
        return _show(visit, words(refusal))
    return visit.go("/learning", "The rule applies from the next draft.")


@pages.post("/story/{item}/not-repeat")
def clear_repeat_flag(visit: Visit, item: str) -> Response:
    found = find_item(visit.db, item)
    try:
        unfolded = not_a_repeat(*visit.acting, found.item_hash)
    except Refused as refusal:
        return show_story(visit, found.item_hash, words(refusal))
    page = "queue" if found.status == "pending_approval" else "story"
    said = f"{quoted(found.title)} is no longer marked as a repeat{', and will be drafted' if unfolded else ''}."
    return visit.go(f"/{page}/{found.item_hash}", said)
