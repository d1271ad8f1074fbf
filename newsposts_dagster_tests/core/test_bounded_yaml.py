import pytest
import yaml

from newsposts_dagster.channels.platforms.site.files import read_page
from newsposts_dagster.config import load_config
from newsposts_dagster.core.bounded_yaml import TooLarge, load_yaml
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.drafting.articles.markdown_file import read_article_file
from newsposts_dagster.runtime.home import Home


def _layers(first, form, times=9, layers=9):
    lines = [f"a{n + 1}: &a{n + 1} {form.replace('X', ', '.join([f'*a{n}'] * times))}" for n in range(layers)]
    return "\n".join([f"a0: &a0 {first}", *lines, ""])


MERGES = _layers("{k: v}", "{<<: [X]}")
BOMBS = {
    "merges": MERGES,
    "empty merges": _layers("{}", "{<<: [X]}"),
    "aliases": _layers("[v]", "[X]"),
    "aliases as keys": _layers("[v]", "{[X]: v}"),
    "a long value, repeated": _layers("v" * 10_000, "[X]", layers=3),
    "a chain of aliases": _layers("[v]", "[X]", times=1, layers=1000),
    "an alias inside itself": "a: &a [*a]\n",
    "brackets": "a: " + "[" * 500_000 + "\n",
    "dashes": "a:\n" + "- " * 400_000 + "\n",
    "many values": "a: [" + "v," * 400_000 + "]\n",
    "a number in base 60": "a: 1" + ":1" * 400_000 + "\n",
}


@pytest.mark.parametrize("bomb", BOMBS.values(), ids=BOMBS)
def test_yaml_that_stands_for_too_much_is_refused(tmp_path, bomb):
    (tmp_path / "newsposts.yaml").write_text(bomb)
    with pytest.raises(BadUsage, match=r"newsposts.yaml (holds|nests) .*, at line \d|nesting depth"):
        load_config(tmp_path)
    with pytest.raises((TooLarge, yaml.YAMLError), match=r"holds|nest"):
        load_yaml(bomb)


@pytest.mark.parametrize("name", ["newsposts.yaml", ".env"])
def test_a_huge_file_is_refused_unread(tmp_path, name):
    (tmp_path / "newsposts.yaml").touch()
    with (tmp_path / name).open("wb") as file:
        file.truncate(10**11)
    with pytest.raises(BadUsage, match=f"{name} is larger than the limit"):
        load_config(tmp_path)


def test_variables_cannot_multiply_a_file(tmp_path):
    (tmp_path / ".env").write_text(f"LONG={'v' * 19_000}")
    (tmp_path / "newsposts.yaml").write_text(_layers("'${LONG}'", "[X]", layers=4))
    with pytest.raises(BadUsage, match="its variables make the file larger"):
        load_config(tmp_path)


def test_ordinary_anchors_and_merges_load(tmp_path):
    text = """\
editors: [{name: desk}]
channels:
  a: &a {kind: outbox, max_length: 100, hashtags: &tags [ports]}
  b: &b {<<: *a, max_length: 200, language: de}
  c: {<<: [*b, *a], hashtags: *tags, language: fr}
"""
    (tmp_path / "newsposts.yaml").write_text(text)
    last = load_config(tmp_path).channels["c"]
    assert (last.max_length, last.hashtags, last.language) == (200, ["ports"], "fr")
    assert load_yaml(text) == yaml.safe_load(text)


@pytest.mark.parametrize("bomb", ["merges", "aliases", "dashes"])
def test_a_homes_dagster_settings_and_front_matter_are_bounded_too(room, bomb):
    (room.path / "dagster.yaml").write_text(BOMBS[bomb])
    with pytest.raises(BadUsage, match=r"dagster.yaml (holds|nests)"):
        Home(room.path, room.config, room.store).environment()
    (article := room.path / "article.md").write_text(f"---\n{BOMBS[bomb]}---\n# Title\n\nText\n")
    with pytest.raises(Refused, match=r"front matter (holds|nests)"):
        read_article_file(article)
    assert read_page(article.read_bytes()) == {}


def test_pause_works_while_the_config_is_refused(room):
    room.approved()
    (room.path / "newsposts.yaml").write_text(MERGES)
    paused = room.cli("pause")
    assert "Paused every channel" in paused.stdout + paused.stderr
    room.publish()
    assert room.states == ["scheduled"]
