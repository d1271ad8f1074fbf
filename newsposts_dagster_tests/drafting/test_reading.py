import io
import json
import threading

import PIL.Image
import pytest

from newsposts_dagster.channels.platforms.outbox.channel import Outbox
from newsposts_dagster.content.images import load_image
from newsposts_dagster.review.view import open_reviews
from newsposts_dagster_tests.fakes.server import Response
from newsposts_dagster_tests.fakes.site import picture

TITLE, SUMMARY = "Port reopens after storm", "Ships are moving again."
BODY = (
    "The port reopened on Monday after the storm kept 14 ships at anchor for three days, the harbour master said.",
    "Crews worked through the night to clear the channel, and the first ferry left shortly before seven o'clock.",
)


class Carded(Outbox):
    shows_card = True
    largest_image = 60_000


@pytest.fixture
def story(room, site):
    room.configure(channels={"card": {"kind": f"{__name__}:Carded"}, "box": {"kind": "outbox"}})
    return site.publish(TITLE, SUMMARY)


def drafts(room):
    room.poll()
    [review] = open_reviews(room.db)
    return review.drafts


def seen_by(model):
    return json.loads(model.prompts[0]["messages"][1]["content"])["text"]


def test_the_model_reads_the_article_up_to_a_cap_and_what_it_saw_is_stored(room, model, site, story):
    room.configure(article_length=1000)
    site.article(story, *BODY, *(f"Berth {n} is in use." for n in range(200)))
    assert drafts(room)["box"].notes == ()
    assert BODY[0] in seen_by(model)
    assert not any(left_out in seen_by(model) for left_out in ("Front page", "Berth 199"))
    assert room.sql("SELECT source_text FROM revisions") == [(f"{TITLE}\n\n{seen_by(model)}",)]


def page(text, head=""):
    return f"<html><head>{head}</head><body><main><p>{text}</p></main></body></html>"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (Response("No", 403), "HTTP 403"),
        (Response(b"%PDF-1.7", headers={"Content-Type": "application/pdf"}), "not HTML"),
        (Response(b"x", headers={"Content-Length": 10**8}), "larger than"),
        (page("The port reopened.</p><p>Subscribe now to continue reading."), "not about this story"),
        (
            page(" ".join(BODY), '<script type="application/ld+json">{"isAccessibleForFree": "False"}</script>'),
            "paywall",
        ),
        (page("We use cookies.</p><p>" + "Vendors may process personal data. " * 30), "not about this story"),
        (page("Przed przejściem dalej zaakceptuj pliki.", "<title>Zgoda</title>"), "not about this story"),
    ],
)
def test_a_page_that_cannot_be_read_gives_way_to_the_feed(room, model, site, story, answer, reason):
    site.pages[story.link.removeprefix(site.url)] = answer
    found = drafts(room)
    assert seen_by(model) == SUMMARY
    assert reason in found["box"].notes[0]
    assert (found["card"].card.title, found["card"].card.description) == (TITLE, SUMMARY)


def test_a_redirect_to_a_consent_page_leaves_the_feeds_words_and_link_with_a_note(room, site, story):
    tags = '<meta property="og:title" content="Before you continue"><meta property="og:image" content="/logo">'
    site.pages["/consent"], site.pages["/logo"] = page("We use cookies to run our services.", tags), picture()
    site.pages[story.link.removeprefix(site.url)] = Response(b"", 302, {"Location": "/consent"})
    draft = drafts(room)["card"]
    assert (draft.link, draft.card.title, draft.card.description, draft.card.image) == (
        story.link,
        TITLE,
        SUMMARY,
        None,
    )
    assert draft.notes == ("the link preview has the feed's title and summary: the page is not about this story",)


def test_the_best_usable_image_is_chosen_and_no_more_are_fetched(room, site, story):
    images = {"/gone": Response("", 404), "/logo": picture((90, 90)), "/photo": plain((1200, 630)), "/more": picture()}
    site.pages |= images
    site.article(story, *BODY, head="".join(f'<meta property="og:image" content="{path}">' for path in images))
    assert drafts(room)["card"].card.image_url == f"{site.url}/photo"
    assert site.calls("GET", "/more") == []


