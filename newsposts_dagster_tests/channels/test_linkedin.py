from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsposts_dagster.actions.revise import edit
from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.channels.platforms.linkedin.channel import LinkedIn
from newsposts_dagster.channels.platforms.linkedin.markup import escape, readable
from newsposts_dagster.content.draft import LinkPreview
from newsposts_dagster.content.images import Image
from newsposts_dagster.core.clock import now
from newsposts_dagster.store.media import store_image
from newsposts_dagster_tests.channels.wired import LINK, part_of, verdict, wired
from newsposts_dagster_tests.fakes.linkedin import COMMENTS, MEMBER, POSTS, UNTIL_RESERVED, FakeLinkedIn
from newsposts_dagster_tests.fakes.server import answer, drop_after, drop_before
from newsposts_dagster_tests.newsroom import EDITOR

PICTURE = Image(b"a picture", "image/jpeg")
CARD = LinkPreview(title="Rates hold (for now)", image=PICTURE.digest, image_url=f"{LINK}.jpg", alt="A bank")


@pytest.fixture
def linkedin():
    with FakeLinkedIn() as fake:
        yield fake


@pytest.fixture
def line(room, linkedin):
    store_image(room.db, PICTURE)
    with wired(room, linkedin.settings) as opened:
        yield opened


@given(st.text("\\|{}@[]()<>#*_~ \na1é🚀"))
def test_escaped_text_is_never_cut_and_reads_back_the_same(text):
    assert UNTIL_RESERVED.fullmatch(escape(text))
    assert readable(escape(text)) == text


def test_only_a_hashtag_keeps_its_mark_and_escapes_count():
    assert escape("#port C# #1 @desk") == r"#port C\# \#1 \@desk"
    assert LinkedIn.length("🚀(a)") == 7


def test_the_text_is_escaped_and_the_card_is_not(line, linkedin):
    post = line.post("Rates hold (for now) [update]", card=CARD)
    line.send(post)
    sent = linkedin.calls("POST", POSTS)[0].data
    assert sent["commentary"] == rf"Rates hold \(for now\) \[update\] {LINK}"
    article = sent["content"]["article"]
    assert (article["title"], article["source"], article["thumbnailAltText"]) == (CARD.title, LINK, "A bank")
    assert (linkedin.images[article["thumbnail"]], linkedin.texts) == (PICTURE.content, [post.draft.text])


def test_no_card_is_invented(line, linkedin):
    line.send(line.post())
    assert "content" not in linkedin.calls("POST", POSTS)[0].data


@pytest.mark.parametrize(
    "spoil",
    [
        lambda fake: fake.inject("POST", "/rest/images", answer(500)),
        lambda fake: fake.inject("PUT", ".*", drop_before),
        lambda fake: setattr(fake, "image_status", "PROCESSING_FAILED"),
        lambda fake: fake.scopes.discard("r_organization_social") or setattr(fake, "image_status", "PROCESSING"),
    ],
)
def test_a_failed_image_leaves_the_card_without_one(line, linkedin, spoil):
    spoil(linkedin)
    assert "has no image" in line.send(line.post(card=CARD)).incomplete
    [post] = linkedin.posts.values()
    assert post["content"] == {"article": {"source": LINK, "title": CARD.title}}


def test_a_post_is_not_sent_while_an_image_from_an_editor_has_failed(line, linkedin):
    linkedin.image_status = "PROCESSING_FAILED"
    for post in (line.post(images=line.images("A quay")), line.post(card=CARD.model_copy(update={"image_url": None}))):
        with pytest.raises(Blocked, match="process"):
            line.send(post)
    assert linkedin.calls("POST", POSTS) == []


def test_only_named_accounts_are_mentioned_in_a_post_and_in_its_comment(room, linkedin):
    port, chief = "urn:li:organization:7", "urn:li:person:Zx9"
    with wired(room, linkedin.settings | {"mentions": {"Port (Ellery)": port, "Ann Lee": chief}}) as line:
        sent = line.thread("🚀 Ann Lee (chief) agrees", words="Port (Ellery) thanks @[Bank](urn:li:organization:8)")
        assert [linkedin.posts[post_id]["notified"] for _, post_id in sent] == [[port], [chief]]
        assert linkedin.texts == [part.draft.text for part, _ in sent]
        assert [line.found(part) for part, _ in sent] == [[post_id] for _, post_id in sent]
    [attribute] = linkedin.posts[sent[1][1]]["message"]["attributes"]
    assert (attribute["start"], attribute["length"]) == (3, 7)


def test_a_comment_is_found_among_many_and_never_taken_for_a_readers(line, linkedin):
    whole = line.post(replies=["Second"])
    first = line.send(part_of(whole, 0)).id
    for _ in range(120):
        linkedin.comment(first, {"text": "Second"}, actor="urn:li:person:Reader")
    reply = part_of(whole, 1, first)
    assert line.found(reply) == []
    assert [line.send(reply).id] == line.found(reply)
    for status, expected in ((403, "fail"), (404, "retry"), (429, "wait"), (500, "Unknown")):
        linkedin.inject("POST", COMMENTS, answer(status))
        assert verdict(line.send(reply)) == expected


