"""For each documented setting: a value, a scene, and what must come of it."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from newsposts_dagster.core.clock import now
from newsposts_dagster_tests.fakes import news_apis as apis
from newsposts_dagster_tests.settings.scenes import Scene


@dataclass
class Case:
    section: str
    settings: str  # YAML, without the outer braces
    scene: object
    shows: tuple  # regular expressions
    hides: tuple = ()
    through: str = ""  # keys that the scene fills in from a fake, without which nothing would arrive there

    def __post_init__(self):
        self.shows, self.hides = ((each,) if isinstance(each, str) else each for each in (self.shows, self.hides))


def _hours(first, last):
    """A span of the clock, in hours from now."""
    return "-".join(f"{now() + timedelta(hours=hours):%H:%M}" for hours in (first, last))


POST = r"posted <Port reopens after storm\n\nShips are moving again\."
CLIP = "posted <Ships are moving again"
WAITS = ("published <Port reopens", "scheduled <Rail strike")
APP = "client_id client_secret sign_in_url api_url"
BACK = "redirect_url: 'https://desk.example/back'"
SENT_BACK = "'redirect_uri': 'https://desk.example/back'"
WORDING = """on_timeout: publish_labelled, wording: {reviewed: 'Geprüft von {editor}', generated: Ungeprüft,
    human: Von Hand, corrected: 'Korrigiert am {date}', retracted: 'Entfernt am {date}',
    sources: Quellen, photo: Bild}"""
IN_GERMAN = ("Geprüft von desk", "Ungeprüft", "Von Hand", r"Korrigiert am \d{4}", "Quellen", "Bild")

CHANNELS = [
    Case(
        "channels.mastodon",
        "hashtags: [Ports, G7], utm: {campaign: news}, language: pt_br, visibility: unlisted",
        Scene.posted,
        (
            rf"{POST} #Ports #G7 http\S+utm_source=mastodon\S+utm_campaign=news>",
            r"language\W+pt\b",
            r"visibility\W+unlisted",
        ),
        through="kind url token",
    ),
    Case("channels.mastodon", "hashtags: 2", Scene.posted, rf"{POST} http\S+>", "#"),
    Case(
        "channels.mastodon",
        "hashtags: 2, tone: dry as dust, language: de",
        Scene.posted_by_a_model,
        (r"posted <Port reopens after storm #Port #Storm http", "Tone: dry as dust", "in the language de"),
    ),
    Case("channels.mastodon", "max_length: 15, include_link: no", Scene.posted, "posted <Port reopens…>"),
    Case("channels.mastodon", "timeout: 0.3s, settle: 1h", Scene.posted_past_a_stall, "uncertain"),
    Case("channels.outbox", "like: x, max_length: 40, min_gap: 1h", Scene.second_post, WAITS),
    Case("channels.outbox", "max_per_day: 1", Scene.second_post, WAITS),
    Case("channels.outbox", "delay: 1h", Scene.second_post, "scheduled <Port", "published"),
    Case("channels.outbox", f"quiet_hours: '{_hours(-1, 3)}'", Scene.second_post, "scheduled <Port", "published"),
    Case(
        "channels.outbox",
        f"slots: ['{_hours(3, 4)[:5]}']",
        Scene.cards,
        (f"go out .*{_hours(3, 4)[:5]}", "post scheduled"),
    ),
    Case("channels.outbox", "sources: news", Scene.two_feeds, "Port reopens: pending", "Rovers win: pending"),
    Case(
        "channels.bluesky",
        "language: pt_br",
        Scene.posted,
        (POST, r"'langs': \['pt-BR'\]"),
        through="url handle password",
    ),
    Case("channels.facebook", "", Scene.posted, POST, through="page token"),
    Case("channels.facebook", BACK, Scene.posted_after_signing_in, (POST, SENT_BACK), through=APP),
    Case(
        "channels.linkedin",
        "api_version: 202612",
        Scene.posted,
        (POST, "(?i)version': '202612"),
        through="author token",
    ),
    Case(
        "channels.linkedin",
        f"{BACK}, extra_scopes: r_member_social",
        Scene.posted_after_signing_in,
        (POST, SENT_BACK, "'scope': '[^']*r_member_social"),
        through=APP,
    ),
    Case(
        "channels.x",
        "fields_parameter: post.fields",
        Scene.looked_up,
        "'post.fields'",
        "'tweet.fields'",
        through="token",
    ),
    Case("channels.x", BACK, Scene.posted_after_signing_in, (POST, SENT_BACK), through=APP),
    Case("channels.telegram", "hashtags: Ports", Scene.posted, f"{POST} #Ports http", through="token chat api_url"),
    Case("channels.discord", "settle: 1s", Scene.posted, POST, through="token channel_id api_url"),
    Case("channels.threads", "link_in: text", Scene.posted, f"{POST} http", through="token api_url"),
    Case("channels.threads", BACK, Scene.posted_after_signing_in, (POST, SENT_BACK), through=APP),
    Case("channels.webhook", "language: de", Scene.posted, (POST, "'language': 'de'"), through="url secret"),
    Case("channels.instagram", "hashtags: Ports, include_link: true", Scene.posted, f"{CLIP} #Ports>", through="token"),
    Case("channels.instagram", BACK, Scene.posted_after_signing_in, (CLIP, SENT_BACK), through=f"{APP} token_url"),
    Case(
        "channels.youtube",
        "privacy: unlisted, category: 22, made_for_kids: yes, synthetic_media: yes, include_link: true",
        Scene.posted,
        (
            f"{CLIP}>",
            "'privacyStatus': 'unlisted'",
            "'categoryId': '22'",
            "MadeForKids': True",
            "SyntheticMedia': True",
        ),
        through="token",
    ),
    Case("channels.youtube", BACK, Scene.posted_after_signing_in, (CLIP, SENT_BACK), through=f"{APP} token_url"),
    Case(
        "channels.wordpress",
        "status: draft, category: Ports & ships, format: article",
        Scene.article,
        ("'status': 'draft'", r"'categories': \[5\]", "no ship was damaged"),
        through="url user password",
    ),
    Case(
        "channels.wordpress",
        f"format: article, {WORDING}",
        Scene.articles_of_every_label,
        IN_GERMAN,
        "Drafted automatically",
    ),
    Case(
        "channels.site",
        WORDING,
        Scene.articles_of_every_label,
        (*IN_GERMAN, r"Entfernt am \d{4}"),
        "Drafted automatically",
    ),
    Case(
        "channels.site",
        """branch: live, path: src/news, images: public/img, format: mdx, url: 'https://news.example/n', user: robot,
         commit_name: Night Desk, commit_email: night@news.example, include_link: true, hashtags: 1""",
        Scene.article,
        (
            "Night Desk <night@news.example> live Publish",
            "b/src/news/dover-reopens.mdx",
            "image: /img/",
            "b/public/img/",
            "at https://news.example/n/dover-reopens/",
            r"\+- Kent County",
        ),
        r"\+- Transport",
        through="repo token",
    ),
    Case("channels.site", "timeout: 0.001s", Scene.article, "at None", "Publish"),
    Case("channels.instagram", "account: 1784001", Scene.posted, (CLIP, "GET /v[\\d.]+/1784001 ")),
    Case("channels.mastodon", "metrics: no, audit: no", Scene.read_back, r"measured \[\], audited \[\]"),
    Case("channels.x", "metrics: yes, audit: yes", Scene.read_back, r"measured \[1\], audited \[1\]"),
    Case("channels.outbox", "metrics: yes, settle: 1m", Scene.read_back, r"measured \[1\]"),
    Case("channels.site", "metrics: yes", Scene.read_back, r"measured \[1\]"),
]

ALL_THREE = "(?s)Story 1: pending.*Story 10: pending.*Story 100: pending"
SOURCES = [
    Case(
        "sources.feed",
        "include: [port, rail], exclude: deal",
        Scene.stories,
        ("Port reopens: pending", 'Rail deal agreed: filtered .*"deal"'),
        through="name url",
    ),
    Case("sources.feed", "include: rail", Scene.stories, ("Rail deal agreed: pending", "Port reopens: filtered")),
    Case("sources.feed", "every: 2m", Scene.polled_again, "2 requests"),
    Case(
        "sources.googlenews",
        "query: ports, when: 6h, language: de, country: AT",
        Scene.googled,
        ("Port reopens: pending", "ports when:6h", "'hl': 'de-AT', 'gl': 'AT'"),
        through="kind api_url",
    ),
    *(
        Case(
            f"sources.{fake.keys['kind']}",
            settings,
            partial(Scene.polled, fake=fake),
            shows,
            "Story 1: " * ("min_" in settings) or (),
            f"api_url {through}",
        )
        for fake, settings, shows, through in [
            (
                apis.FakeDevTo,
                "tag: Rust, top: 7, min_engagement: 5",
                ("Story 10: pending", "'tag': 'rust', 'top': '7'"),
                "",
            ),
            (
                apis.FakeGitHub,
                "language: Go, since: weekly, min_engagement: 5",
                ("Story 10: pending", "topic:llm language:go", f"created:>=?{now() - timedelta(days=8):%Y-%m}"),
                "query token",
            ),
            (apis.FakeHackerNews, "query: ports, min_engagement: 5", ("Story 10: pending", "'query': 'ports'"), ""),
            (apis.FakeMedium, "tag: Big Data", (ALL_THREE, "/feed/tag/big-data"), ""),
            (
                apis.FakeProductHunt,
                "topic: ports, min_engagement: 5",
                ("Story 10: pending", "ports"),
                "client_id client_secret",
            ),
            (
                apis.FakeReddit,
                "subreddit: news, sort: new, user_agent: by u/ann, min_engagement: 5",
                ("Story 10: pending", "/r/news/new", "by u/ann"),
                "client_id client_secret",
            ),
            (apis.FakeYouTube, "query: ports, min_engagement: 5", ("Story 10: pending", "'q': 'ports'"), "api_key"),
            (apis.FakeYouTubeChannel, "", ALL_THREE, "channel_id"),
        ]
    ),
    *(
        Case(
            f"sources.{fake.keys['kind']}",
            "max_pages: 1, every: 2m",
            partial(Scene.polled_past_a_page, fake=fake),
            "pages: 1; again after 3 minutes: True",
        )
        for fake in (
            apis.FakeDevTo,
            apis.FakeGitHub,
            apis.FakeHackerNews,
            apis.FakeProductHunt,
            apis.FakeReddit,
            apis.FakeYouTube,
        )
    ),
]

SMTP = " ".join(f"smtp.{key}" for key in ("host", "port", "security", "ca_file", "user", "password"))
FAR_APART = partial(Scene.repeated, days_apart=7)
IN_OTHER_WORDS = partial(Scene.repeated, titles=("Doctors walk out over wages", "Doctors go on strike over pay"))
# These share words, and the model, once it may read them, finds them less alike than that.
IN_SPANISH = partial(
    Scene.repeated,
    titles=("Los médicos van a la huelga por el salario", "Los médicos protestan en la calle por los salarios"),
)
OTHERS = [
    Case("", "max_age: 3d", Scene.stories, "Old ferry sold: pending"),
    Case("", "first_poll: 1", Scene.stories, ("Port reopens: pending", "Rail deal agreed: baseline")),
    Case("", "poll_every: 2m", Scene.polled_again, "2 requests"),
    Case("", "retention: 2d", Scene.pruned, "'article texts': 1"),
    Case(
        "",
        "editors: [{name: Zoë, slack: U0EDITOR}], timezone: Asia/Tokyo, channels: {box: {delay: 1h}}",
        Scene.cards,
        ("JST", "post scheduled"),
    ),
    Case(
        "slack",
        "channel: C0ALERTS",
        Scene.cards,
        ("in C0ALERTS: .*Port reopens", "post published"),
        through="token api_url",
    ),
    Case("review", "max_open: 1, max_extra: 0", Scene.stories, ("Port reopens: pending", "Rail deal agreed: new")),
    Case("review", "max_per_day: 1", Scene.stories, ("Port reopens: pending", "Rail deal agreed: new")),
    Case("review", f"hours: '{_hours(3, 4)}'", Scene.stories, "Port reopens: new", "pending"),
    Case("duplicates", "threshold: 0.9", Scene.repeated, "forcing closure: pending", "flagged"),
    Case("duplicates", "fold: yes", Scene.repeated, "forcing closure: filtered"),
    Case("duplicates", "age_penalty: 0", FAR_APART, "flagged"),
    Case("duplicates", "age_penalty: 0.1", FAR_APART, "forcing closure: pending", "flagged"),
    Case("duplicates", "sentence_model: Xenova/all-MiniLM-L6-v2", IN_OTHER_WORDS, "flagged"),
    Case(
        "duplicates",
        "sentence_model: Xenova/all-MiniLM-L6-v2, multilingual: no, threshold: 0.65",
        IN_SPANISH,
        "flagged",
    ),
    Case(
        "duplicates",
        "sentence_model: Xenova/all-MiniLM-L6-v2, multilingual: yes, threshold: 0.65",
        IN_SPANISH,
        "pending",
        "flagged",
    ),
    Case(
        "model",
        "name: test/other, max_tokens: 900, max_tokens_field: max_completion_tokens",
        Scene.asked,
        ("storm: pending", "'model': 'test/other'", "'max_completion_tokens': 900"),
        through="base_url api_key",
    ),
    Case("model", "timeout: 0.3s, fallbacks: test/quick", Scene.asked_past_a_stall, "'drafter': 'test/quick'"),
    Case(
        "model",
        """endpoints: [{fallbacks: test/spare, max_tokens_field: max_completion_tokens,
        price: {input: 1000, output: 10000}}]""",
        Scene.asked_elsewhere,
        ("storm: pending", "'model': 'test/spare'", "max_completion_tokens", "cost 2.2$"),  # with the verifier's call
        through="endpoints.base_url endpoints.api_key endpoints.name",
    ),
    Case(
        "relevance",
        "brief: Shipping and nothing else, model: test/cheap",
        Scene.asked,
        "'model': 'test/cheap'.*Shipping and nothing else|Shipping and nothing else.*'model': 'test/cheap'",
    ),
    Case(
        "articles",
        "words: 120",
        Scene.article,
        ("under 120 words", "Photo: .*Ada Lens"),
        through="photos.provider photos.api_key photos.api_url",
    ),
    Case(
        "digest",
        "title: Harbour news, stories: 1, categories: [Local, Sport], to: bo@reader.example",
        Scene.digest,
        ("Subject: Harbour news", "To: bo@reader.example", r"in Slack: \['C0REVIEW'\]", "Sport"),
        "(?s)Budget passes.*Mayor resigns.*in Slack|Mayor resigns.*Budget passes.*in Slack",
        through="slack",
    ),
    Case("digest", "send_at: '20:00'", Scene.digest, "goes out on .* 20:00", "Subject"),
    Case("email", "from: Ann <ann@news.example>", Scene.digest, "From: Ann <ann@news.example>", through=SMTP),
    Case(
        "email",
        "",
        partial(Scene.digest, way="resend"),
        "Budget passes.*\nin Slack",
        through="resend.api_key resend.api_url",
    ),
    Case("email", "timeout: 0.2s", Scene.mailed_past_a_stall, "level='broken'"),
    Case("slack", "alerts: C0REVIEW", Scene.alerted, "in C0REVIEW: .*The roof leaks"),
    Case("", "dagster_url: 'https://dagster.example'", Scene.at_the_desk, 'href="https://dagster.example'),
    Case("review", "timeout: 0.000001s", Scene.unanswered, "storm: timed_out"),
]

CASES = [*CHANNELS, *SOURCES, *OTHERS]
