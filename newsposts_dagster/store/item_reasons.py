"""Why an item has its status: every reason's code, the status that goes with it, and its sentence.

`items.reason_code` holds the code, which is what programs test. `items.reason` holds the sentence, for people.
"""

from enum import StrEnum
from typing import Literal, NamedTuple

ItemStatus = Literal[
    "baseline",
    "filtered",
    "stale",
    "new",
    "failed",
    "pending_approval",
    "approved",
    "published",
    "rejected",
    "timed_out",
]


class ReasonCode(StrEnum):
    """The comments name the module that decides each."""

    status: ItemStatus
    sentence: str

    def __new__(cls, code: str, status: ItemStatus = "new", sentence: str = "") -> "ReasonCode":
        member = str.__new__(cls, code)
        member._value_, member.status, member.sentence = code, status, sentence
        return member

    def worded(self, **details: object) -> "Reason":
        return Reason(self, self.sentence.format(**details))

    # ingest/filters.py
    EXCLUDED_WORD = "excluded_word", "filtered", 'has the excluded word "{word}"'
    NO_INCLUDED_WORD = "no_included_word", "filtered", "has none of the words to include: {words}"
    # ingest/identity/item_updates.py, and matching.py for RESOLVED_LATER
    UNRESOLVED_LINK = (
        "unresolved_link",
        "filtered",
        "unresolved: the link is an aggregator's wrapper, and the publisher's could not be found",
    )
    RESOLVED_LATER = "resolved_later", "filtered", "an aggregator's link, resolved later: the story is {item}"
    BASELINE = "baseline", "baseline", "there before the source's first poll"
    OLD_WHEN_SEEN = "old_when_seen", "stale", "already older than max_age ({max_age}) when first seen"
    WAITING = "waiting", "new", "waiting for a draft"
    # ingest/manual/import_links.py and submission.py
    IMPORTED = "imported", "filtered", "already posted by another tool (imported from {origin})"
    SUBMITTED = "submitted", "new", "submitted by {editor}"
    # triage/relevance.py
    IRRELEVANT = "irrelevant", "filtered", "outside the relevance brief: {why}"
    # triage/duplicates.py
    FOLDED = (
        "folded",
        "filtered",
        "a repeat of {host}, and listed on its card; to draft it anyway, run newsposts review reopen {item}",
    )
    UNFOLDED = "unfolded", "new", "waiting for a draft, since the story that it repeats got no card"
    # drafting/canonical_link.py
    SAME_STORY = "same_story", "filtered", "the same story as {kept}: one's page names the other's link as canonical"
    # drafting/stage.py
    NO_CHANNEL = "no_channel", "filtered", "no channel takes {what}"
    NO_ARTICLE = "no_article", "filtered", "{why}; to ask for one, run newsposts review reopen {item}"
    NO_ROOM = "no_room", "new", "waiting for {limit}"
    DRAFTING_PAUSED = "drafting_paused", "new", "drafting is paused: {why}"
    LATER_POLL = (
        "later_poll",
        "new",
        "waiting for a later poll: each writes at most {articles} (articles.per_poll), and one for an event",
    )
    OLD_BEFORE_DRAFT = "old_before_draft", "stale", "passed max_age ({max_age}) before it was drafted"
    DRAFT_FAILED = "draft_failed", "failed", "{error}"
    GAVE_UP = "gave_up", "failed", "gave up after {tries} tries: {error}; run newsposts review reopen"
    # store/crashes.py
    SET_ASIDE = "set_aside", "failed", "set aside, since {why}; to try it again, run newsposts review reopen {item}"
    # review/
    OLD_BEFORE_REVIEW = "old_before_review", "stale", "passed max_age ({max_age}) before an editor could be asked"
    # actions/
    REDRAFT = "redraft", "new", "{editor} asked for a new draft"

    # Triggers set and word these, in the transaction of the change that causes them: see sql/029_item_reasons.sql.
    POSSIBLY_POSTED = "possibly_posted", "filtered"  # it is older than a restore from a backup
    APPROVED = "approved", "approved"
    LAPSE = "lapse", "approved"  # nobody decided in time, so it goes out labelled as unreviewed
    REJECTED = "rejected", "rejected"
    TIMED_OUT = "timed_out", "timed_out"
    POSTS = "posts", "approved"  # it lists its posts' states, which may also make it published or stale


class Reason(NamedTuple):
    code: ReasonCode
    text: str

    @property
    def status(self) -> ItemStatus:
        return self.code.status
