"""Chooses a story's examples, and keeps their facts out of its drafts."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, zip_longest

from newsposts_dagster.core.database import Db
from newsposts_dagster.drafting.lessons import Lessons, as_shown
from newsposts_dagster.drafting.prompt import Prompt
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import Drafted, Story
from newsposts_dagster.rules.borrowed_facts import borrows, fact_stems
from newsposts_dagster.rules.repeated_edits import house_style
from newsposts_dagster.rules.story_words import StoryWords, stems_of
from newsposts_dagster.store.examples import Example, latest_examples
from newsposts_dagster.store.house_rules import standing_rules

TOKEN_BUDGET = 2000  # for all of a prompt's examples
BYTES_PER_TOKEN = 3  # English takes about 4
REDRAFTED = "drafted without examples of earlier edits, since a first try took words from another story"


class _ChannelExamples:
    def __init__(self, examples: list[Example]) -> None:
        self._examples = examples
        self._terms = [StoryWords.of(each.title, each.summary).terms.keys() for each in examples]
        self._stories_with = Counter(chain(*self._terms))
        self._house_style = house_style(examples)

    def house_phrases(self, story: Story) -> list[str]:
        """Words that editors put in place of others suit only a story that has those others."""
        told = stems_of(f"{story.title}\n{story.summary}\n{story.text}") if self._house_style else set()
        return [change.new for change in self._house_style if stems_of(change.old) <= told]

    def most_relevant(self, story: Story, most: int) -> list[Example]:
        """Those whose stories share the rarest words with this one, and then the newest."""
        terms, total = StoryWords.of(story.title, story.summary or story.text).terms.keys(), len(self._examples) + 1
        scored = [
            (math.fsum(math.log(total / self._stories_with[term]) for term in terms & theirs), example)
            for example, theirs in zip(self._examples, self._terms, strict=True)
            if example.item_hash != story.item_hash
        ]
        return [example for _, example in sorted(scored, key=lambda pair: -pair[0])[:most]]


class LessonChooser:
    """Reads each channel's examples once, so make one for each batch of stories."""

    def __init__(self, db: Db, settings: DraftingSettings) -> None:
        self._db, self._most, self._rules = db, settings.learning.examples, standing_rules(db)
        self._has_model, self._channels = settings.model is not None, dict[str, _ChannelExamples]()

    def add_to(self, story: Story) -> Story:
        if not (self._has_model and story.post_channels):
            return story
        rules = [rule for rule in self._rules if rule.channel is None or rule.channel in story.post_channels]
        channels = [self._of(name) for name in story.post_channels] if self._most and not story.clip else []
        # Each channel's best comes before any channel's second.
        in_turn = chain(*zip_longest(*(channel.most_relevant(story, self._most) for channel in channels)))
        examples = list(_within_budget(filter(None, in_turn)))
        phrases = [phrase for channel in channels for phrase in channel.house_phrases(story)]
        return replace(story, lessons=Lessons(rules, examples, phrases))

    def _of(self, channel: str) -> _ChannelExamples:
        if channel not in self._channels:
            self._channels[channel] = _ChannelExamples(latest_examples(self._db, channel))
        return self._channels[channel]


def _within_budget(examples: Iterator[Example]) -> Iterator[Example]:
    left = TOKEN_BUDGET * BYTES_PER_TOKEN
    for example in examples:
        if (size := len(json.dumps(as_shown(example), ensure_ascii=False).encode())) <= left:
            left -= size
            yield example


def without_borrowing(prompt: Prompt, drafted: Drafted, write: Callable[[], dict[str, str]]) -> dict[str, str]:
    """Run `write`, which drafts the posts. If one takes a fact from an example, run it again with no examples.

    A repair would not do: it is asked of a model that still sees them.
    """
    story, reasons = drafted.story, write()
    if not any(_borrows(prompt, drafted, name) for name in story.post_channels if name in drafted.drafts):
        return reasons
    for name in story.post_channels:
        drafted.drafts.pop(name, None)
    drafted.story = replace(story, lessons=Lessons(story.lessons.rules))
    reasons = write()
    for name in story.post_channels.keys() & drafted.drafts.keys():
        draft = drafted.drafts[name]
        drafted.drafts[name] = draft.model_copy(update={"notes": (*draft.notes, REDRAFTED)})
    return reasons


def _borrows(prompt: Prompt, drafted: Drafted, name: str) -> bool:
    story, draft, lessons = drafted.story, drafted.drafts[name], drafted.story.lessons
    own = (story.source_text, story.outlet, story.note or "", *draft.rules.hashtags)
    style = (prompt.house_style, prompt.styles.get(name, ""), *(rule.text for rule in lessons.rules))
    allowed = "\n".join([*own, *style, *lessons.house_phrases])
    flagged = [draft.text[finding.start : finding.end] for finding in draft.findings]
    text = draft.prose.replace(draft.link, "")
    for example in lessons.examples:
        before = example.drafted or ""
        facts = fact_stems(example.story, before, example.approved, bool(example.language), allowed)
        if borrows(text, flagged, allowed, f"{before}\n{example.approved}", facts):
            return True
    return False
