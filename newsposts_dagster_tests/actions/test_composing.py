"""Posts that a person writes, with their images, content warnings and mentions."""

import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsposts_dagster.actions import revise
from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.compose import Composition, compose
from newsposts_dagster.actions.decide import edit_and_approve
from newsposts_dagster.actions.images import LARGEST_UPLOAD, story_image
from newsposts_dagster.actions.refusals import Refusal
from newsposts_dagster.actions.submit import submit_link
from newsposts_dagster.channels.drafts import with_card_image
from newsposts_dagster.channels.kinds import channel_class
from newsposts_dagster.channels.mentions import silenced
from newsposts_dagster.content.draft import LinkPreview
from newsposts_dagster.content.images import load_image
from newsposts_dagster.content.post_parts import Edit, PostImage
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.rules.links_and_mentions import SILENCER
from newsposts_dagster.store.retention import prune
from newsposts_dagster_tests.fakes.bluesky import FakeBluesky
from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.fakes.site import picture
from newsposts_dagster_tests.newsroom import EDITOR

PHOTO = Path(__file__).with_name("turned_photo.heic")
PORT = {"Port Authority": "@port@social.example"}
PLAIN = {"kind": "newsposts_dagster_tests.actions.test_composing:Plain"}


class Plain(channel_class("outbox")):
    cannot_attach, cannot_reply, cannot_warn = "it takes no images", "it takes no replies", "it has no warnings"


def edit(room, item, **changes):
    return revise.edit(room.db, room.config, EDITOR, item, changes)


def story_with_image(room, alt="Cranes at dawn"):
    story = room.site.publish("Port reopens after storm", "Ships are moving again.")
    room.site.article(story, "Ships are moving again.", image=picture((300, 200)), image_alt=alt)
    return story


def test_a_composed_post_waits_for_approval_and_each_channel_gets_its_own_form(room, mastodon):
    toots = mastodon.settings | {"hashtags": ["vote"], "utm": True}
    room.configure(channels={"toots": toots, "box": {"kind": "outbox", "link_in": "reply"}, "plain": PLAIN})
    link, image = room.site.publish("Where to vote").link, room.upload(picture(), "A ballot box")
    differences = {"box": Edit("Vote from seven.")}
    item = room.compose(link=link, replies=["Bring ID."], images=[image], warning="Politics", differences=differences)
    room.publish()
    assert (mastodon.texts, room.item(item).status) == ([], "pending_approval")
    drafts = room.review(item).drafts
    assert drafts["box"].parts == ("Vote from seven.", f"Bring ID. {link}")
    assert drafts["plain"].notes == (
        "the replies are left out, since it takes no replies",
        "the images are left out, since it takes no images",
        "the content warning is left out, since it has no warnings",
    )
    room.decide(item)
    room.publish()
    assert mastodon.texts == [f"Polls open at seven. #vote {link}?utm_source=mastodon&utm_medium=social", "Bring ID."]
    first, reply = map(mastodon.details, mastodon.live)
    assert (first.images, reply.images) == (((image.digest, "A ballot box"),), ())
    assert first.warning == reply.warning == "Politics"


@pytest.mark.parametrize("kind", [kind for kind, fake in PLATFORMS.items() if not fake.takes_clips and kind != "site"])
def test_every_kind_that_takes_posts_takes_one_with_no_link(room, kind):
    with PLATFORMS[kind]() as platform:
        room.configure(channels={"only": platform.settings})
        room.decide(room.compose())
        room.publish()
        assert (room.states, platform.texts) == (["published"], ["Polls open at seven."])


def test_one_key_makes_one_draft_even_at_the_same_moment(room):
    def click(text):
        with room.store.connect() as db:
            return compose(db, room.config, EDITOR, Composition(text, key="morning"))

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(click, ["Polls open."] * 4))
    assert sorted(each.is_new for each in results) == [False, False, False, True]
    assert click("Other words.") == (results[0].item_hash, False)
    assert [row.text for row in room.sql("SELECT text FROM drafts")] == ["Polls open."]


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"text": " "}, "the text is empty"),
        ({"text": "x" * 501}, 'does not suit "toots": too long: 501 characters, and the limit is 500'),
        ({"replies": ["Fine.", "x" * 501]}, "reply 2: too long"),
        ({"replies": ["Same.", "Same."]}, "the same reply twice"),
        ({"replies": [f"Part {n}" for n in range(25)]}, "has 25 replies, and the limit is 24"),
        ({"text": "x" * 495, "warning": "Politics"}, "with the warning it is too long"),
        ({"link": "example.com/a"}, "is not a link"),
        ({"only": ["toot"]}, "not a channel that takes posts"),
        ({"key": ""}, "a key needs"),
        ({"replies": ["mastodon-token-for-tests"]}, "secrets"),
    ],
)
def test_a_bad_composition_is_refused_by_its_cause_and_stores_nothing(room, mastodon, options, why):
    with pytest.raises(Refusal, match=why):
        room.compose(**options)
    assert room.statuses == {}


