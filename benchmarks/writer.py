"""Compares the bundled social prompt with another, blind: `python -m benchmarks.writer FEEDS OTHER_PROMPT FOLDER`.

Each run takes the next step. It writes the requests for FOLDER/bundled and FOLDER/other (see `benchmarks.replay`),
then shuffled pairs for FOLDER/judge, then counts that folder's answers: for each channel `A`, `B` or `tie`.
The other prompt is sent without the platforms' habits.
"""

import json
import random
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from benchmarks.measuring import print_heading, print_row
from benchmarks.replay import Replay, digest, read_lines, write_parts
from newsposts_dagster.clients.model.calls import Model
from newsposts_dagster.drafting.model_drafter import Writer, draft_with_model
from newsposts_dagster.drafting.prompt import Prompt
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import Drafted, Story
from newsposts_dagster.ingest.feeds.parser import parse_feed

STORIES = {
    "guardian": 26,
    "techcrunch": 6,
    "washington-post": 4,
    "huffpost-canada": 2,
    "slashdot-rdf": 2,
    "golem-latin1": 4,
    "jn-latin1": 4,
    "bbc-urdu": 2,
}
CHANNELS = {
    "x": {"kind": "outbox", "like": "x"},
    "linkedin": {"kind": "outbox", "like": "linkedin"},
    "mastodon": {"kind": "outbox", "like": "mastodon", "language": "de"},
}
LINK = "https://example.com/story"


def stories_in(feeds):
    """The entries with the most text, since no page is fetched."""
    for name, number in STORIES.items():
        entries = parse_feed((feeds / f"{name}.xml").read_bytes()).entries
        for entry in sorted(entries, key=lambda entry: -len(entry.summary))[:number]:
            yield entry.title, entry.summary


def write(stories, folder, template=None):
    """Each story's valid drafts, by channel. None until the requests are answered."""
    with Replay(folder) as server:
        settings = DraftingSettings.model_validate({"channels": CHANNELS, "model": server.settings})
        prompt, model = Prompt.load(settings), Model(settings.model)
        prompt = replace(prompt, template=template, habits={}) if template else prompt
        written = [Drafted(Story(digest(title), title, text, LINK, settings.channels)) for title, text in stories]
        for drafted in written:
            draft_with_model(Writer(model, prompt, None), drafted)
    if not server.answers:
        return server.write_requests()
    drafts = [draft for drafted in written for draft in drafted.drafts.values()]
    print(f"{folder.name}: {len(drafts)} valid drafts, {sum(bool(d.findings) for d in drafts)} with exact findings")
    return [{name: draft.text for name, draft in drafted.drafts.items()} for drafted in written]


def main(feeds, other_prompt, folder):
    stories = list(stories_in(feeds))
    sides = {"bundled": write(stories, folder / "bundled")}
    sides["other"] = write(stories, folder / "other", other_prompt.read_text("utf-8").strip())
    if not all(sides.values()):
        return
    chance, keys, blocks = random.Random(0), {}, []
    for number, (title, text) in enumerate(stories):
        key = keys[digest(title)] = {
            name: dict(zip("AB", chance.sample([*sides], 2), strict=True)) for name in CHANNELS
        }
        pairs = {
            name: {ab: sides[side][number].get(name, "(no valid post)") for ab, side in key[name].items()}
            for name in key
        }
        shown = json.dumps({"title": title, "text": text, "posts": pairs}, ensure_ascii=False, indent=1)
        blocks.append(f"STORY {digest(title)}\n{shown}")
    if not (answers := [line for path in (folder / "judge").glob("answers*.jsonl") for line in read_lines(path)]):
        write_parts(folder / "judge", "pairs", blocks)
        return
    wins = [{name: keys[line["id"]][name].get(line["answer"][name], "tie") for name in CHANNELS} for line in answers]
    print_heading("Channel", "Bundled wins", "Other wins", "Ties")
    for name in CHANNELS:
        print_row(name, *(sum(story[name] == side for story in wins) for side in (*sides, "tie")))
    leads = [(won := Counter(story.values()))["bundled"] - won["other"] for story in wins]
    print_row("Stories", sum(lead > 0 for lead in leads), sum(lead < 0 for lead in leads), leads.count(0))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
