"""examples/three-papers.yaml, with fakes for its services, from the feeds to the posts."""

from contextlib import ExitStack

from newsposts_dagster.core.bounded_yaml import load_yaml
from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.newsroom import REPOSITORY

HERALD, VOICE, MERCURY = "harbour-herald", "valley-voice", "moor-mercury"
OWN_STORIES = {"herald": "Port reopens", "voice": "Library opens late", "mercury": "Sheep fair returns"}
POLICE = "Driver is charged"


def test_three_papers_post_their_own_stories_and_a_senior_chooses_where_a_shared_one_goes(room, site, model, slack):
    keys = load_yaml((REPOSITORY / "examples/three-papers.yaml").read_text(), as_text=True)
    sections, fakes = keys.pop("newsrooms"), {}
    keys |= {
        "model": keys["model"] | model.settings,
        "slack": {key: slack.settings[key] for key in ("token", "api_url")},
    }
    with ExitStack() as stack:
        for paper, section in sections.items():
            slack.channels.add(section["slack"]["channel"])
            section["sources"] = [source | {"url": site.feed_url(source["name"])} for source in section["sources"]]
            for name, own in section["channels"].items():
                fakes[paper, name] = fake = stack.enter_context(PLATFORMS[own["kind"]]())
                own |= fake.settings
        room.configure(**keys, sources=[], channels={}, newsrooms=sections, duplicates={"sentence_model": "off"})
        papers = {name: room.add_newsroom(name, **section) for name, section in sections.items()}
        links = {
            title: site.publish(title, feed=feed).link for feed, title in (OWN_STORIES | {"police": POLICE}).items()
        }
        for paper in papers.values():
            paper.poll()

        def tick(paper, title, member):
            channel = sections[paper]["slack"]["channel"]
            [card] = [card for card in slack.cards if card["channel"] == channel and title in slack.shown(card)]
            slack.react(card, member)

        tick(HERALD, "Port reopens", "U0HARBOUR")
        tick(HERALD, POLICE, "U0GROUPED")
        tick(VOICE, "Library opens late", "U0INLAND")
        tick(VOICE, POLICE, "U0INLAND")  # not a senior
        tick(MERCURY, "Sheep fair returns", "U0HARBOUR")  # another paper's editor
        tick(MERCURY, POLICE, "U0GROUPED")
        for name, paper in papers.items():
            paper.configure(channels={key: own | {"min_gap": "0s"} for key, own in sections[name]["channels"].items()})
            paper.settle()

    def posts(*titles, link=True):
        return {f"Just in: {title}" + f" {links[title]}" * link for title in titles}

    assert len(slack.cards) == 6
    assert {where: set(fake.texts) for where, fake in fakes.items()} == {
        (HERALD, "mastodon"): posts("Port reopens", POLICE),
        (HERALD, "bluesky"): posts("Port reopens", POLICE, link=False),
        (VOICE, "mastodon"): posts("Library opens late"),
        (MERCURY, "bluesky"): posts(POLICE, link=False),  # the link is in its card
    }
    neighbourly = [str(prompt) for prompt in model.prompts if "warm and neighbourly" in str(prompt)]
    assert len(neighbourly) == 2 and not any("Port reopens" in prompt for prompt in neighbourly)