def test_roles_hold_for_every_public_word_of_a_composed_post(room):
    editors = [{"name": "desk"}, {"name": "bob", "role": "writer"}, {"name": "ann", "role": "senior"}]
    room.configure(editors=editors, review={"senior_for": {"words": ["court"]}})
    writer = Actor("desk", "bob")
    with pytest.raises(Refusal, match="takes an editor"):
        room.decide(room.compose(actor=writer), actor=writer)
    for part in ({"replies": ["The court sits."]}, {"images": [room.upload(picture(), "The court")]}):
        with pytest.raises(Refusal, match="needs a senior"):
            room.decide(room.compose(**part))


def test_a_composed_post_is_reopened_as_it_was_and_never_redrafted(room):
    item = room.compose(replies=["Bring ID."])
    with pytest.raises(Refusal, match="edit it instead"):
        revise.redraft(room.db, room.config, EDITOR, item, None)
    assert revise.redraft_waiting(room.db, room.config, EDITOR, None) == 0
    room.decide(item, "rejected")
    revise.reopen(room.db, room.config, EDITOR, item)
    assert room.review(item).drafts["box"].replies == ("Bring ID.",)


def test_a_composed_post_and_the_story_at_its_link_each_warn_of_the_other(room):
    story = room.site.publish("Port reopens", "Ships move.")
    room.decide(room.compose("The port is open.", link=story.link))
    room.publish()
    room.poll()
    assert room.review("Port reopens").warnings == ['A post with its link is already published: "The port is open."']
    room.decide(room.item("Port reopens").item_hash)
    room.publish()
    posted, repeats = room.review(room.compose("The port is open!", link=story.link)).warnings
    assert posted.startswith("Posted on box") and "Port reopens" in posted
    assert repeats.startswith("The post for box repeats one from")


def test_only_a_link_typed_on_the_command_line_may_be_private(room):
    link = room.site.publish("Intranet").link
    room.configure(sources=[], channels={"box": {"kind": "outbox", "images": "story"}})
    item = room.compose(link=link, actor=Actor("desk", "desk"))
    assert room.site.requests == []
    assert "could not be read" in room.review(item).drafts["box"].notes[0]


def test_a_phones_photo_is_upright_and_keeps_no_place(room):
    image = room.upload(PHOTO.read_bytes(), name=PHOTO.name)
    shown = PIL.Image.open(io.BytesIO(load_image(room.db, image.digest).content))
    assert (shown.format, shown.size, (image.width, image.height)) == ("JPEG", (240, 320), (240, 320))
    assert dict(shown.getexif()) == {}
    assert shown.getpixel((230, 10))[0] > 200  # the red corner has turned with it


def test_a_grey_png_of_sixteen_bits_keeps_its_shades(room):
    PIL.Image.new("I;16", (40, 30), 100 * 257).save(packed := io.BytesIO(), "PNG")
    stored = load_image(room.db, room.upload(packed.getvalue()).digest)
    assert PIL.Image.open(io.BytesIO(stored.content)).getpixel((5, 5)) == (100, 100, 100)


def huge_png():
    PIL.Image.new("1", (8000, 8000)).save(packed := io.BytesIO(), "PNG")
    return packed.getvalue()


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (lambda: b"%PDF-1.7", "is not a whole JPEG"),
        (lambda: PHOTO.read_bytes()[:-60], "is not a whole JPEG"),
        (lambda: bytes(LARGEST_UPLOAD + 1), "larger than 50 MB"),
        (huge_png, "more than 52 megapixels"),
    ],
)
def test_a_bad_image_is_refused_by_name(room, content, why):
    with pytest.raises(Refusal, match=f"^holiday.jpg cannot be used: .*{why}"):
        room.upload(content(), name="holiday.jpg")


