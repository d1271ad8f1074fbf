"""One person in each role."""

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.review.view import open_reviews
from newsposts_dagster_tests.newsroom import EDITOR_ID

STAFF = [
    {"name": "wes", "slack": "U0WRITER", "role": "writer"},
    {"name": "desk", "slack": EDITOR_ID},
    {"name": "ann", "slack": "U0SENIOR", "role": "senior"},
]
WRITER, EDITOR, SENIOR = (Actor("command line", each["name"]) for each in STAFF)
WRITER_ID, _, SENIOR_ID = (each["slack"] for each in STAFF)
COURT = "Mayor in court over port deal"


def reserve(room, **senior_for):
    room.configure(editors=STAFF, review={"senior_for": senior_for})


def needs(room):
    return [review.need.role for review in open_reviews(room.db)]


def text_of(room, item, words):
    return f"{words} {room.item(item).link}"
