from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsposts_dagster.actions.revise import edit, redraft, reopen
from newsposts_dagster.channels.platforms.wordpress.channel import WordPress
from newsposts_dagster.content.article import Article, parse_article
from newsposts_dagster.drafting import preview
from newsposts_dagster.drafting.articles.existing_titles import slug_of
from newsposts_dagster.drafting.queue import drafting_wanted
from newsposts_dagster.reports.checks import check_drafts
from newsposts_dagster_tests.drafting.articles import (
    BOX,
    OTHERS,
    SUMMARY,
    TITLE,
    add_site,
    answer,
    article_of,
    drafts_of,
    material,
)
from newsposts_dagster_tests.fakes.photos import FakePhotos
from newsposts_dagster_tests.fakes.server import answer as respond
from newsposts_dagster_tests.fakes.site import picture
from newsposts_dagster_tests.newsroom import EDITOR

LATER = "Dover crossings resume"


def wanted(room):
    return drafting_wanted(room.db, room.config.review, room.config.zone)


def publish_best_first(room, titles):
    for place, title in enumerate(titles):
        room.site.publish(title, age=timedelta(hours=1 + place))


def join_event(room, title, first=TITLE):
    earlier = room.item(first).item_hash
    room.sql("UPDATE items SET event = %s, duplicate_of = %s WHERE title = %s", earlier, earlier, title)


def test_an_article_is_written_from_every_report_of_its_event_and_cites_them(room, model):
    add_site(room, box=BOX)
    own, other = room.site.publish(TITLE, SUMMARY), room.site.publish(LATER, "A queue is clearing.")
    room.site.article(other, "A queue is clearing. About 900 lorries had waited on the motorway, the police said.")
    room.ingest()
    join_event(room, LATER)
    room.configure(model=model.settings | {"concurrency": 1})
    body = "About 900 lorries had waited on the motorway, the police said."
    model.script = [answer(body=body, sources=[2, 1])]
    room.poll()

    drafts, article = drafts_of(room), article_of(room)
    assert [report["title"] for report in material(model.prompts[0])["reports"]] == [TITLE, LATER]
    assert "http" not in str(model.prompts[0]["messages"])
    assert (article.slug, article.body, article.tags) == ("dover-reopens", body, ("Kent County", "Transport 2027"))
    assert [source.url for source in article.sources] == [own.link, other.link]
    assert (drafts["site"].drafter, drafts["site"].findings) == ("test/first", ())
    assert drafts["box"].text.endswith(own.link)
    assert not any(check_drafts(room.db, room.live_run()).values())
    [only] = drafts_of(room, LATER).values()
    assert f'no article for "site": this event went to {room.item(TITLE).item_hash[:8]}' in only.notes


@pytest.mark.parametrize(
    ("wrong", "fault"),
    [
        ({"body": "The harbour master said that 40 ships were damaged."}, "40"),
        ({"body": "See https://example.com/more."}, "holds a URL"),
        ({"body": "The harbour master said that no ship was damaged. ferries.com"}, "ferries.com"),
        ({"body": "No ship was [damaged](&#104;ttps&colon;//example&period;com)."}, "holds the escape"),
        ({"body": "No ship was [damaged](https\\:\\/\\/example\\.com)."}, "holds the escape"),
        ({"body": "No ship was [damaged][a].\n\n[a]: <HTTPS://example.com>"}, "holds a URL"),
        ({"sources": [7]}, "from 1 to 1"),
        ({"standfirst": None}, '"standfirst" is missing'),
    ],
)
def test_a_faulty_article_gets_one_retry_that_names_the_fault(room, model, wrong, fault):
    add_site(room)
    model.script = [answer(**wrong), answer()]
    room.story(TITLE, SUMMARY)
    assert fault in model.prompts[1]["messages"][-1]["content"]
    assert (article_of(room).body, drafts_of(room)["site"].findings) == (answer()["body"], ())


def test_a_finding_points_at_its_words_and_tags_hold_no_link(room, model):
    add_site(room)
    model.script = 2 * [answer(standfirst="Ferries are sailing again after 8 days.", tags=["#ports, @me", "buy.com"])]
    room.story(TITLE, SUMMARY)
    draft = drafts_of(room)["site"]
    assert [draft.text[finding.start : finding.end][0] for finding in draft.findings] == ["8"]
    assert article_of(room).tags == ("ports",)


