"""Each file in examples/, with fakes for its services, and what it posts."""

import re
import shutil
from contextlib import ExitStack
from datetime import timedelta

import pytest

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.config import load_config
from newsposts_dagster.core.bounded_yaml import load_yaml
from newsposts_dagster.core.clock import now
from newsposts_dagster.runtime.health.unused_settings import examine_settings
from newsposts_dagster.store.revisions import load_revision
from newsposts_dagster_tests.channels.clipped import come_back, drafted_clips, offer, serving_files
from newsposts_dagster_tests.digest.conftest import Days, sound_reply
from newsposts_dagster_tests.drafting.articles import SUMMARY, TITLE, answer
from newsposts_dagster_tests.fakes.mail import SmtpServer
from newsposts_dagster_tests.fakes.photos import FakePhotos
from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.newsroom import REPOSITORY

EXAMPLES = REPOSITORY / "examples"
ARTICLE = "The harbour master said that no ship was damaged."


def test_every_example_is_tested_here():
    """The rest are run by real_servers/test_hugo.py, newsrooms/test_example.py and defs/test_own_dagster.py."""
    tested = {"clips", "news-site", "social-desk", "trends-digest", "wordpress"}
    assert {path.stem for path in EXAMPLES.iterdir()} == tested | {"hugo-site", "three-papers", "own-dagster"}


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_each_example_is_a_valid_config_whose_settings_all_count(example, tmp_path):
    shutil.copy(example, tmp_path / "newsposts.yaml")
    names = re.findall(r"\$\{(\w+)\}", example.read_text())
    (tmp_path / ".env").write_text("".join(f"{name}=example-value-of-{name}\n" for name in names))
    config = load_config(tmp_path)
    for each in config.all_newsrooms.values():
        assert (each.channels and each.editors) or each.digest
        assert list(examine_settings(each)) == []


@pytest.fixture
def example(room, model, request):
    """Loads an example and returns its platforms. The review hours go, so that it passes on a Sunday."""

    def load(name, **changes):
        keys, fakes = load_yaml((EXAMPLES / f"{name}.yaml").read_text(), as_text=True), {}
        for channel, own in keys.get("channels", {}).items():
            video = "-video" * (name == "clips" and own["kind"] == "facebook")
            fakes[channel] = fake = stack.enter_context(PLATFORMS[own["kind"] + video]())
            kept = {key: value for key, value in own.items() if "${" not in value}
            keys["channels"][channel] = kept | {key: value for key, value in fake.settings.items() if key != "status"}
        if "site" in fakes:
            keys["channels"]["site"]["url"] = f"{room.site.url}/news"
            room.site.pages["/news/dover-reopens/"] = "Built"
        if "sources" in keys:
            keys["sources"] = [keys["sources"][-1] | {"url": room.site.feed_url()}]
        if "slack" in keys:
            keys["slack"] = request.getfixturevalue("slack").settings
        if "articles" in keys:
            keys["articles"]["photos"] = stack.enter_context(FakePhotos("pexels")).settings
        keys.get("review", {}).pop("hours", None)
        keys["model"] = keys["model"] | model.settings if "model" in keys else None
        room.configure(**keys | changes, duplicates={"sentence_model": "off"})
        return fakes

    with ExitStack() as stack:
        yield load


def approve(room, item):
    room.decide(item, actor=Actor("desk", room.config.editors[0].name))
    room.settle()
    room.publish()


@pytest.mark.parametrize("with_model", [True, False])
def test_social_desk(room, model, example, slack, with_model):
    fakes = example("social-desk", **{} if with_model else {"model": None})
    said = "Ferries are sailing again."
    model.script = [{"mastodon": f"{said} #Dover #Ferries", "bluesky": said, "linkedin": said}]
    item = room.story(TITLE, SUMMARY)
    link, drafts = room.item(item).link, load_revision(room.db, room.item(item).revision_id).drafts
    approve(room, item)
    body = said if with_model else f"{TITLE}\n\nFerries are sailing again after 3 days of high winds."
    assert {name: fake.texts for name, fake in fakes.items()} == {
        "mastodon": [f"{body}{' #Dover #Ferries' * with_model} {link}"],
        "bluesky": [body],
        "linkedin": [body],
    }
    assert [(drafts[name].link, drafts[name].card.title) for name in ("bluesky", "linkedin")] == [(link, TITLE)] * 2
    assert (len(model.prompts), [draft.findings for draft in drafts.values()]) == (with_model, [()] * 3)
    assert ("at most 2 hashtags" in str(model.prompts), "people who work" in str(model.prompts)) == (with_model,) * 2


def test_a_headline_keeps_to_the_limit_on_hashtags(room, example):
    fakes = example("social-desk", model=None)
    approve(room, room.story("#MeToo, #TimesUp and #Oscars meet", ""))
    assert fakes["mastodon"].texts[0].startswith("#MeToo, #TimesUp and Oscars meet http")


@pytest.mark.parametrize("silent", [False, True])
def test_wordpress(room, model, example, silent):
    blog, model.script = example("wordpress")["blog"], [answer()]
    item = room.story(TITLE, SUMMARY)
    if silent:
        room.tamper("UPDATE reviews SET deadline = now()")
        room.settle()
        assert (blog.posts, room.posts) == ({}, [])
        return
    approve(room, item)
    [post] = blog.posts.values()
    assert (post["status"], post["title"]) == ("draft", answer()["headline"])
    assert all(words in post["content"] for words in (ARTICLE, "reviewed by desk", "Ada Lens on Pexels"))


@pytest.mark.parametrize("silent", [False, True])
def test_news_site(room, model, example, silent):
    fakes, model.script = example("news-site"), [answer()]
    item = room.story(TITLE, SUMMARY)
    if silent:
        room.tamper("UPDATE reviews SET deadline = now()")
        room.settle()
    else:
        approve(room, item)
    body = fakes["site"].page("content/news/dover-reopens.md")["body"]
    assert ARTICLE in body and ("No editor has reviewed it" if silent else "reviewed by Sam Reed") in body
    links = [text.split()[-1] for text in fakes["mastodon"].texts]
    assert links == ([] if silent else [f"{room.site.url}/news/dover-reopens/"])


def test_clips(room, example):
    """clips/test_cadence.py reads its timetable. Here each time is chosen, so that nothing waits."""
    fakes = example("clips")
    with serving_files(room):
        [item] = drafted_clips(room, [clip := offer(room, "Ships are moving again")])
        room.decide(item, send_at=now() - timedelta(seconds=1))
        for _ in range(3):
            come_back(room)
    posted = {name: [(text, fake.digest_of(id)) for id, text in fake.live.items()] for name, fake in fakes.items()}
    assert posted == {
        name: [("Ships are moving again", clip.file.stem)] for name in ("youtube", "instagram", "facebook")
    }


def test_trends_digest(room, model, example):
    days = Days(room)
    model.default_reply = lambda asked: sound_reply(asked) | {"category": "Hardware"}
    with SmtpServer(room.path) as smtp:
        sender = {"from": "Tech trends <digest@example.com>"}
        example("trends-digest", timezone=room.config.timezone, email=smtp.settings() | sender)
        days.news("Chip plant opens", "Best laptop deal", days_ago=1)
        days.job()
    [mail] = smtp.inbox
    text = mail.get_body("plain").get_content()
    assert (mail["To"], mail["Subject"].startswith("Tech trends")) == ("you@example.com", True)
    assert ("Chip plant opens" in text, "hardware" in text.lower(), "laptop" in text) == (True, True, False)
