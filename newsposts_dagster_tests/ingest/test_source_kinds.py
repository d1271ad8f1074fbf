"""What every kind of source must do, and then what is particular to each."""

import asyncio
import contextlib
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError

from newsposts_dagster.clients.http.fetch import Fetcher
from newsposts_dagster.core.clock import next_quota_day, now
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.sources import api
from newsposts_dagster_tests.fakes.news_apis import (
    FakeDevTo,
    FakeGitHub,
    FakeHackerNews,
    FakeMedium,
    FakeProductHunt,
    FakeReddit,
    FakeYouTube,
    FakeYouTubeChannel,
)
from newsposts_dagster_tests.fakes.server import Response, answer, drop_before

SIGNED_IN = [FakeGitHub, FakeProductHunt, FakeReddit, FakeYouTube]
APIS = [FakeHackerNews, FakeDevTo, *SIGNED_IN]
ALL = [*APIS, FakeMedium, FakeYouTubeChannel]


@pytest.fixture
def service(request):
    with request.param() as fake:
        yield fake


def on(*fakes):
    return pytest.mark.parametrize("service", fakes, indirect=True)


def source_of(keys):
    return IngestSettings.model_validate({"sources": [keys]}).sources[0]


def read(service, cursor=None, **keys):
    async def once():
        async with Fetcher() as fetcher:
            return await source_of(service.settings | keys).read(fetcher, cursor or {})

    return asyncio.run(once())


def passes(work):
    return work()


def wait(reading):
    return pytest.approx((reading.retry_after - now()).total_seconds(), abs=10)


@on(*ALL)
def test_a_story_comes_with_its_author_time_and_engagement(service):
    story = service.publish("Port reopens")
    reading = read(service)
    [entry] = reading.entries
    assert (reading.outcome, reading.error, reading.retry_after) == ("new", None, None)
    assert entry.title.endswith("Port reopens")
    assert entry.link.startswith((story.link, "https://www.youtube.com/watch?v=v0000000001"))
    assert (entry.author, entry.published_at) == ("ada", story.time)
    assert entry.engagement == (9 if type(service) in APIS else None)


@on(*ALL)
def test_no_stories_is_empty(service):
    reading = read(service)
    assert (reading.outcome, reading.error) == ("empty", None)


@on(*APIS)
def test_pages_are_followed_to_the_end_or_the_limit(service):
    service.fill(service.page_size * 2 + 1)
    assert len(read(service).entries) == len(service.stories)
    assert len(service.listings) == 3
    assert len(read(service, max_pages=2).entries) == service.page_size * 2


@on(*APIS)
def test_a_refusal_on_a_later_page_keeps_the_earlier_ones(service):
    service.fill(service.page_size + 1)
    service.inject(*service.listing, passes)
    service.inject(*service.listing, lambda work: service.throttle())
    reading = read(service)
    assert (reading.outcome, len(reading.entries)) == ("throttled", service.page_size)


@on(*ALL)
def test_throttling_says_until_when(service):
    service.inject(*service.listing, lambda work: service.throttle())
    reading = read(service)
    assert (reading.outcome, wait(reading)) == ("throttled", service.WAIT)
    assert len(service.listings) == 1


@on(*ALL)
def test_dead_credentials_or_a_block_are_unauthorised(service):
    service.revoked = True
    assert read(service).outcome == "unauthorised"


@on(*ALL)
@pytest.mark.parametrize(
    "body", ["<html><body>Back soon</body></html>", {"error": "Down"}, {"errors": [{"message": "Down"}]}, "null", ""]
)
def test_a_wrong_shape_under_200_is_a_failure(room, service, body):
    service.inject(*service.listing, answer(200, body), times=None)
    room.configure(sources=[service.settings])
    assert room.ingest().outcomes == {"failed": 1}


@on(*APIS)
@pytest.mark.parametrize("fault", [answer(500), drop_before, answer(200, "[" * 100_000)], ids=["500", "drop", "deep"])
def test_an_outage_is_a_failure(service, fault):
    service.inject(*service.listing, fault, times=None)
    assert read(service).outcome == "failed"


