import runpy

import pytest

from newsposts_dagster.config import load_config, variables
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster_tests.newsroom import REPOSITORY

GOOD = """\
sources:
  - https://a.example/feed.xml
editors:
  - {name: Zoë}
channels:
  toots:
    kind: mastodon
    url: https://social.example
    token: ${TOOT_TOKEN}
    language: no
"""


def load(folder, text, encoding="utf-8"):
    (folder / "newsposts.yaml").write_bytes(text.encode(encoding))
    (folder / ".env").write_text("TOOT_TOKEN=s3cret-t0ken$\n", encoding="utf-8-sig")
    return load_config(folder)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    config = load(tmp_path, f"\n{GOOD}".replace("\n", newline), encoding)
    channel = config.channels["toots"]
    assert (config.editors[0].name, channel.language, channel.token.get_secret_value()) == (
        "Zoë",
        "no",
        "s3cret-t0ken$",
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sources", "sorces", 'line 1: sorces: unknown key; did you mean "sources"?'),
        ("language", "langage", 'line 10: channels.toots.langage: unknown key; did you mean "language"?'),
        ("kind: mastodon", "kind: mastadon", 'line 7: channels.toots.kind: unknown kind "mastadon"; did you mean "m'),
        ("language: no", "min_gap: 5 mins", 'line 10: channels.toots.min_gap: "5 mins" is not a duration'),
        ("language: no", "visibility: pubic", 'did you mean "public"?'),
        ("language: no", "sources: [b.example/feed.xml]", 'did you mean "a.example/feed.xml"?'),
        ("language: no", "kind: outbox", "line 10: channels.toots.kind: this key is given twice"),
        ("language: no", "hashtags: [no-dash]", 'line 10: channels.toots.hashtags: "no-dash" is not a hashtag'),
        ("TOOT_TOKEN", "OTHER", "line 9: channels.toots.token: OTHER is not set"),
        ("    token: ${TOOT_TOKEN}\n", "", "line 6: channels.toots.token: is required"),
        ("https://social", "http://social", "line 8: channels.toots.url: must start with https://"),
        ("https://a.example", "a.example", "line 2: sources[0].url: must be a full address"),
        ("  - {name: Zoë}\n", "", "editors: nobody could approve"),
        ("    kind", "\tkind", "line 7: not valid YAML"),
        ("sources:", "timezone: Europe/Berln\nsources:", 'did you mean "Europe/Berlin"?'),
    ],
)
def test_a_fault_is_reported_with_its_line_and_a_way_out(tmp_path, old, new, message):
    with pytest.raises(BadUsage) as raised:
        load(tmp_path, GOOD.replace(old, new, 1))
    assert message in str(raised.value)
    assert "s3cret" not in str(raised.value)


def test_another_encoding_is_named_as_the_cause(tmp_path):
    with pytest.raises(BadUsage, match=r"line 4: .*save the file as UTF-8"):
        load(tmp_path, GOOD, "cp1252")


def test_channels_can_share_settings_by_anchor(tmp_path):
    config = load(tmp_path, GOOD.replace("toots:", "toots: &base") + "  more: {<<: *base, language: de}\n")
    assert (config.channels["more"].url, config.channels["more"].language) == ("https://social.example", "de")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_env_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / ".env").write_bytes("FIRST_KEY=café\r\nSECOND_KEY=b\r\n".encode(encoding))
    found = variables(tmp_path)
    assert (found["FIRST_KEY"], found["SECOND_KEY"]) == ("café", "b")


def test_the_configuration_page_is_up_to_date():
    generator = runpy.run_path(str(REPOSITORY / "docs/generate_configuration.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "run docs/generate_configuration.py"


def test_every_unset_variable_is_named_at_once(tmp_path):
    (tmp_path / "newsposts.yaml").write_text("model: {api_key: '${UNSET_ONE}'}\nslack: {token: '${UNSET_TWO}'}")
    with pytest.raises(BadUsage, match=r"line 1.*UNSET_ONE is not set.*\n.*line 2.*UNSET_TWO is not set"):
        load_config(tmp_path)
