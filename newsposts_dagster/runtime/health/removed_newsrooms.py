"""What newsrooms that have left the config left waiting."""

from collections.abc import Iterator

from newsposts_dagster.core.database import Db, in_newsroom, stored_newsrooms
from newsposts_dagster.core.text import count
from newsposts_dagster.reports.problems import Code, Problem
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.newsrooms import waiting

# What editors are shown, since they may have had no part in that newsroom.
LEFT_WAITING = Problem(
    Code.NEWSROOM_REMOVED,
    "",
    "A newsroom is no longer in the config, and left work waiting.",
    "To see what: newsposts status",
)


def removed_newsroom_problems(db: Db, home: Home) -> Iterator[Problem]:
    """Reported by the first newsroom of the config, so that they are reported once."""
    named = home.main.config.all_newsrooms
    if home.name != next(iter(named)):
        return
    for name in (name for name in stored_newsrooms(db) if name not in named):
        with in_newsroom(db, name):
            left = waiting(db)
        nouns = (
            ("approved post", "approved posts"),
            ("correction or retraction", "corrections or retractions"),
            ("draft to review", "drafts to review"),
            ("story to draft", "stories to draft"),
        )
        if parts := [count(number, *noun) for number, noun in zip(left, nouns, strict=True) if number]:
            summary = f'Newsroom "{name}" is no longer in the config, and left waiting: {", ".join(parts)}.'
            step = (
                f"Nothing was deleted: put it back and it carries on.\n"
                f"If it has another name now: newsposts rename newsroom {name} NEW\n"
                f"To see what waits, and drop it: newsposts --newsroom {name} posts (or review list)"
            )
            yield Problem(Code.NEWSROOM_REMOVED, name, summary, step)