@on(*APIS)
def test_a_malformed_entry_costs_only_itself(service):
    service.junk = [None, "text", [], {"id": 5, "title": {}}]
    assert read(service).outcome == "failed"
    service.publish("Port \ud83d reopens\0")
    reading = read(service)
    assert (reading.outcome, reading.error) == ("new", "skipped 4 malformed entries")
    assert reading.entries[0].title.split()[-2:] == ["Port", "reopens"]


@on(*APIS)
def test_an_odd_detail_does_not_cost_the_story(service):
    story = service.publish(points="many")
    if not isinstance(service, FakeGitHub):  # there the author is part of the name
        story.author = {"odd": True}
    [entry] = read(service).entries
    assert entry.engagement is None


@on(*APIS)
def test_markup_in_a_title_is_part_of_its_words(service):
    service.publish(title := "Why <script> and </div> break R&D's Vec<T>")
    assert read(service).entries[0].title.endswith(title)


@on(*APIS)
def test_a_story_is_left_until_it_has_enough_engagement(service):
    story = service.publish(points=9)
    first = read(service, min_engagement=10)
    story.points = 10
    assert (first.outcome, read(service, first.cursor, min_engagement=10).outcome) == ("empty", "new")


@on(*SIGNED_IN)
def test_credentials_are_not_shown_even_when_the_service_repeats_them(service):
    def echo(work):
        first, last = service.requests[0], service.requests[-1]
        sent = [each.headers[name] for each in (first, last) for name in ("Authorization", "X-Goog-Api-Key")]
        return Response({"message": f"{sent} {first.body}"}, 500)

    service.inject(*service.listing, echo, times=None)
    source, reading = source_of(service.settings), read(service)
    assert not re.search(r"sesame|Basic \w", repr((reading, source, source.label, source.address)))
    assert "***" in reading.error
    assert "sesame" not in str([request.query for request in service.requests])


@on(FakeReddit, FakeGitHub, FakeProductHunt)
def test_a_used_up_quota_stops_the_paging_and_the_next_poll(service):
    def last_call(work):
        response, prefix = work(), "X-Rate-Limit" if isinstance(service, FakeProductHunt) else "x-ratelimit"
        reset = now().timestamp() + 90 if isinstance(service, FakeGitHub) else 90
        response.headers |= {f"{prefix}-Remaining": 0, f"{prefix}-Reset": int(reset)}
        return response

    service.fill(service.page_size + 1)
    service.inject(*service.listing, last_call)
    reading = read(service)
    assert (reading.outcome, len(reading.entries), wait(reading)) == ("new", service.page_size, 90)


@on(FakeReddit)
def test_paging_ends_at_a_loop_or_when_time_is_up(service, monkeypatch):
    service.fill(101)
    stuck = {"data": {"after": "again", "children": [service.row(service.stories[0])]}}
    service.inject(*service.listing, answer(200, stuck), times=2)
    assert (len(read(service).entries), len(service.listings)) == (1, 2)
    monkeypatch.setattr(api, "PAGING_SECONDS", 0)
    assert read(service).error == "stopped after 1 page, as the service is slow"


def test_all_kinds_are_polled_together_and_a_replay_adds_nothing(room):
    with contextlib.ExitStack() as stack:
        services = [stack.enter_context(fake()) for fake in ALL]
        for service in services:
            service.publish(f"Story of {type(service).__name__}")
        room.configure(sources=[service.settings for service in services])
        assert room.ingest().outcomes == {"new": len(ALL)}
        assert room.ingest().outcomes == {"unchanged": len(ALL)}
    assert len(room.statuses) == len(ALL)
    assert "sesame" not in str(room.sql("SELECT * FROM sources"))


