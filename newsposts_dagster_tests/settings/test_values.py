"""What people type, and what is made of it."""

from datetime import date, timedelta

import pytest

from newsposts_dagster.config import load_config
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.runtime.health.unused_settings import examine_settings

ENV = "TWO=2\nNO=no\nEMPTY=\nTOOT_TOKEN=s3cret-t0ken\n"
MASTODON = "kind: mastodon\n    url: https://social.example\n    token: ${TOOT_TOKEN}"
SITE = "kind: site\n    repo: /srv/site.git"
MODEL = "model: {api_key: a-key}\n"
SMTP = "email:\n  from: a@example.com\n  smtp:\n    host: mail.example\n    "
FEED = "sources:\n  - url: https://a.example/feed\n    "


def channel(line, kind=MASTODON):
    return f"editors: [{{name: desk}}]\nchannels:\n  c:\n    {kind}\n    {line}\n"


def load(folder, text):
    (folder / "newsposts.yaml").write_text(text, encoding="utf-8")
    (folder / ".env").write_text(ENV)
    return load_config(folder)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("hashtags: 2", 2),
        ('hashtags: "2"', 2),
        ("hashtags: ${TWO}", 2),
        ("hashtags: 0", 0),
        ("hashtags: no", 0),
        ("hashtags: false", 0),
        ("hashtags: news", ["news"]),
        ('hashtags: "#news, #Tech #tech"', ["news", "tech"]),
        ("hashtags: [no, G7]", ["no", "G7"]),
        ("language: no", "no"),
        ("language: pt_br", "pt-BR"),
        ("language: ger", "de"),
        ("language: tl", "tl"),
        ("language: ${EMPTY}", None),
        ("max_length: 0100", 100),
        ("max_per_day: ${TWO}", 2),
        ("include_link: ${NO}", False),
        ("utm: ${NO}", False),
        ("min_gap: 0", timedelta(0)),
        ("min_gap: 1h 30m", timedelta(minutes=90)),
        ("tone: # to be decided", None),
    ],
)
def test_a_channel_takes_a_value_as_it_was_meant(tmp_path, line, value):
    read = getattr(load(tmp_path, channel(line)).channels["c"], line.partition(":")[0])
    assert (read, type(read)) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "read", "value"),
    [
        ("relevance: off", lambda config: config.relevance, None),
        ("duplicates: {sentence_model: false}", lambda config: config.duplicates.sentence_model, "off"),
        ("duplicates: {judge: no}", lambda config: config.duplicates.judge, "off"),
        ("since: 2027-03-01", lambda config: config.since, date(2027, 3, 1)),
        ("trusted_hosts: ['[::1]', 'Wiki:8080']", lambda config: config.trusted_hosts, ["::1", "wiki:8080"]),
        ("editors: [{name: 007}]", lambda config: config.editors[0].name, "007"),
        ("digest: {title: 2027-03-01, send_at: 1:30}", lambda config: str(config.digest.send_at), "01:30:00"),
        (FEED + "exclude: [no, 010, 1:30]", lambda config: config.sources[0].exclude, ["no", "010", "1:30"]),
        (FEED + "include: 1,000 jobs", lambda config: config.sources[0].include, ["1,000 jobs"]),
    ],
)
def test_other_sections_take_a_value_as_it_was_meant(tmp_path, text, read, value):
    assert read(load(tmp_path, text)) == value