@pytest.mark.parametrize("with_model", [False, True])
def test_a_brief_stands_in_with_no_model_or_after_two_bad_replies(room, request, with_model):
    add_site(room)
    if with_model:
        request.getfixturevalue("model").script = ["no", "no"]
    room.story(TITLE, SUMMARY)
    draft, link = drafts_of(room)["site"], room.item(TITLE).link
    assert draft.text == (
        f"# {TITLE}\n\nFerries are sailing again after 3 days of high winds.\n\n"
        f"Slug: port-of-dover-reopens-after-storm\nSource: 127.0.0.1 {link}"
    )
    assert (draft.drafter, draft.findings, draft.card.image) == ("headline", (), None)
    assert ["invalid twice" in note for note in draft.notes] == [True] * with_model


def test_stories_past_the_cap_keep_their_posts_and_say_why(room):
    add_site(room, box=BOX | {"link_to": "site", "utm": True})
    publish_best_first(room, OTHERS)
    room.poll()
    assert ["site" in drafts_of(room, title) for title in OTHERS] == [True, True, False, False]
    address = f"{room.site.url}/news/council-approves-library-budget/?utm_source=box&utm_medium=social"
    linked, plain = drafts_of(room, OTHERS[0])["box"], drafts_of(room, OTHERS[2])["box"]
    assert (linked.link, linked.text) == (address, f"{OTHERS[0]} {address}")
    assert plain.link.startswith(room.item(OTHERS[2]).link)
    assert "articles.per_poll" in plain.notes[0]


@pytest.mark.parametrize("other_channels", [{}, {"box": BOX | {"sources": ["sport"]}}])
def test_with_only_a_site_stories_wait_for_later_polls_and_launch_no_run(room, other_channels):
    room.configure(sources=[{"name": name, "url": room.site.feed_url(name)} for name in ("news", "sport")])
    add_site(room, **other_channels)
    room.configure(articles={"per_poll": 3})
    publish_best_first(room, OTHERS)
    assert room.poll().summary == "Drafted 3 stories. 1 must wait for a later poll's articles."
    last = room.item(OTHERS[-1])
    assert (last.status, wanted(room)) == ("new", False)
    assert "articles.per_poll" in last.reason
    assert room.draft(replace(room.live_run(), live=False)).drafted == 0
    assert room.poll().drafted == 1


def test_a_declined_story_says_why_and_an_editor_can_ask_again(room, model):
    add_site(room)
    model.script = [answer(decline="It is an advert", headline="", body=""), answer()]
    item_hash = room.story(TITLE, SUMMARY)
    assert room.item(TITLE).status == "filtered"
    assert "the model declined (It is an advert)" in room.item(TITLE).reason
    room.poll()
    assert (len(model.prompts), wanted(room), room.alerts) == (1, False, [])
    reopen(room.db, room.config, EDITOR, item_hash)
    room.poll()
    assert article_of(room).slug == "dover-reopens"


def test_a_declined_article_leaves_the_posts_linking_to_the_source(room, model):
    add_site(room, box=BOX | {"link_to": "site"})
    model.script = [answer(decline="Too thin", headline="", body="")]
    room.story(TITLE, SUMMARY)
    [post] = drafts_of(room).values()
    assert (post.link, post.drafter) == (room.item(TITLE).link, "test/first")
    assert 'no article for "site": the model declined (Too thin)' in post.notes


def test_an_outage_after_the_article_leaves_the_story_to_be_drafted_again(room, model):
    add_site(room, box=BOX)
    model.script, model.chokes_on = [answer(), answer()], "social editor"
    room.site.publish(TITLE, SUMMARY)
    assert room.poll().outages
    model.chokes_on = None
    room.poll()
    assert {draft.drafter for draft in drafts_of(room).values()} == {"test/first"}
    assert article_of(room).slug == "dover-reopens"


def test_a_title_that_is_live_costs_no_call(room, model):
    add_site(room, {"old": "Port of Dover reopens after the storm"})
    room.story(TITLE, SUMMARY)
    assert 'would repeat "Port of Dover reopens after the storm"' in room.item(TITLE).reason
    assert model.prompts == []