@pytest.mark.parametrize(
    ("keys", "label", "address", "every"),
    [
        (FakeHackerNews.keys, "hackernews AI", "https://hn.algolia.com/api/v1/search_by_date?query=AI&", None),
        (
            {"kind": "hackernews", "api_url": "https://hn.example/api/v1/"},
            "hackernews",
            "https://hn.example/api/v1/s",
            None,
        ),
        ({"kind": "github", "language": "C#"}, "github C#", "https://github.com/trending/c%23?since=daily", 60),
        ({"kind": "devto", "tag": "AI"}, "devto AI", "https://dev.to/api/articles?tag=ai&top=1", 30),
        ({"kind": "medium", "tag": "Big Data"}, "medium Big Data", "https://medium.com/feed/tag/big-data", None),
        (FakeYouTube.keys, "youtube AI", "https://youtube.googleapis.com/youtube/v3/search?q=AI", 60),
        (FakeYouTube.keys | {"every": "2h", "name": "clips"}, "clips", "https://youtube.googleapis.com/", 120),
        ({"kind": "youtube", "channel_id": "UC1"}, "youtube UC1", "https://www.youtube.com/feeds/videos.xml?", None),
        (FakeProductHunt.keys, "producthunt", "https://api.producthunt.com/v2/api/graphql", 60),
        (FakeReddit.keys | {"subreddit": "/r/news/"}, "reddit news", "https://oauth.reddit.com/r/news/top", None),
    ],
)
def test_defaults(keys, label, address, every):
    source = source_of(keys)
    assert (source.label, source.every) == (label, every and timedelta(minutes=every))
    assert source.address.startswith(address)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kind": "youtube"}, "give either"),
        ({"kind": "youtube", "query": "AI"}, "needs `api_key`"),
        ({"kind": "youtube", "channel_id": "@news"}, "starts with UC"),
        ({"kind": "youtube", "channel_id": "UC1", "min_engagement": 5}, "only with `query`"),
        ({"kind": "producthunt", "client_id": "only-half"}, "needs your own"),
        (FakeReddit.keys | {"subreddit": "news/../x"}, "subreddit's name"),
        (FakeReddit.keys | {"api_url": "http://reddit.example"}, "must start with https"),
        ({"kind": "devto", "tags": "ai"}, 'did you mean "tag"'),
    ],
)
def test_bad_settings_are_refused_with_the_cause(keys, message):
    with pytest.raises(ValidationError, match=message):
        source_of(keys)


@on(FakeHackerNews)
def test_hacker_news_searches_the_last_day_or_reads_the_front_page(service):
    service.publish("Ask HN: Why?").link = None
    service.publish("Old", age=timedelta(days=2))
    assert [entry.link for entry in read(service).entries] == ["https://news.ycombinator.com/item?id=1"]
    assert len(read(service, query=None).entries) == 2
    assert service.requests[-1].query["tags"] == "front_page"


@on(FakeDevTo)
@pytest.mark.parametrize("canonical", [None, "https://blog.example/", "javascript:alert(1)"])
def test_a_devto_article_that_names_no_original_keeps_its_own_link(service, canonical):
    service.publish().link = canonical
    assert read(service).entries[0].link == f"{service.url}/ada/1"


@on(FakeDevTo)
def test_devto_sources_share_its_limit_of_three_a_second(room, service):
    room.configure(sources=[service.settings | {"tag": tag} for tag in "abcd"])
    assert room.ingest().outcomes == {"empty": 4}


@on(FakeGitHub)
def test_github_trending_is_read_without_the_token(service):
    service.publish("A <b> café. It serves tea.", points=1234)
    [entry] = read(service, query=None, language="Jupyter Notebook").entries
    assert (entry.title, entry.summary) == ("ada/r1: A <b> café", "It serves tea.")
    assert (entry.link, entry.author, entry.engagement) == ("https://github.com/ada/r1", "ada", 1234)
    assert [(each.path, each.bearer) for each in service.requests] == [("/trending/jupyter-notebook", "")]


@on(FakeGitHub)
@pytest.mark.parametrize(
    "fault", [answer(200, "<html><article><h2>New look</h2>"), answer(200), answer(500), answer(429), drop_before]
)
def test_github_falls_back_to_search_and_says_so(service, fault):
    story = service.publish()
    service.inject("GET", "/trending.*", fault, times=None)
    reading = read(service, query=None, language="Rust")
    assert (reading.outcome, [entry.link for entry in reading.entries]) == ("new", [story.link])
    assert reading.error.startswith("searched instead")
    assert service.listings[0].query["q"].startswith("language:rust created:>")
    service.inject(*service.listing, answer(200, "<html></html>"))
    assert read(service, query=None).outcome == "failed"


