"""Headline drafts, from the feed to the platform."""

from dataclasses import replace

import pytest

from newsposts_dagster.core.errors import NewspostsError
from newsposts_dagster.review.view import preview_text
from newsposts_dagster.store.revisions import load_revision
from newsposts_dagster_tests.channels.wired import wired
from newsposts_dagster_tests.fakes.platforms import PLATFORMS

TITLE = "Ferry service returns"
SUMMARY = "<figure><figcaption>The north pier in 2019.</figcaption></figure><p>Boats sail again</p><p>Fares fall.</p>"


def drafts(room, title=TITLE):
    return load_revision(room.db, room.item(title).revision_id).drafts


@pytest.mark.parametrize(
    ("kind", "keys", "text"),
    [
        ("bluesky", {}, f"{TITLE}\n\nBoats sail again."),
        ("bluesky", {"link_in": "text"}, f"{TITLE}\n\nBoats sail again. LINK"),
        ("bluesky", {"template": "$title: $lead\n$link"}, f"{TITLE}: Boats sail again.\nLINK"),
        ("linkedin", {}, f"{TITLE}\n\nBoats sail again."),
        ("facebook", {}, f"{TITLE}\n\nBoats sail again."),
        ("x", {}, f"{TITLE}\n\nBoats sail again. LINK"),
    ],
)
def test_the_link_goes_where_the_channel_says(room, kind, keys, text):
    with PLATFORMS[kind]() as fake:
        room.configure(channels={"out": fake.settings | keys})
        room.site.pages["/news/%D8%AC%D8%B3%D8%B1"] = f"<h1>{TITLE}</h1>"
        room.approved(TITLE, SUMMARY.replace("again<", "again.<"), link=f"{room.site.url}/news/جسر")
        room.publish()
        link, [post] = f"{room.site.url}/news/%D8%AC%D8%B3%D8%B1", room.posts
        assert (post.state, post.final_text) == ("published", text.replace("LINK", link)), post.error
        assert link in post.final_text + preview_text(drafts(room)["out"])
        assert any("D8%AC" in sent or "D8%25AC" in sent for sent in (str(each.body) for each in fake.requests))


@pytest.mark.parametrize("kind", ["facebook", "linkedin"])
def test_the_same_words_with_no_link_are_not_taken_for_a_post_whose_link_is_in_its_card(room, kind):
    with PLATFORMS[kind]() as fake, wired(room, fake.settings) as line:
        post = line.post("Today’s weather")
        fake.add("Today’s weather")
        seen = line.look_up(replace(post, draft=post.draft.model_copy(update={"text": "Today’s weather"})))
        assert (seen.matches, "has the same words" in seen.conflict) == ((), True)


@pytest.mark.parametrize(
    ("description", "lead"),
    [
        ("The ferry sails to the islands again.", "\n\nThe ferry sails to the islands again."),
        ("All your local news.", ""),
    ],
)
def test_an_entry_with_no_text_takes_its_lead_from_a_page_that_is_about_it(room, description, lead):
    story = room.site.publish(TITLE)
    room.site.article(story, "The ferry service sails to the islands again. " * 8, title=TITLE, description=description)
    room.poll()
    assert (drafts(room)["box"].text, drafts(room)["box"].findings) == (f"{TITLE}{lead} {story.link}", ())


def test_markup_is_kept_only_for_entries_that_may_be_drafted(room):
    room.configure(first_poll=0)
    room.story("An older story", SUMMARY)
    assert room.sql("SELECT * FROM entry_texts") == []
    room.story(TITLE, SUMMARY.replace("Boats", "All the boats"))
    assert drafts(room)["box"].text.startswith(f"{TITLE}\n\nAll the boats sail again http")


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"link_in": "card"}, "link_in: cannot be card"),
        ({"template": "$headline"}, r"template: has no field \$headline; use \$title"),
        ({"template": "News $link"}, r"needs \$title or \$lead"),
        ({"template": "$title$link"}, "the link would break"),
        ({"template": "$title " + "x" * 300, "like": "x"}, "template: leaves no room for a post"),
    ],
)
def test_a_layout_that_cannot_work_is_refused(room, keys, error):
    with pytest.raises(NewspostsError, match=error):
        room.configure(channels={"box": {"kind": "outbox"} | keys})
