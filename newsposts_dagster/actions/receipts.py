"""What an action did, and how a door words that, or a refusal, for its own reader."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, unique

from newsposts_dagster.actions.refusals import Refusal, RefusalCode, fill


@unique
class Done(Enum):
    """As with `RefusalCode`, the name is the code and the value is its sentence."""

    PASSED = "Passed {story} on. It waits for {needed}."
    CORRECTED = "{Post} is corrected, and has not gone out."
    CORRECTED_BUT_STUCK = "{Post} is corrected, and will not go out until it is resolved."
    WILL_CORRECT = "{Post} will be corrected {soon}."
    WILL_CORRECT_IF_LIVE = "{Post} may be live already. If so, it will be corrected."
    STAYS_IF_LIVE = "{Post} may be live already. If so it stays as it is: {why}."
    ALREADY = "{Post} is {state} already."
    CANCELLED = "{Post} is dropped, and will not go out."
    WILL_DELETE = "{Post} will be deleted {soon}."
    WILL_DELETE_IF_FOUND = (
        "{Post} will not be sent again. Once its last request can no longer land, what is found of it will be deleted."
    )
    DELETE_BY_HAND = "{Post} will not be sent again. If it is live, delete it by hand: {why}."
    RESCHEDULED = "{Post} is scheduled for {time}."
    RECORDED = "{Post} is recorded as published."
    RESENT = "{Post} is scheduled again."
    RESENT_IN_DOUBT = (
        "{Post} is scheduled again. Warning: the first send may have worked, so this can post a duplicate."
    )
    DROPPED = "{Post} is dropped."
    PAUSED = "Paused {channels}."
    RESUMED = "Resumed {channels}."
    RESUMED_EXCEPT = "Resumed every channel except {channels}. A channel's own pause is lifted separately."
    STOPPED = "{editor} stopped {channels}, which will not go out."
    RELEASED = "{editor} released {channels}, which will go out as approved."
    LEFT_AS_POSTED = "{editor} left the posts as they are."
    CHANGE_ANSWERED = "That change has been answered already, or the article has taken it back."
    HELD_DROPPED = "{editor} dropped {channels}."
    HELD_REDRAFTED = (
        "{editor} dropped {channels}. It will be drafted again from the source's new words, and wait for approval."
    )


@dataclass(frozen=True)
class Receipt:
    code: Done
    facts: Mapping[str, object]
    also: "tuple[Receipt | Refusal, ...]" = ()  # about the story's other posts
    remarks: tuple[str, ...] = ()  # on a corrected text


@dataclass(frozen=True)
class DoorWords:
    """One door's words. `phrases` name a story or a post, and `next_steps` follow a sentence."""

    phrases: Mapping[str, str] = field(default_factory=dict)
    next_steps: Mapping[RefusalCode | Done, str] = field(default_factory=dict)

    def __call__(self, said: Receipt | Exception, **more_facts: object) -> str:
        if not isinstance(said, Receipt | Refusal):
            return str(said)
        sentence = said.code.value + self.next_steps.get(said.code, "")
        others = said.also if isinstance(said, Receipt) else ()
        first = fill(sentence, {**said.facts, **more_facts}, **self.phrases)
        return " ".join([first, *(self(other, **more_facts) for other in others)])