def test_the_token_goes_to_no_other_upload_server(line, linkedin):
    with FakeLinkedIn() as other:
        elsewhere = {"value": {"uploadUrl": f"{other.url}/dms-uploads/C0", "image": "urn:li:image:C0"}}
        linkedin.inject("POST", "/rest/images", answer(200, elsewhere))
        assert (verdict(line.send(line.post(card=CARD))), other.requests) == ("Posted", [])


@pytest.mark.parametrize(
    ("status", "expected"),
    [(400, "fail"), (422, "fail"), (429, "wait")]
    + [(status, "hold") for status in (401, 403, 426)]
    + [(status, "Unknown") for status in (201, 409, 500)],
)
def test_outcomes(line, linkedin, status, expected):
    linkedin.inject("POST", POSTS, answer(status))
    assert verdict(line.send(line.post())) == expected


def test_a_duplicate_error_is_believed_only_once_the_post_is_read_back(line, linkedin):
    post = line.post()
    first = line.send(post)
    assert line.send(post).id == first.id
    linkedin.delete_by_hand(first.id)
    assert verdict(line.send(post)) == "Unknown"


def test_a_look_up_follows_short_pages_and_tells_cards_apart(line, linkedin):
    post = line.post("Port (finally) reopens #port_news", card=CARD)
    sent = line.send(post)
    line.send(line.post("Port (finally) reopens #port_news", "https://news.example/2027/another-port", card=CARD))
    for number in range(150):
        linkedin.add(f"Later {number}")
    assert line.found(post) == [sent.id]
    linkedin.posts[sent.id]["lifecycleState"] = "PUBLISH_FAILED"
    assert "PUBLISH_FAILED" in line.look_up(post).conflict


def test_the_same_words_over_an_unknown_link_are_left_to_a_person(line, linkedin):
    linkedin.add("Port reopens https://elsewhere.example/2027/another-port")
    seen = line.look_up(line.post(card=CARD))
    assert (seen.matches, "no preview" in seen.conflict) == ((), True)


def test_a_post_is_read_corrected_and_deleted(line, linkedin):
    post, corrected = line.post(), line.post("Port reopens (partly)")
    id = line.send(post).id
    linkedin.posts[id]["likes"] = 7
    line.correct(post, id, corrected.draft)
    assert linkedin.live == {id: corrected.draft.text}
    assert (line.read(post, id).as_approved, line.read(corrected, id).as_approved) == (False, True)
    assert line.read(corrected, id).engagement["likes"] == 7
    line.retract(post, id)
    assert line.read(post, id) is None
    with pytest.raises(Blocked, match="refused the change"):
        line.correct(post, id, corrected.draft)


def test_a_member_who_may_only_write_posts_and_a_lost_reply_goes_to_a_person(room):
    with FakeLinkedIn(MEMBER) as linkedin:
        linkedin.scopes &= {"w_member_social"}
        with wired(room, linkedin.settings) as line:
            assert "lacks r_member_social" in line.warnings()[-1]
        room.approved("Port reopens")
        room.publish()
        linkedin.inject("POST", POSTS, drop_after)
        room.approved("Rates hold", "The bank waits.")
        room.publish()
        room.publish()
        assert (room.states, len(linkedin.live)) == (["published", "needs_person"], 2)


def test_only_a_member_with_the_restricted_scope_is_read_back(line):
    member = line.channel.model_copy(update={"author": MEMBER})
    partner = member.model_copy(update={"extra_scopes": ["r_member_social"]})
    assert [bool(channel.cannot_read) for channel in (line.channel, member, partner)] == [False, True, False]


def test_a_retired_version_holds_only_linkedin_until_the_setting_changes(room, mastodon, linkedin):
    room.configure(channels={"toots": mastodon.settings, "in": linkedin.settings})
    linkedin.versions = {"202612"}
    room.approved()
    room.publish()
    room.publish()
    [alert] = room.alerts
    assert ("api_version" in alert, len(mastodon.texts), linkedin.live) == (True, 1, {})
    room.configure(channels={"toots": mastodon.settings, "in": linkedin.settings | {"api_version": 202612}})
    room.publish()
    assert (room.states, room.alerts) == (["published", "published"], [])


def test_an_old_version_and_an_ending_token_are_warned_of(room, linkedin):
    version, ends = f"{now() - timedelta(days=340):%Y%m}", (now() + timedelta(days=5)).date()
    linkedin.versions.add(version)
    with wired(room, linkedin.settings | {"api_version": version, "token_expires": ends}) as line:
        token, retiring = line.warnings()
    assert (str(ends) in token, version in retiring) == (True, True)


def test_a_duplicate_error_never_adopts_the_post_of_another_story(room, linkedin):
    room.configure(channels={"in": linkedin.settings | {"include_link": False}})
    for title in ("Port reopens", "Rates hold"):
        item = room.story(title)
        edit(room.db, room.config, EDITOR, item, {"in": "Breaking news"})
        room.decide(item)
    room.publish()
    room.let_requests_land()
    room.publish()
    assert (room.states, len(linkedin.live)) == (["published", "needs_person"], 1)


def test_an_organisation_needs_no_openid_and_a_members_token_holds_its_channel(line, linkedin):
    assert linkedin.calls("GET", "/v2/userinfo") == []
    linkedin.access[linkedin.token] = float("inf"), {"w_member_social", "openid", "profile"}
    outcome = line.send(line.post())
    assert (outcome.then, "Community Management" in outcome.reason) == ("hold", True)
