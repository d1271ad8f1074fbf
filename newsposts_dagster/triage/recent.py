"""The stored window: the table `recent_stories`."""

from collections.abc import Sequence

import numpy as np

from newsposts_dagster.core.database import Db
from newsposts_dagster.triage.window import WINDOW, Story, Window
from newsposts_dagster.triage.words import LONGEST, Text


class Recent:
    """The window for some new stories. It loads as three packed values; text and vectors are read when needed."""

    def __init__(self, db: Db, new: Sequence[Story], model: str) -> None:
        self._db, self._model = db, model
        self._read: dict[int, Story] = {}
        [(ids, rows, terms)] = db.execute(
            """SELECT string_agg(int8send(id), '') AS ids,
                      string_agg(float8send(date_part('epoch', story_time)) || int4send(length(terms) / 4) || sketch,
                                 '') AS rows,
                      string_agg(terms, '') AS terms
               FROM recent_stories WHERE story_time >= %s""",
            [min(story.time for story in new) - WINDOW],
            binary=True,
        )
        self._ids = np.frombuffer(ids or b"", ">i8")
        self.window = Window(new, rows or b"", terms or b"")

    def stories(self, places: list[int]) -> list[Story]:
        ids = self._ids[places].tolist()
        if missing := [one for one in ids if one not in self._read]:
            for row in self._db.execute(
                """SELECT r.id, item_hash, story_time, left(title, %(most)s) AS title, event,
                          left(summary, %(most)s) AS summary, CASE WHEN model = %(model)s THEN vector END AS vector
                   FROM recent_stories r JOIN items USING (item_hash) WHERE r.id = ANY(%(ids)s::bigint[])""",
                {"ids": missing, "model": self._model, "most": 4 * LONGEST},
                binary=True,
            ):
                text = Text.of(row.title, row.summary)
                self._read[row.id] = Story(row.item_hash, row.story_time, text, row.vector, row.event)
        return [self._read[one] for one in ids]


def remember(db: Db, stories: Sequence[Story], model: str, problem: str | None) -> None:
    """Add these stories, and drop those that are too old for them and for any that still wait."""
    db.execute(
        """DELETE FROM recent_stories WHERE story_time < (
               SELECT least(now(), min(fresh_from)) - %s FROM items WHERE status = 'new' AND compared_at IS NULL)""",
        [WINDOW],
    )
    db.cursor().executemany(
        """INSERT INTO recent_stories (item_hash, story_time, terms, sketch, vector, model, model_problem)
           VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING""",
        [(story.id, story.time, story.terms, story.sketch, story.vector, model, problem) for story in stories],
    )