def test_an_editor_attaches_the_storys_image_and_is_told_of_a_missing_alt_text(room, mastodon):
    story_with_image(room, alt="")
    room.poll()
    item = room.item("Port reopens after storm").item_hash
    edit(room, item, toots=Edit(images=[image := story_image(room.db, room.config, EDITOR, item)]))
    assert room.review(item).drafts["toots"].remarks == ["image 1 has no alt text"]
    with pytest.raises(Refusal, match="the same image twice"):
        edit(room, item, toots=Edit(images=[image, image]))
    described = Edit(images=[image.model_copy(update={"alt": "Cranes"})])
    edit_and_approve(room.db, room.config, EDITOR, item, room.item(item).revision_id, {"toots": described})
    prune(room.db, room.config, now() + timedelta(days=60))
    room.publish()
    assert mastodon.details(next(iter(mastodon.live))).images == ((image.digest, "Cranes"),)


def test_a_channel_attaches_the_storys_image_in_place_of_its_link_card(room, mastodon):
    room.configure(channels={"toots": mastodon.settings | {"images": "story"}})
    story_with_image(room)
    room.poll()
    room.decide(room.item("Port reopens after storm").item_hash)
    room.publish()
    [(_, alt)] = mastodon.details(next(iter(mastodon.live))).images
    assert alt == "Cranes at dawn"


def test_a_link_cards_image_is_replaced_or_removed(room):
    with FakeBluesky() as bluesky:
        room.configure(channels={"sky": bluesky.settings, "box": {"kind": "outbox"}})
        story_with_image(room)
        room.poll()
        item, own = room.item("Port reopens after storm").item_hash, room.upload(picture((90, 90)), "Ours")
        for change, image in ((own, own.digest), ("remove", None)):
            edit(room, item, sky=Edit(card_image=change))
            card = room.review(item).drafts["sky"].card
            assert (card.title, card.image, card.image_url) == ("Port reopens after storm", image, None)
        bare = room.site.publish("A page with no picture", feed="other").link
        assert room.review(room.compose(link=bare, images=[own])).drafts["sky"].notes == ()
        with pytest.raises(Refusal, match="no link card of its own"):
            edit(room, item, box=Edit(card_image="remove"))


@pytest.mark.parametrize("digest", ["stock", "a smaller copy"])
def test_a_stock_photo_keeps_its_credit_and_terms_under_a_new_alt_text(digest):
    url = "https://photos.example/1"
    card = LinkPreview(title="Port", image="stock", image_url=url, credit="Ann Lee", hotlink=True)
    same = with_card_image(card, PostImage(digest=digest, width=9, height=9, alt="Cranes", image_url=url))
    assert (same.alt, same.credit, same.upload) == ("Cranes", "Ann Lee", None)
    other = with_card_image(card, PostImage(digest="ours", width=9, height=9))
    assert (other.credit, other.upload) == ("", "ours")


@pytest.mark.parametrize("key", [{"images": "story"}, {"thread": 2}, {"link_in": "reply"}, {"mentions": PORT}])
def test_a_setting_that_the_channel_cannot_follow_is_refused(room, key):
    with pytest.raises(BadUsage, match=f"channels.plain.{next(iter(key))}"):
        room.configure(channels={"plain": PLAIN | key})


def test_only_an_account_that_the_config_names_is_notified(room, mastodon):
    room.configure(channels={"toots": mastodon.settings | {"mentions": PORT}})
    item = room.story("Port Authority answers @troll@bad.example", "The Port Authority says that ships move.")
    draft = room.review(item).drafts["toots"]
    assert draft.findings == () and "this notifies @port@social.example" in draft.notes
    room.decide(item)
    room.publish()
    [text] = mastodon.texts
    assert text.startswith(f"@port@social.example answers @{SILENCER}troll@bad.example")
    assert channel_class("mastodon").notified(text) == ["@port@social.example"]


