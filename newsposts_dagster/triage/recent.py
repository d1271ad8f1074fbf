"""The stored window: the table `recent_stories`."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import psycopg
from psycopg.rows import tuple_row

from newsposts_dagster.core.database import Db
from newsposts_dagster.rules.story_words import LONGEST, StoryWords
from newsposts_dagster.triage.ranking import REMEMBERED_DAYS
from newsposts_dagster.triage.window import WINDOW, ComparedStory, Window


class Recent:
    """The window for some new stories. It loads as three packed values; text and vectors are read when needed."""

    def __init__(self, db: Db, new: Sequence[ComparedStory], model: str) -> None:
        self._db, self._model = db, model
        self._read: dict[int, ComparedStory] = {}
        packed: psycopg.Cursor[tuple[bytes | None, ...]] = db.cursor(row_factory=tuple_row, binary=True)
        [(ids, rows, terms)] = packed.execute(
            """SELECT string_agg(int8send(id), '') AS ids,
                      string_agg(float8send(date_part('epoch', story_time)) || int4send(length(terms) / 4) || sketch,
                                 '') AS rows,
                      string_agg(terms, '') AS terms
               FROM recent_stories WHERE story_time >= %s""",
            [min(story.time for story in new) - WINDOW],
        )
        self._ids = np.frombuffer(ids or b"", ">i8")
        self.window = Window(new, rows or b"", terms or b"")

    def stories(self, places: list[int]) -> list[ComparedStory]:
        ids = self._ids[places].tolist()
        if missing := [one for one in ids if one not in self._read]:
            for row_id, item_hash, time, title, event, summary, vector in self._db.all(
                tuple[int, str, datetime, str, str, str, bytes | None],
                """SELECT r.id, item_hash, story_time, left(title, %(most)s) AS title, event,
                          left(summary, %(most)s) AS summary, CASE WHEN model = %(model)s THEN vector END AS vector
                   FROM recent_stories r JOIN items USING (item_hash) WHERE r.id = ANY(%(ids)s::bigint[])""",
                {"ids": missing, "model": self._model, "most": 4 * LONGEST},
            ):
                self._read[row_id] = ComparedStory(item_hash, time, StoryWords.of(title, summary), vector, event)
        return [self._read[one] for one in ids]


def remember(db: Db, stories: Sequence[ComparedStory], model: str, problem: str | None) -> None:
    """Add these stories, and drop those that are too old for them and for any that still wait.

    A decided story stays longer, since the ranking learns from its vector.
    """
    db.execute(
        """DELETE FROM recent_stories r WHERE story_time < (
               SELECT least(now(), min(fresh_from)) - %s FROM items WHERE status = 'new' AND compared_at IS NULL)
             AND NOT EXISTS (SELECT FROM decisions d WHERE d.item_hash = r.item_hash AND d.editor IS NOT NULL
                                                       AND d.decided_at > now() - %s OFFSET 0)""",
        [WINDOW, timedelta(days=REMEMBERED_DAYS)],
    )
    db.cursor().executemany(
        """INSERT INTO recent_stories (item_hash, story_time, terms, sketch, vector, model, model_problem)
           VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING""",
        [(story.id, story.time, story.terms, story.sketch, story.vector, model, problem) for story in stories],
    )