def test_the_models_own_headline_and_slug_are_probed_too(room, model):
    add_site(room, {"dover-reopens": "Dover reopens its castle"})
    model.script = [answer()]
    room.approved(TITLE, SUMMARY)
    assert article_of(room).slug == "dover-reopens-2"
    assert "Dover reopens its castle" in material(model.prompts[0])["titles_not_to_repeat"]

    model.script = 2 * [answer()]
    room.story(OTHERS[0], "Councillors voted on Monday.")
    assert material(model.prompts[1])["titles_not_to_repeat"][0] == answer()["headline"]
    assert "its headline would repeat" in room.item(OTHERS[0]).reason


def test_a_site_that_cannot_be_read_leaves_a_note(room):
    room.configure(channels={"site": {"kind": "site", "repo": str(room.path / "missing")}})
    room.story(TITLE, SUMMARY)
    assert "not checked against the live site" in drafts_of(room)["site"].notes[0]


@pytest.mark.parametrize(
    ("verdict", "enforced", "reason"),
    [
        ("follow_up", True, None),
        ("follow_up", False, "this event's article"),
        ("rehash", True, "rehash"),
        (None, True, "this event's article"),
    ],
)
def test_an_event_gets_one_article_unless_the_judge_finds_a_follow_up(room, verdict, enforced, reason):
    add_site(room)
    first, title = room.story(TITLE, SUMMARY), f"{TITLE} ends"
    room.site.publish(title, "The last queue has cleared.")
    room.ingest()
    join_event(room, title)
    room.sql(
        """INSERT INTO event_verdicts (item_hash, earlier, score, flagged, enforced, verdict, error)
           VALUES (%s, %s, 0.3, true, %s, %s, %s)""",
        *(room.item(title).item_hash, first, enforced, verdict, None if verdict else "no answer"),
    )
    room.draft()
    if reason:
        assert room.item(title).status == "filtered"
        assert reason in room.item(title).reason
    else:
        assert f'the headline is like "{TITLE}"' in drafts_of(room, title)["site"].notes


def test_of_two_runs_that_choose_one_slug_the_second_drafts_again(room, model):
    add_site(room)
    room.site.publish(TITLE, SUMMARY)
    room.ingest()
    room.site.publish(OTHERS[0], SUMMARY)
    rival = answer(headline="Ferries are sailing again")

    def let_another_run_finish(work):
        with room.store.connect() as db:
            other = object.__new__(type(room))
            other.__dict__ |= vars(room) | {"db": db}
            other.poll()
        return work()

    model.inject("POST", ".*", let_another_run_finish)
    model.script = [rival, answer(), answer()]
    assert room.draft().drafted == 0
    room.draft()
    assert (article_of(room, OTHERS[0]).slug, article_of(room).slug) == ("dover-reopens", "dover-reopens-2")


def test_a_note_asks_for_a_revision_of_the_edited_article_and_a_refusal_keeps_it(room, model):
    add_site(room)
    model.script = [answer(), answer(body="No ship was damaged."), answer(decline="No", headline="", body="")]
    item_hash = room.story(TITLE, SUMMARY)
    edit(room.db, room.config, EDITOR, item_hash, {"site": replace(article_of(room), body="All is well.").text})
    for _ in range(2):
        redraft(room.db, room.config, EDITOR, item_hash, "Shorter, please")
        room.poll()
        assert (article_of(room).slug, article_of(room).body) == ("dover-reopens", "No ship was damaged.")
    assert "Shorter, please" in model.prompts[1]["messages"][0]["content"]
    assert material(model.prompts[1])["draft"]["body"] == "All is well."
    assert material(model.prompts[1])["titles_not_to_repeat"] == ["About us"]
    assert "the article was not revised: the model declined (No)" in drafts_of(room)["site"].notes


def test_a_post_that_is_drafted_later_links_to_the_approved_article(room):
    add_site(room)
    item_hash = room.approved(TITLE, SUMMARY)
    room.configure(channels=room.written["channels"] | {"box": BOX | {"link_to": "site"}})
    reopen(room.db, room.config, EDITOR, item_hash)
    room.poll()
    [post] = drafts_of(room).values()
    assert post.link == f"{room.site.url}/news/port-of-dover-reopens-after-storm/"