def test_an_edit_keeps_a_name_as_typed_and_a_mention_that_would_not_fit_is_left_out(room, mastodon):
    room.configure(channels={"toots": mastodon.settings | {"mentions": {"Zoo": "@city_zoo@social.example"}}})
    item = room.compose("The Zoo opens.")
    edit(room, item, toots="The Zoo opens, says @keeper.")
    draft = room.review(item).drafts["toots"]
    assert (draft.text, draft.mentions) == (f"The Zoo opens, says @{SILENCER}keeper.", ())
    [note] = room.review(room.compose("Zoo " + "x" * 495)).drafts["toots"].notes
    assert note == "Zoo is not mentioned, since @city_zoo@social.example would make the post too long"


def test_a_reserved_name_needs_a_senior_when_it_becomes_a_mention(room, mastodon):
    room.configure(
        channels={"toots": mastodon.settings | {"mentions": PORT}},
        editors=[{"name": "desk"}, {"name": "ann", "role": "senior"}],
        review={"senior_for": {"words": ["Port Authority"]}},
    )
    with pytest.raises(Refusal, match="needs a senior"):
        room.decide(room.compose("Ships are stuck.", replies=["The Port Authority is to blame."]))


def test_a_handle_is_silenced_anywhere_in_long_text_without_spaces():
    telegram = channel_class("telegram")
    for length in range(490, 505):
        assert telegram.notified(silenced(telegram, "港" * length + "。@stranger。" + "港" * 600)) == []


def test_text_from_a_windows_file_is_posted_with_plain_line_ends(room, mastodon):
    item = room.compose("\ufeffPolls open\r\nat seven.\r", replies=["Bring ID."])
    edit(room, item, toots=Edit(replies=["\ufeffBring\rphoto ID.\r"]))
    room.decide(item)
    room.publish()
    assert mastodon.texts == ["Polls open\nat seven.", "Bring\nphoto ID."]


@pytest.mark.parametrize("kind", ["mastodon", "x", "instagram", "facebook", "telegram", "threads"])
@given(st.lists(st.sampled_from(["@", "＠", "a", "RT", ".", " ", "[1]", "/", "b.example", SILENCER]), max_size=12))
def test_silenced_text_notifies_nobody_and_reads_the_same(kind, pieces):
    platform, text = channel_class(kind), "".join(pieces)
    assert platform.notified(quiet := silenced(platform, text)) == []
    assert quiet.replace(SILENCER, "") == text.replace(SILENCER, "")


def test_each_channel_can_have_its_own_time(room, mastodon):
    room.configure(channels={"toots": mastodon.settings, "box": {"kind": "outbox"}})
    later = now() + timedelta(days=3)
    room.decide(room.compose(), times={"toots": later})
    room.publish()
    assert [(post.channel, post.state) for post in room.posts] == [("box", "published"), ("toots", "scheduled")]
    assert room.posts[1].due_at == later


def test_a_submitted_link_goes_only_where_it_is_sent_unless_it_is_known(room):
    room.configure(channels={"a": {"kind": "outbox"}, "b": {"kind": "outbox"}})
    known = room.site.publish("From the feed")
    room.ingest()
    for story in (known, room.site.publish("By hand", feed="other")):
        submit_link(room.db, room.config, EDITOR, story.link, ["b"])
    room.poll()
    assert [list(room.review(title).drafts) for title in ("From the feed", "By hand")] == [["a", "b"], ["b"]]


def test_the_commands_compose_and_edit_a_thread_with_images(room, mastodon, tmp_path):
    (chart := tmp_path / "chart.png").write_bytes(picture())
    images = "--image", chart, "--image", PHOTO, "--alt", "A polling station"
    item = room.json("compose", "--text", "Polls open.", "--reply", "Bring ID.", *images, "--as", "desk")["item_hash"]
    shown = room.cli("review", "edit", item, "toots", "--reply", "One.", "--reply", "Two.", "--as", "desk").stdout
    assert "Image 1: (no alt text)\nImage 2: A polling station\nReply 1: One.\nReply 2: Two.\n" in shown
    both = room.cli("review", "edit", item, "toots", "--reply", "x", "--remove", "replies", "--as", "desk", status=2)
    assert "--remove replies contradicts" in both.stderr
    room.cli("review", "approve", item, "--at", "toots=now", "--as", "desk")
    room.publish()
    [post] = room.json("posts")
    assert post["replies"] == [
        {"text": text, "state": "published", "platform_post_id": id, "url": f"{mastodon.url}/@desk/{id}"}
        for id, text in list(mastodon.live.items())[1:]
    ]
    assert mastodon.texts == ["Polls open.", "One.", "Two."]