def test_an_image_in_the_feed_stands_in_for_the_pages(room, site):
    room.configure(channels={"card": {"kind": f"{__name__}:Carded"}})
    site.pages["/photo"] = picture()
    story = site.publish(TITLE, f'<img src="/pixel" width="1"><img src="/photo" alt="A ferry"><p>{SUMMARY}</p>')
    site.pages[story.link.removeprefix(site.url)] = Response("No", 403)
    card = drafts(room)["card"].card
    assert (card.image_url, card.alt, site.calls("GET", "/pixel")) == (f"{site.url}/photo", "A ferry", [])


def plain(size):
    PIL.Image.new("1", size).save(packed := io.BytesIO(), "PNG")
    return packed.getvalue()


def test_pages_are_read_side_by_side_and_only_for_stories_being_drafted(room, site):
    room.configure(review={"max_open": 3})
    together = threading.Barrier(3, timeout=5)
    site.inject("GET", "/story/.*", lambda work: (together.wait(), work())[1], 3)
    for title in ("Alpha", "Beta", "Gamma", "Delta"):
        site.publish(title)
    room.poll()
    assert (together.broken, len(site.calls("GET", "/story/.*"))) == (False, 3)


@pytest.mark.parametrize(("trusted", "requests"), [([], 0), (["localhost"], 1)])
def test_a_private_host_other_than_the_source_is_read_only_if_trusted(room, site, trusted, requests):
    room.configure(trusted_hosts=trusted)
    room.story(link=f"http://localhost:{site.port}/inside")
    assert len(site.calls("GET", "/inside")) == requests


def test_a_card_comes_from_the_page_for_channels_that_show_one(room, site, story):
    site.article(story, *BODY, title="Port <open>", description="At last.", image=picture(), image_alt="A ferry")
    found = drafts(room)
    card = found["card"].card
    assert (card.title, card.description, card.alt) == ("Port <open>", "At last.", "A ferry")
    assert load_image(room.db, card.image).content == picture()
    assert (found["box"].card, found["card"].notes) == (None, ())


@pytest.mark.parametrize(("size", "kind"), [((900, 500), "PNG"), ((2400, 4), "PNG"), ((60, 40), "WEBP")])
def test_an_image_is_made_to_fit_the_channel(room, site, story, size, kind):
    site.article(story, *BODY, image=picture(size, kind))
    image = load_image(room.db, drafts(room)["card"].card.image)
    opened = PIL.Image.open(io.BytesIO(image.content))
    assert (opened.format, image.media_type) == ("JPEG", "image/jpeg")
    assert len(image.content) <= Carded.largest_image
    assert opened.width <= 2000


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (lambda: None, "names none"),
        (lambda: Response("Gone", 404), "HTTP 404"),
        (lambda: "<svg></svg>", "not a whole"),
        (lambda: picture()[:2000], "not a whole"),
        (lambda: Response(b"x", headers={"Content-Length": 10**8}), "larger than"),
        (lambda: plain((8000, 6000)), "megapixels"),
        (lambda: plain((1, 1)), "only 1 by 1"),
    ],
)
def test_a_bad_image_leaves_a_note_and_blocks_nothing(room, site, story, image, reason):
    site.article(story, *BODY, image=image())
    draft = drafts(room)["card"]
    assert (draft.card.title, draft.card.image) == (TITLE, None)
    assert reason in draft.notes[0]


@pytest.mark.parametrize("with_model", [False, True])
def test_utm_tags_are_on_the_link_that_the_editor_sees(room, site, story, request, with_model):
    if with_model:
        request.getfixturevalue("model")
    room.configure(channels={"a": {"kind": "outbox", "utm": True}, "b": {"kind": "outbox", "utm": {"campaign": "x y"}}})
    found = drafts(room)
    assert found["a"].text.endswith(f" {story.link}?utm_source=a&utm_medium=social")
    assert found["b"].link == f"{story.link}?utm_source=b&utm_medium=social&utm_campaign=x+y"
    assert found["b"].findings == ()
