"""Why an action can be refused. Each door adds its own next step: see `wording.py` in its folder."""

from collections.abc import Mapping
from enum import Enum, unique

from newsposts_dagster.core.errors import Refused


@unique
class RefusalCode(Enum):
    """The name is the code, which the `refusals` table stores in lower case. The value is a sentence for any reader."""

    NOT_AN_EDITOR = '"{who}" is not an editor'
    NOT_PERMITTED = "only someone at the command line can do that"
    NEWSROOM_LEFT = '"{name}" is no longer in the config, so its stories can only be read, rejected or retracted'
    ONLY_A_WRITER = "that takes an editor, and {who} is a writer, who can edit a draft and pass it on"
    NEEDS_SENIOR = "{story} needs a senior ({seniors}), since {why}{instead}"
    POST_NEEDS_SENIOR = "that takes a senior ({seniors}), since {why}; any editor can still stop or retract a post"
    NO_SENIOR = "there is no senior to pass it to"
    DATABASE_RULE = "{rule}"  # a constraint or trigger, such as the hold on a copied database
    OTHER = "{why}"  # from a stage or a door, which wrote the sentence

    # A draft.
    NO_DRAFT = "{story} has no draft: it is {standing}"
    NOT_WAITING = "{story} is not waiting for a decision: {standing}"
    REPLACED = "that draft of {story} has been replaced"
    TOO_LATE = "the deadline for {story} has passed"
    TOO_OLD = "{story} is older than max_age"
    NOT_SHOWN = "it has not been shown"
    NOT_ALL_SHOWN = "part of this card's text had not reached its thread"
    OBJECTION = "{objection}"
    NO_SUCH_DRAFT = 'there is no draft for "{channel}"; {hint}'
    ALL_SKIPPED = "every channel is skipped; choose one, or reject the story"
    BAD_TEXTS = "{summary}"  # the fact `problems` has each channel's
    BAD_TITLE = "the title was not saved: {problems}"
    BAD_TIME = "choose a time that is still to come"
    NOTE_TOO_LONG = "a note or reason may be up to {limit:,} characters"
    NO_SLOT = "{story} passes max_age before {channels} could post it; choose a time, or reopen the story"
    NO_ARTICLE = "no article is being approved, so no field can be marked as verified"
    NO_SUCH_FIELD = 'the article has no field "{field}" to verify; {hint}'
    NOT_A_CLIP = "{story} is not a clip, and only a clip has a title of its own"
    ALREADY_POSTED = "{story} is already posted or on its way to every channel"
    ALREADY_OPEN = "{story} has a draft that waits for a decision, or is about to get one"
    NO_SOURCE = "a person wrote this post, so there is nothing to draft it from; edit it instead"

    # Composing, images, and second posts.
    NOT_FOR_POSTS = '"{channel}" is not a channel that takes posts; {hint}'
    NO_POST_CHANNELS = "no channel takes posts"
    NOT_A_LINK = '"{link}" is not a link; give the whole address, from http:// or https://'
    BAD_KEY = "a key needs from 1 to {limit} characters"
    BAD_IMAGE = "{name} cannot be used: {problem}"
    NO_SUCH_IMAGE = "that image is no longer stored; add it again"
    NO_STORY_IMAGE = "{story} has no image that can be used: {problem}"
    ONLY_FOR_POSTS = "that is for posts, and not for an article or a clip"
    NOT_POSTED = "{story} has no live post, so it cannot be shared again"
    NOT_POSTED_THERE = "{story} is live only on {channels}, and can be shared again only where it still has a channel"
    REPLACE_IN_DOUBT = (
        "{post} may be live under an id that is not known, so a replacement could double it; settle it first, "
        "or retract it and compose a new post"
    )
    HAS_REPLACEMENT = "{post} has a replacement, so it is not sent again"

    # A change at the source.
    NOT_HELD = "no post of this story is held for a change at its source"
    CHANGE_NOT_SHOWN = "its source has a change that you have not been shown; read it, and answer again"
    MAY_BE_LIVE = "an earlier send may be live, so its text cannot change; send it or drop it"

    # A post.
    NO_POSTS = "{story} has no approved post"
    NO_SUCH_POST = '{story} has no post on "{channel}"; {hint}'
    POST_CHANGED = "{post} has changed since you saw it, and is now {state}; look at it again"
    CHANNEL_REMOVED = 'channel "{channel}" is no longer in the config; put it back first'
    NEVER_POSTED = "{post} is {state}, so there is nothing to correct"
    RETRACTED = "{post} is {state}, and there is nothing to correct"
    CANNOT_CORRECT = "{post} cannot be corrected: {why}"
    CANNOT_CORRECT_OR_RETRACT = "{post} cannot be corrected: {why}. Mend it by hand {where}"
    CANNOT_RETRACT = "{post} cannot be retracted: {why}; delete it by hand {where}"
    CORRECTED_MEANWHILE = "{post} {how}, and this correction did not start from that"
    BAD_CORRECTION = 'the correction for "{channel}" was not saved: {problem}'
    OTHER_ACCOUNT = "{post} was approved for {destination}, and the channel now names another"
    THREAD_CHANGED = "{post} has begun to go out, so only its words can change, and not its images or number of replies"
    THREAD_BROKEN = "{post} has replies that would not follow a new first post; retract and replace it instead"
    THREAD_ENDED = "{post} has nothing to answer, since the part before it is dropped or retracted; drop it too"
    SLUG_CHANGED = "a live article keeps its slug, since links to it would break"
    NOT_SCHEDULED = "{post} is {state}; only a scheduled post can be given another time"
    NOTHING_WAITING = "none of this story's posts is waiting to go out"
    ALREADY_SENT = "Too late for {sent}: it is, or may be, live. To take it down, retract it at the desk."
    NOT_STUCK = "{post} is {state}; only one that has failed or needs a person is resolved"
    STILL_LIVE = "{post} is still live, so a resend would double it; record it as posted, or correct or retract it"
    MAY_DUPLICATE = "an earlier send may have worked, so sending again can post a duplicate. Look at the account first"
    EMPTY_ID = "the post's id is empty; copy it from the platform"
    ID_TAKEN = '{id} already belongs to another post on "{channel}"'

    # What is learned.
    NO_SUCH_LESSON = "there is no {what} {number}; it may have been removed already"
    NO_POST_CHANNEL = 'rules are for channels that take posts, and "{channel}" is not one; {hint}'
    BAD_RULE = "a rule needs some words, up to {limit} characters, and none of the config's secrets"
    TOO_MANY_RULES = "there are {limit} rules already; remove one first"
    NOT_FLAGGED = "{story} is not marked as a repeat"

    # The installation.
    NO_SUCH_CHANNEL = 'there is no channel "{channel}"; {hint}'
    NOT_A_COPY = "this database is not held, so nothing was changed"
    NOT_ONLY_MOVED = "it was not only moved, so it stays held.\n{why}"
    OLD_RESUME = "that was written {age} ago; write it again if it still holds"
    STILL_AN_EDITOR = '"{name}" is still an editor; remove them from newsposts.yaml first'
    NOTHING_TO_ERASE = "nothing in the record has that name; nothing was changed"  # the log must not gain it


class Refusal(Refused):
    """An action changed nothing. `facts` fill in the code's sentence, and doors may read them."""

    def __init__(self, code: RefusalCode, **facts: object) -> None:
        super().__init__(code)
        self.code, self.facts = code, facts

    def __str__(self) -> str:
        return fill(self.code.value, self.facts)


def fill(sentence: str, facts: Mapping[str, object], **phrases: str) -> str:
    """`phrases` are a door's own words for `{story}`, `{post}` and `{soon}`, and may use the facts too."""
    known = {"channel": None, "title": None, **facts, "short": str(facts.get("item_hash", ""))[:8]}
    usual = {"story": "this story", "post": "the post on {channel}", "soon": "shortly"}
    filled = {name: phrase.format_map(known) for name, phrase in (usual | phrases).items()}
    if facts.get("part"):
        filled["post"] = f"reply {facts['part']} of {filled['post']}"
    return sentence.format_map(known | filled | {"Post": filled["post"][:1].upper() + filled["post"][1:]})