@on(FakeGitHub)
def test_github_waits_a_minute_when_not_told_and_distrusts_a_search_that_timed_out(service):
    service.inject(*service.listing, answer(403, {"message": "Secondary rate limit"}))
    assert wait(read(service)) == 60
    service.inject(*service.listing, answer(200, {"incomplete_results": True, "items": []}))
    assert read(service).outcome == "failed"


@on(FakeMedium)
def test_a_medium_story_under_two_tags_is_one_item(room, service):
    story = service.publish()
    room.configure(sources=[service.settings, service.settings | {"tag": "data"}])
    room.ingest()
    assert room.item(story.title).link == story.link


@on(FakeProductHunt)
def test_product_hunt_takes_a_developer_token_and_quotes_the_topic(service):
    keys = {"client_id": None, "client_secret": None, "topic": 'a") { id } #'}
    assert read(service, token=service.TOKEN, **keys).outcome == "empty"
    assert (service.arguments["topic"], len(service.requests)) == (keys["topic"], 1)
    assert read(service, token="revoked-token", **keys).outcome == "unauthorised"


@on(FakeReddit)
def test_reddit_leaves_pinned_and_adult_posts_and_links_text_posts_to_themselves(service):
    post = {"title": "T", "url": f"{service.url}/a", "permalink": "/r/news/comments/a/t/"}
    service.junk = [{"data": post | {flag: True}} for flag in ("stickied", "over_18")]
    assert read(service).outcome == "empty"
    service.junk.append({"data": post | {"is_self": True, "score": -3}})
    [entry] = read(service).entries
    assert (entry.link, entry.engagement) == ("https://www.reddit.com/r/news/comments/a/t/", 0)


@on(FakeReddit)
def test_an_unknown_subreddit_is_not_taken_for_a_quiet_one(service):
    reading = read(service, subreddit="nwes")
    assert (reading.outcome, reading.error) == ("failed", "there is no subreddit r/nwes")


@on(FakeYouTube)
@pytest.mark.parametrize(
    "error", [(403, "Quota", "quotaExceeded"), (429, "Limit 'Search Queries per day'", "rateLimitExceeded")]
)
def test_youtube_waits_for_midnight_when_the_quota_is_gone(service, error):
    service.inject(*service.listing, answer(error[0], service.error(*error)))
    reading = read(service)
    assert (reading.outcome, reading.retry_after) == ("throttled", next_quota_day(now()))


@pytest.mark.parametrize(("at", "midnight"), [((1, 5, 7), (1, 5, 8)), ((1, 5, 8), (1, 6, 8)), ((3, 14, 9), (3, 15, 7))])
def test_the_quota_day_is_pacific(at, midnight):
    assert next_quota_day(datetime(2027, *at, tzinfo=UTC)) == datetime(2027, *midnight, tzinfo=UTC)


@on(FakeYouTube)
def test_youtube_counts_its_searches_failed_ones_too_and_stops_at_its_share(service):
    service.inject(*service.listing, answer(400))
    cursor, outcomes = {}, []
    for _ in range(3):
        reading = read(service, cursor, searches_per_day=2)
        cursor = json.loads(json.dumps(reading.cursor))
        outcomes.append(reading.outcome)
    assert (outcomes, len(service.listings)) == (["failed", "empty", "throttled"], 2)
    assert read(service, cursor | {"resets": "2020-01-01T08:00:00+00:00"}, searches_per_day=2).outcome == "empty"


@on(FakeYouTube)
def test_youtube_finds_a_video_that_was_indexed_late_even_without_its_views(service):
    service.publish("Seen before", age=timedelta(hours=5))
    cursor = read(service).cursor
    service.publish("Late", age=timedelta(hours=2))
    service.inject("GET", "/youtube/v3/videos", answer(500), times=None)
    reading = read(service, cursor)
    assert [(entry.title, entry.engagement) for entry in reading.entries] == [("Late", None)]
    assert (reading.outcome, reading.error) == ("new", "no view counts (HTTP 500)")


@on(FakeYouTubeChannel)
def test_a_channel_that_answers_404_is_tried_again(room, service):
    service.publish()
    room.configure(sources=[service.settings])
    service.inject(*service.listing, answer(404))
    assert "feeds are down" in room.ingest().summary
    assert room.ingest().outcomes == {"new": 1}