def test_channels_share_an_article_unless_their_language_differs_and_the_prompt_can_be_replaced(room, model):
    add_site(room)
    site = room.written["channels"]["site"]
    room.configure(channels={"site": site, "twin": site, "seite": site | {"language": "de"}})
    model.script = [answer(), answer(slug="Fähren fahren")]
    item_hash = room.story(TITLE, SUMMARY)
    drafts = drafts_of(room)
    assert drafts["site"].text == drafts["twin"].text
    assert parse_article(drafts["seite"].text).slug == "fahren-fahren"
    assert ["the language de" in prompt["messages"][0]["content"] for prompt in model.prompts] == [False, True]

    (room.path / "prompts").mkdir()
    (room.path / "prompts/article.txt").write_text("Write like a ship's log.")
    model.script = [answer(), answer()]
    shown = preview.of_link(room.db, room.config, room.item(item_hash).link)
    preview.add_trials(room.db, room.config, "trial", [shown])
    assert model.prompts[-1]["messages"][0]["content"].startswith("Write like a ship's log.\n\nWrite in")
    assert shown.trials["trial"].drafted.drafts.keys() == drafts.keys()
    assert shown.trials["trial"].drafted.prompt_version not in (None, shown.stored.prompt_version)


@pytest.mark.parametrize("provider", ["pexels", "unsplash"])
def test_the_lead_image_is_a_credited_stock_photo_which_a_linking_card_shows_if_it_may(room, model, provider):
    sky = {"kind": "bluesky", "url": room.site.url, "handle": "desk.example", "password": "x", "link_to": "site"}
    add_site(room, sky=sky)
    room.site.article(room.site.publish(TITLE, SUMMARY), SUMMARY, image=picture())
    model.script = [answer()]
    with FakePhotos(provider) as photos:
        room.configure(articles={"photos": photos.settings})
        room.poll()
    drafts, name = drafts_of(room), provider.title()
    card = drafts["site"].card
    assert room.sql("SELECT digest, content FROM images") == [(card.image, photos.image)]
    assert (card.credit, card.licence, card.alt) == (
        f"Ada Lens on {name}",
        f"{name} License",
        "Cranes at dusk",
    )
    assert photos.requests[0].query["query"] == "ferry harbour"
    assert len(photos.calls("GET", ".*/download")) == ("utm_medium=referral" in card.credit_url) == card.hotlink
    assert card.hotlink == (provider == "unsplash")
    linking = drafts["sky"].card
    assert (linking.title, linking.image) == (answer()["headline"], card.image if provider == "pexels" else None)
    assert any("may not be copied" in note for note in drafts["sky"].notes) == card.hotlink


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda photos, site: setattr(photos, "key", "another"), "HTTP 401"),
        (lambda photos, site: setattr(photos, "empty", True), "has no photo"),
        (lambda photos, site: setattr(photos, "image", b"<html>"), "not a whole JPEG"),
        (lambda photos, site: setattr(photos, "image_url", f"http://localhost:{site.port}/x"), "private address"),
        (lambda photos, site: setattr(photos, "download_location", f"{site.url}/x"), "outside its API"),
        (lambda photos, site: photos.inject("GET", "/search/photos", respond(200, {"results": [1]})), "not be read"),
        (lambda photos, site: photos.inject("GET", ".*/download", respond(503)), "HTTP 503"),
    ],
)
def test_no_image_never_blocks_an_article(room, site, spoil, why):
    add_site(room)
    with FakePhotos("unsplash") as photos:
        room.configure(articles={"photos": photos.settings})
        spoil(photos, site)
        room.story(TITLE, SUMMARY)
    draft = drafts_of(room)["site"]
    assert draft.card.image is None
    assert why in draft.notes[0]
    assert not site.calls("GET", "/x")


@pytest.mark.skipif("format" not in WordPress.model_fields, reason="WordPress takes no articles")
@pytest.mark.parametrize("allowed", [False, True])
def test_the_sources_own_image_is_used_only_when_allowed(room, allowed):
    blog = {"kind": "wordpress", "url": room.site.url, "user": "desk", "password": "x", "format": "article"}
    room.configure(channels={"site": blog}, articles={"source_image": allowed})
    room.site.article(room.site.publish(TITLE, SUMMARY), SUMMARY, image=picture())
    room.poll()
    assert bool(drafts_of(room)["site"].card.image) == bool(room.site.calls("GET", ".*/image")) == allowed


@given(st.text() | st.text("aé 東ßİ-'_", min_size=90))
def test_any_words_give_a_valid_slug_or_none(words):
    if slug := slug_of(words):
        assert parse_article(Article("Headline", "Standfirst.", "", slug).text).slug == slug
