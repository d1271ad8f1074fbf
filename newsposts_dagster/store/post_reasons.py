"""Why a post is in its state. The code is stored in `publish_log.error_code`, and the words in `error`."""

from enum import StrEnum
from typing import NamedTuple, Self

from newsposts_dagster.core.text import explain

_UNKNOWN = "the send's outcome is unknown"
_NOT_FOUND = f"{_UNKNOWN} and the post was not found"


class PostCode(StrEnum):
    """Each code with its words, in which `{}` stands for a detail. Those without words are set, and worded, in SQL."""

    words: str

    def __new__(cls, code: str, words: str = "") -> Self:
        member = str.__new__(cls, code)
        member._value_, member.words = code, words
        return member

    def reason(self, *details: object) -> "PostReason":
        return PostReason(self, explain(self.words.format(*details), 1000))

    # It is still scheduled.
    SOURCE_CHANGED = "source_changed"
    SOURCE_GONE = "source_gone", "held: its source link has gone (HTTP {})"
    AWAITING_ARTICLE = "awaiting_article", "waiting for the article that it links to: {}"
    AWAITING_SEARCH = "awaiting_search", "it waits until the platform can be searched for it: {}"
    AWAITING_RETRACTION = "awaiting_retraction", "it waits until the post that it replaces is gone"
    UPLOADING = "uploading", "{}"
    NOT_WRITTEN = "not_written", "{}"

    # It may be live.
    OUTCOME_UNKNOWN = "outcome_unknown", "outcome unknown: {}"
    MAY_STILL_LAND = "may_still_land", _UNKNOWN + "; not found yet, and it may still land"
    SEARCH_FAILED = "search_failed", _UNKNOWN + ", and the platform cannot be searched: {}"
    SEVERAL_MATCHES = "several_matches", "the platform has several matching posts: {}"
    CONFLICT = "conflict", "{}"
    REPEAT_UNSAFE = "repeat_unsafe", _NOT_FOUND + ", but that is no proof, and sending again could post it twice"
    TOO_OLD_TO_REPEAT = "too_old_to_repeat", _NOT_FOUND + "; the story is now older than max_age"
    TOO_MANY_REPEATS = "too_many_repeats", _NOT_FOUND + ", after {} attempts"
    EXPIRED_IN_DOUBT = "expired_in_doubt", "{} again, and an earlier send may be live"
    SENT_BEFORE = "sent_before", "it was sent before: {}"
    THREAD_SENT_BEFORE = "thread_sent_before", "the part before it was sent unrecorded, so this one may be live too"
    RESTORED = "restored"
    RESTORED_UNSEARCHED = "restored_unsearched", "it may have been posted before the restore, and the search fails: {}"
    RETRACTION_FAILED = "retraction_failed", "it is retracted, but may be live"

    # It was stopped.
    EXPIRED = "expired", "the story passed max_age ({}) before it could be sent"
    NO_LONGER_FITS = "no_longer_fits", "it no longer fits the channel: {}"
    ARTICLE_MISSING = "article_missing", "it links to {}, and that article {}"
    REPLACED_IS_LIVE = "replaced_is_live", "the post that it replaces could not be deleted, so both would be live"
    SOURCE_CHANGED_MIDWAY = "source_changed_midway", "its source has changed since the thread began"
    SAME_TEXT = "same_text", 'channel "{}" has sent the same text to the same account'
    CHANNEL_REMOVED = "channel_removed", 'channel "{}" is no longer in the config'
    IMPORTED = "imported", "{}"
    SHARED_LINK = "shared_link", "this story shares its link with others, and one of them was {}"
    DROPPED = "dropped", "dropped by {}"
    RETRACTED = "retracted"

    # It was published, and the platform no longer shows it as approved.
    CHANGED = "changed", "{} (id {})"
    GONE = "gone", "{} (id {})"


class PostReason(NamedTuple):
    code: PostCode
    text: str
