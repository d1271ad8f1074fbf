import re
import shutil

import pytest
import yaml

from newsposts_dagster.config import load_config
from newsposts_dagster.review.access import Actor
from newsposts_dagster_tests.drafting.articles import SUMMARY, TITLE, answer
from newsposts_dagster_tests.fakes.photos import FakePhotos
from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.newsroom import REPOSITORY


@pytest.mark.parametrize("example", sorted((REPOSITORY / "examples").glob("*.yaml")), ids=lambda path: path.stem)
def test_each_example_is_a_valid_config_that_has_work_to_do(example, tmp_path):
    shutil.copy(example, tmp_path / "newsposts.yaml")
    names = re.findall(r"\$\{(\w+)\}", example.read_text())
    (tmp_path / ".env").write_text("".join(f"{name}=example-value-of-{name}\n" for name in names))
    config = load_config(tmp_path)
    assert (config.channels and config.editors) or config.digest


@pytest.mark.parametrize(
    ("name", "silent", "posted"),
    [
        ("social-desk", False, ["bluesky", "linkedin", "mastodon"]),
        ("wordpress", False, ["blog"]),
        ("wordpress", True, []),
        ("news-site", False, ["mastodon", "site"]),
        ("news-site", True, ["site"]),
    ],
)
def test_an_example_takes_a_story_to_its_channels(room, site, model, request, name, silent, posted):
    """Each service is swapped for its fake. The review hours go, so that it passes on a Sunday."""
    example = yaml.safe_load((REPOSITORY / f"examples/{name}.yaml").read_text())

    def faked(keys, fake):
        request.addfinalizer(fake.__exit__)
        return keys | {key: value for key, value in fake.settings.items() if key != "status"}

    channels = {name: faked(keys, PLATFORMS[keys["kind"]]()) for name, keys in example["channels"].items()}
    example |= {"sources": room.written["sources"], "channels": channels, "model": example["model"] | model.settings}
    example.get("review", {}).pop("hours", None)
    if "slack" in example:
        example["slack"] = request.getfixturevalue("slack").settings
    if "articles" in example:
        example["articles"]["photos"] = faked(example["articles"]["photos"], FakePhotos("pexels"))
    if "site" in channels:
        channels["site"]["url"], site.pages["/news/dover-reopens/"] = f"{site.url}/news", "Built"
    room.configure(**example, duplicates={"sentence_model": "off"})
    model.script = [answer()] * any("article" in channel.takes for channel in room.config.channels.values())
    item = room.story(TITLE, SUMMARY)
    if silent:
        room.tamper("UPDATE reviews SET deadline = now()")
    else:
        room.decide(item, actor=Actor("desk", example["editors"][0]["name"]))
    room.settle()
    room.publish()
    assert [(post.channel, post.state) for post in room.posts] == [(channel, "published") for channel in posted]
