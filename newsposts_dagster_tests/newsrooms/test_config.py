import pytest

from newsposts_dagster.config import parse_config
from newsposts_dagster.core.errors import BadUsage

GROUP = """\
editors:
  - {name: ann, slack: U0ANN}
  - {name: cy, newsrooms: [sport]}
slack: {token: xoxb-1, channel: C0DAILY}
timezone: Europe/London
digest: {title: Daily}
sources: [https://example.com/daily]
channels: {box: {kind: outbox}}
newsrooms:
  sport:
    sources: [https://example.com/sport]
    channels: {scores: {kind: outbox}}
    slack: {channel: C0SPORT}
    timezone: Europe/Berlin
  arts:
    digest: off
"""


def parsed(text):
    return parse_config(text.encode(), {})


def names(editors):
    return [editor.name for editor in editors]


def test_a_newsroom_inherits_all_but_sources_and_channels_and_mappings_merge():
    main, sport, arts = parsed(GROUP).all_newsrooms.values()
    assert [each.newsroom for each in (main, sport, arts)] == ["main", "sport", "arts"]
    assert (sport.slack.token.get_secret_value(), sport.slack.channel) == ("xoxb-1", "C0SPORT")
    assert (list(sport.channels), sport.timezone, sport.digest.title) == (["scores"], "Europe/Berlin", "Daily")
    assert (arts.sources, arts.channels, arts.timezone, arts.digest) == ([], {}, "Europe/London", None)


def test_each_newsroom_has_only_its_own_editors():
    config = parsed(GROUP + "    editors: [{name: di}]\n")
    assert [names(each.editors) for each in config.all_newsrooms.values()] == [["ann"], ["ann", "cy"], ["di"]]
    assert names(config.everyone) == ["ann", "cy", "di"]


def test_an_empty_main_is_left_out_and_may_hold_settings_that_are_not_whole():
    config = parsed("slack: {token: xoxb-1}\nnewsrooms: {sport: {slack: {channel: C0SPORT}}}")
    assert list(config.all_newsrooms) == ["sport"]


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("Europe/Berlin", "Europe/Berlinn", "line 14: newsrooms.sport.timezone: unknown time zone"),
        ("Europe/London", "Europe/Londn", "line 5: timezone: unknown time zone"),
        ("{channel: C0SPORT}", "{chanel: C0SPORT}", "line 13: newsrooms.sport.slack.chanel: unknown key"),
        ("[sport]", "[spot]", 'line 3: editors[1].newsrooms: no newsroom is named "spot"; did you mean "sport"?'),
        ("  arts:", "  main:", 'line 15: newsrooms.main: "main" is the top level'),
        ("  arts:", "  Arts & more:", "line 15: newsrooms.Arts & more: a newsroom's name starts with"),
        ("digest: off", "public_url: https://a.example", "line 16: newsrooms.arts.public_url: is the same for every"),
        ("digest: off", "editors: [{name: ann}]", 'line 16: newsrooms.arts.editors[0]: "ann" needs the same'),
        ("digest: off", "editors: [{name: al, slack: U0ANN}]", 'is the Slack id of "ann" too'),
        ("digest: off", "editors: []\n    channels: {a: {kind: outbox}}", "line 16: newsrooms.arts.editors: nobody"),
    ],
)
def test_a_fault_is_reported_at_the_line_that_holds_it(old, new, fault):
    with pytest.raises(BadUsage) as raised:
        parsed(GROUP.replace(old, new))
    assert fault in str(raised.value)


def test_a_fault_in_an_inherited_value_names_the_newsroom_and_the_inherited_line():
    with pytest.raises(BadUsage, match=r"line 2: newsrooms\.sport\.slack\.alerts: must be the channel's id"):
        parsed("slack:\n  alerts: general\n  token: xoxb-1\nnewsrooms:\n  sport: {slack: {channel: C0SPORT}}")


def test_an_editor_cannot_be_put_in_a_newsroom_whose_own_list_leaves_them_out():
    with pytest.raises(BadUsage, match='list "cy" there too'):
        parse_config(GROUP.replace("  sport:\n", "  sport:\n    editors: [{name: di}]\n").encode(), {})