REFUSED = [
    (channel("hashtags: -1"), "line 7: channels.c.hashtags: as a limit, it must be a whole number"),
    (channel("hashtags: 2.5"), "hashtags: as a limit"),
    (channel("hashtags: 2027"), "hashtags: as a limit"),
    (channel("hashtags: [2]"), "line 7: channels.c.hashtags: #2 would not work as a hashtag"),
    (channel("hashtags: yes"), "hashtags: must be a list to add"),
    (channel("hashtags: #news #tech"), "line 7: channels.c.hashtags: has no value, since # starts a comment"),
    (channel("hashtags:\n      - #news"), "line 8: channels.c.hashtags[0]: has no value"),
    (channel(f"hashtags: [{'a' * 480}]"), "hashtags: leaves no room for a post"),
    (channel("language: German"), 'line 7: channels.c.language: "German" is not a language tag'),
    (channel("language: jp"), "is not a language tag"),
    (channel("language: yes"), "is not a language tag"),
    (channel("language: en, de"), "is not a language tag"),
    (channel("tone: no"), 'tone: takes a description in words, not "no"'),
    (channel("tone: 5"), "tone: takes a description in words"),
    (channel("tone: [dry, short]"), "tone: must be text"),
    (channel("max_length: 20"), "line 7: channels.c.max_length: leaves no room for a post"),
    (channel("max_length: 1.000"), 'max_length: "1.000" could be 1 or 1000'),
    (channel("max_length: 150", SITE), "max_length: counts characters, and no article fits"),
    (channel("max_per_day: yes"), "max_per_day: must be a whole number"),
    (channel("max_per_day: 0"), "max_per_day: must be greater than or equal to 1"),
    (channel(f"max_per_day: {10**30}"), "max_per_day: must be an ordinary number"),
    (channel("include_link: 2"), "include_link: must be true or false"),
    (channel("utm: news"), "utm: must be true, false, or tags"),
    (channel("utm: {campaign: }"), "utm.campaign: needs a word"),
    (channel("timeout: 0s"), "timeout: must be longer than 0s"),
    (channel("delay: -1h"), 'delay: "-1h" is not a duration'),
    (channel("min_gap: 1:30"), 'min_gap: "1:30" is not a duration'),
    (channel("min_gap: 5"), 'min_gap: "5" is not a duration'),
    (channel("like: site", "kind: outbox"), "like: an outbox takes short posts"),
    (channel("wording: {reviewed: 'Von {name}'}", SITE), "wording.reviewed: readers would see {name}"),
    (channel("wording: {generated: false}", SITE), "wording.generated: readers would see"),
    (channel("account: me", "kind: instagram\n    token: t"), "account: is not in the right form. The account's"),
    (channel("").replace("${TOOT_TOKEN}", "$TOOT_TOKEN"), "line 6: channels.c.token: write a variable as ${NAME}"),
    (channel("tone: ${TONE:-dry}"), "tone: write a variable as ${NAME}"),
    (channel("tone: !env TONE"), "tone: starts with !"),
    (channel("tone: {{ tone }}"), "tone: starts with a brace"),
    (channel("").replace("example", "example/?lang=en"), "url: must end before any ?"),
    ("max_age: 0s", "max_age: must be longer than 0s"),
    ("max_age: 1M", 'max_age: "1M" could be minutes or months'),
    ("poll_every: 0", "poll_every: must be longer than 0s"),
    ("since: 0", "since: must be a date written year first"),
    ("since: 20270301", "since: must be a date written year first"),
    ("since: 0227-03-01", "since: must be a date written year first"),
    ("public_url: https://desk.example/#top", "public_url: must end before any ?"),
    ("trusted_hosts: http://wiki.internal/", "trusted_hosts[0]: must be one host's name"),
    ("trusted_hosts: [10.0.0.0/8]", "must be one host's name"),
    ("trusted_hosts: '*.internal'", "must be one host's name"),
    ("editors: [{name: ' '}]", "editors[0].name: is empty"),
    ("editors: [{name: a, slack: '@ann'}]", "editors[0].slack: must be a member id"),
    ("editors: [{name: a, slack: C0123456789}]", "editors[0].slack: must be a member id"),
    ("editors: [{name: a, email: ann}]", "editors[0].email: must be one email address"),
    ("slack: {token: t, channel: C0123}\ndigest: {slack: '#news'}", "digest.slack: must be the channel's id"),
    ('digest: {title: "a\\nb"}', "digest.title: must be one line"),
    ("sources: ['https://a.example/feed https://b.example/feed']", "sources[0].url: must be one address"),
    ("sources: ['https://me:s3cret/x@a.example/feed']", "sources[0].url: has a host or port that cannot be read"),
    (FEED + "exclude: deal, sponsored", "line 3: sources[0].exclude: holds a comma"),
    (FEED + "include: ${EMPTY}", "sources[0].include[0]: is empty"),
    (FEED + "include: AI\n    exclude: ai", 'sources[0].exclude: "ai" is in `include` too'),
    (FEED + "name: imported", 'sources[0].name: "imported" marks stories'),
    (FEED + "weight: 1,5", "weight: must be a number"),
    ("sources: [{kind: hackernews, min_engagement: inf}]", "min_engagement: must be an ordinary number"),
    (MODEL + "relevance: true", "relevance.brief: takes a description in words"),
    ("duplicates: {sentence_model: true}", "sentence_model: must name a model"),
    ("model: {max_usd_per_day: $2}", "max_usd_per_day: must be a number with no unit"),
    ("model: {max_tokens: 16.000}", '"16.000" could be 16 or 16000'),
    ("model: {timeout: 0s}", "model.timeout: must be longer than 0s"),
    ("model: {max_tokens: 4}", "model.max_tokens: must be greater"),
    (FEED + "every: 0m", "sources[0].every: must be longer than 0s"),
    ("sources: [{kind: googlenews, language: jp}]", "is not a language tag"),
    ("sources: [{kind: googlenews, when: 0d}]", "when: is not in the right form"),
    ("review: {timeout: 0s}", "line 1: review.timeout: leaves no time to approve"),
    ("slack: {token: t, channel: general}", "slack.channel: must be the channel's id"),
    ("slack: {token: xapp-1, channel: C0123}", "slack.token: is an app-level token"),
    (channel("commit_email: desk", SITE), "commit_email: is not in the right form"),
    (SMTP + "ca_file: ca.pem", "line 5: email.smtp.ca_file: must be a full path"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message[:60] for _, message in REFUSED])
def test_a_value_that_cannot_be_what_was_meant_is_refused_with_one_reason(tmp_path, text, message):
    with pytest.raises(BadUsage) as raised:
        load(tmp_path, text)
    [fault] = str(raised.value).splitlines()
    assert message in fault and "s3cret" not in fault


@pytest.mark.parametrize(
    ("text", "key", "reason"),
    [
        (channel("grace: 1h", SITE), "channels.c.grace", "publish_labelled"),
        (channel("max_length: 400", "kind: outbox\n    like: x"), "channels.c.max_length", "allows only 280"),
        (channel("tone: dry"), "channels.c.tone", "no `model`"),
        (channel("sources: []", "kind: youtube\n    token: t"), "channels.c.sources", "only submitted clips"),
        (channel("") + "articles: {words: 300}", "articles", "no channel takes articles"),
        ("duplicates: {judge_limit: 5}", "duplicates.judge_limit", "`judge` is off"),
        ("digest: {categories: [AI]}", "digest.categories", "only a model"),
    ],
)
def test_doctor_names_a_setting_that_does_nothing(tmp_path, text, key, reason):
    [found] = examine_settings(load(tmp_path, text))
    assert (found.subject, found.level) == (key, "warning") and reason in found.detail
