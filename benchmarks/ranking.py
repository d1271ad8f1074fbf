"""The ranking's figures in docs/learning.md.

    python -m benchmarks.ranking FOLDER

FOLDER holds sts-headlines-dev.jsonl; docs/duplicates.md says where it comes from.
"""

import random
import re
import sys
from pathlib import Path

import numpy as np

from benchmarks.same_event import read
from newsposts_dagster.rules.story_words import StoryWords
from newsposts_dagster.triage.encoder import load_encoder
from newsposts_dagster.triage.ranking import LEAST_OF_EACH
from newsposts_dagster.triage.settings import DuplicateSettings
from newsposts_dagster.triage.taste import RankedStory, Taste, share_in_order

DESKS = 20
UNSEEN = 300
SLIPS = 0.1  # the share of decisions that go against the desk's own taste
SOURCES = "abcdef"


def mentions(words):
    pattern = re.compile(rf"\b(?:{words.replace(' ', '|')})", re.IGNORECASE)
    return lambda story: bool(pattern.search(story.text.title))


violent = mentions("kill dead death die attack bomb blast shoot clash crash wound injur murder gun explo strike")
middle_east = mentions("syria iran iraq israel egypt gaza palestin leban yemen libya turk saudi cairo damascus baghdad")
TASTES = {
    "no violence": lambda story: not violent(story),
    "only the Middle East": middle_east,
    "two sources of six": lambda story: story.source in "ab",
    "no violence, and not one source": lambda story: not violent(story) and story.source != "a",
    "none: a coin": lambda story: random.Random(story.text.title).random() < 0.5,
}


def one_desk(stories, likes, decisions, seed):
    """Whether the ranking is in use, and on unseen stories: its pairs in order, and the share liked of its top ten."""
    chance = random.Random(seed)
    seen = chance.sample(stories, decisions + UNSEEN)
    seen, unseen = seen[:decisions], seen[decisions:]
    approved = [likes(story) != (chance.random() < SLIPS) for story in seen]
    taste = Taste(seen, approved) if LEAST_OF_EACH <= sum(approved) <= decisions - LEAST_OF_EACH else None
    used = bool(taste and taste.beats_chance)
    scores = np.array([taste.factor(story) if used else 1 for story in unseen])
    liked = np.array(list(map(likes, unseen)))
    return used, share_in_order(scores, liked), liked[np.argsort(-scores, kind="stable")[:10]].mean(), liked.mean()


def report(stories):
    for name, likes in TASTES.items():
        for decisions in (25, 50, 100):
            used, pairs, top, liked = np.mean([one_desk(stories, likes, decisions, n) for n in range(DESKS)], axis=0)
            figures = f"in use {used:4.0%}  pairs {pairs:.2f}  liked: top ten {top:4.0%}, all {liked:.0%}"
            print(f"{name:32} {decisions:4} decisions  {figures}")


def main(folder):
    encoder, problem = load_encoder(DuplicateSettings())
    if problem:
        sys.exit(problem)
    # One headline of each pair, so that an unseen story is not a rewording of a decided one.
    titles = sorted({pair["a"] for pair in read(folder / "sts-headlines-dev.jsonl")})
    texts = [StoryWords.of(title, "") for title in titles]
    source = random.Random(1).choice
    stories = [RankedStory(source(SOURCES), text, encoder.encode(text)) for text in texts]
    report(stories)
    print("With no sentence model:")
    report([RankedStory(story.source, story.text) for story in stories])


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
