import hashlib
from datetime import timedelta

import psycopg
import pytest

from newsposts_dagster.actions import correct, revise
from newsposts_dagster.content.media import read_media
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.ingest.manual.clips import Offer, submit_clips
from newsposts_dagster.publishing.dispatcher import tidy
from newsposts_dagster.reports.checks import check_claims, check_drafts
from newsposts_dagster.review.deadlines import time_out
from newsposts_dagster.review.email.messages import write_review_email
from newsposts_dagster.review.view import load_reviews
from newsposts_dagster.store.clips import batch_items
from newsposts_dagster.store.retention import prune
from newsposts_dagster.store.revisions import load_revision
from newsposts_dagster_tests.channels.clipped import MP4
from newsposts_dagster_tests.newsroom import EDITOR


def drafts(room, item):
    return load_revision(room.db, room.item(item).revision_id).drafts


def texts(room, item):
    return {name: draft.text for name, draft in drafts(room, item).items()}


def test_clips_and_stories_each_go_only_to_channels_that_take_them(room, studio):
    video, image, one = studio.drafted("file,title,only\na.mp4,Harbour,\nb.jpg,Harbour,\nc.mp4,Harbour,Tube")
    assert texts(room, video) == {"tube": "Harbour", "wall": "Harbour"}
    assert [list(texts(room, item)) for item in (image, one)] == [["wall"], ["tube"]]
    assert list(texts(room, room.story("Harbour!", "."))) == ["box", "wall"]
    assert not room.sql("SELECT 1 FROM items WHERE duplicate_of IS NOT NULL")
    run = room.live_run()
    assert not any((check_claims(room.db, run) | check_drafts(room.db, run)).values())


def test_the_model_drafts_only_the_captions_that_were_not_given(room, studio, model):
    [item] = studio.drafted("file,title,description,tube caption\na.mp4,Harbour,Ships at dawn.,See shop.example 50%")
    assert texts(room, item) == {"tube": "See shop.example 50%", "wall": "Just in: Harbour"}
    assert drafts(room, item)["tube"].remarks == []
    [prompt] = model.prompts
    assert "Ships at dawn." in prompt["messages"][1]["content"]
    assert '"tube"' not in prompt["messages"][0]["content"]


def test_a_batch_submitted_again_changes_nothing_and_reads_no_file(room, studio, monkeypatch):
    first = studio.drafted("file,title,key\na.mp4,One,k1\nb.mp4,Two,")
    monkeypatch.setattr(hashlib, "file_digest", None)
    again = studio.submit("file,title,key\na.mp4,One,k1\nb.mp4,Renamed,")
    assert [(a.submission.item_hash, a.submission.queued) for a in again] == [(item, False) for item in first]
    assert [each.differs for each in again] == [[], ["title"]]
    assert room.statuses == {"One": "pending_approval", "Two": "pending_approval"}


def test_a_key_and_its_file_stay_together(room, studio):
    studio.drafted("file,title,key\na.mp4,One,k1")
    studio.file("copy.mp4", MP4 + b"a.mp4")
    assert not studio.submit("file,title\ncopy.mp4,One")[0].submission.queued
    with pytest.raises(Refused, match=r'copy.mp4 is already the clip .* under the key "k1"'):
        studio.submit("file,title,key\ncopy.mp4,One,k2")
    studio.file("a.mp4", MP4 + b"recut")
    with pytest.raises(Refused, match=r"a\.mp4 is another file"):
        studio.submit("file,title,key\na.mp4,One,k1")
    assert len(room.statuses) == 1


def test_a_bad_batch_stores_nothing_and_names_every_bad_row(room, studio):
    for name in ("a.mp4", "b.mp4", "c.mp4", "d.mp4", "e.mp4", "f.jpg", "g.mp4", "h.mp4"):
        studio.file(name)
    studio.file("empty.mp4", b"")
    studio.file("text.mp4", b"hello")
    studio.file("sound.mp4", b"\0\0\0\x18ftypM4A ")
    rows = {
        "gone.mp4,T": "gone.mp4 does not exist",
        "empty.mp4,T": "empty.mp4 is empty",
        "text.mp4,T": "text.mp4 is not a video",
        "sound.mp4,T": "sound.mp4 is not a video",
        "a.mp4,T": "the same file as line 2",
        "b.mp4,T,k": "the same key as line 2",
        "c.mp4,": "no title",
        "d.mp4,T,,01/02/2090 10:00": '"01/02/2090 10:00" is ambiguous',
        "e.mp4,T,,2020-01-01 10:00": "in the past",
        "f.jpg,T,,,tube": '"tube" takes no images',
        f"g.mp4,T,,,,{'x' * 101}": 'caption for "wall": too long',
        "h.mp4,T,,,,Hello, world": "more cells than the header",
        ",T": "names no file",
    }
    with pytest.raises(Refused) as refusal:
        studio.submit("\n".join(["file,title,key,at,only,caption", "a.mp4,Good,k", *rows]))
    for line, (said, expected) in enumerate(zip(str(refusal.value).splitlines()[1:], rows.values(), strict=True), 3):
        assert said.startswith(f"line {line}: ")
        assert expected in said
    assert not room.sql("SELECT 1 FROM items UNION ALL SELECT 1 FROM media")


def test_the_approved_bytes_outlast_edits_reopening_corrections_and_age(room, studio):
    room.configure(max_age="0.001s")
    [item] = studio.drafted("file,title\na.mp4,Harbour")
    studio.file("a.mp4").unlink()
    revise.edit(room.db, room.config, EDITOR, item, {"wall": "Dawn"})
    room.tamper("UPDATE reviews SET deadline = now() - interval '1s'")
    assert time_out(room.db, room.config) == 1
    revise.reopen(room.db, room.config, EDITOR, item)
    room.decide(item)
    correct.correct(room.db, room.config, EDITOR, item, "tube", "Dusk")
    correct.reschedule(room.db, room.config, EDITOR, item, "wall", now())
    tidy(room.db, room.config)
    room.publish()
    assert [(post.state, post.final_text) for post in room.posts] == [("published", "Dusk"), ("published", "Dawn")]
    for post in room.posts:
        media = load_revision(room.db, post.revision_id).drafts[post.channel].media
        assert b"".join(read_media(room.db, media.digest, 0, media.size)) == MP4 + b"a.mp4"
    with pytest.raises(Refused, match="already posted"):
        revise.reopen(room.db, room.config, EDITOR, item)


def test_a_new_title_is_a_new_revision_that_waits_for_approval(room, studio):
    [item] = studio.drafted("file,title,caption\na.mp4,Habrour,At dawn")
    seen = room.item(item).revision_id
    with pytest.raises(Refused, match="no title"):
        revise.retitle(room.db, room.config, EDITOR, item, " ")
    revise.retitle(room.db, room.config, EDITOR, item, "Harbour")
    with pytest.raises(Refused):
        room.decide(item, revision_id=seen)
    approved = room.decide(item).approved
    assert {(draft.media.title, draft.text) for draft in approved.values()} == {("Harbour", "At dawn")}
    with pytest.raises(Refused, match="only a clip"):
        revise.retitle(room.db, room.config, EDITOR, room.story(), "Harbour")


def test_given_times_are_literal_unless_the_editor_chooses_another(room, studio):
    one, two = studio.drafted(
        "file,title,at,wall at\na.mp4,One,2090-03-01 03:07,2090-03-02T09:00+01:00\nb.mp4,Two,2090-03-01 03:07,"
    )
    soon = now() + timedelta(hours=1)
    room.decide(one)
    room.decide(two, send_at=soon)
    room.publish()
    assert [f"{post.due_at:%F %R}" for post in room.posts[:2]] == ["2090-03-01 03:07", "2090-03-02 08:00"]
    assert [post.due_at for post in room.posts[2:]] == [soon, soon]


def test_a_slack_card_names_the_file_and_where_to_see_it(room, studio, slack):
    room.configure(public_url="http://127.0.0.1:9")
    [item] = studio.drafted("file,title\na.mp4,Harbour")
    sent = "".join(str(request.data) for request in slack.calls("POST", "/api/chat.postMessage"))
    assert f"a.mp4 (29 B, SHA-256 {hashlib.sha256(MP4 + b'a.mp4').hexdigest()[:12]})" in sent
    assert f"'url': 'http://127.0.0.1:9/story/{item[:8]}'" in sent
    assert f" · video · {item[:8]}" in sent


def test_a_review_email_names_the_file(room, studio):
    email = {"from": "desk@news.example", "smtp": {"host": "127.0.0.1"}}
    editors = [{"name": "desk", "email": "desk@news.example", "email_reviews": True}]
    [item] = studio.drafted("file,title\n<b>.mp4,Harbour")
    room.configure(public_url="http://127.0.0.1:9", email=email, editors=editors)
    [review] = load_reviews(room.db, [room.item(item).revision_id])
    letter = write_review_email(room.store, room.db, room.config, review, "desk")
    assert " · video · <b>.mp4 (31 B, SHA-256 " in letter.text
    assert "&lt;b&gt;.mp4 (31 B, SHA-256 " in letter.html


def test_a_batch_larger_than_the_queue_is_approved_in_one_command_once_shown(room, studio):
    room.configure(review={"max_open": 1})
    options = ("--title", "Alone", "--caption", "Hello", "--only", "tube", "--at", "2090-01-01T10:00")
    assert "Added" in room.cli("submit", "--video", studio.file("alone.mp4"), *options).stdout
    names = [studio.file(f"{number}.mp4").name for number in range(3)]
    sheet = studio.sheet("\n".join(["File;Title;Notes", *(f"{name};Clip {name};x" for name in names)]))
    assert "Added 3 clips" in room.cli("submit", "--clips", sheet).stdout
    assert room.draft().drafted == 4
    assert "not been shown" in room.cli("batch", "approve", "week", "--as", "desk", status=1).stderr
    assert "2.mp4 (29 B" in room.cli("batch", "show", "week").stdout
    assert room.json("batch", "list") == [{"batch": "week", "clips": 3, "waiting": 3}]
    assert [clip["title"] for clip in room.json("batch", "show", "week")] == [f"Clip {name}" for name in names]
    assert "Approved 3 clips" in room.cli("batch", "approve", "week", "--as", "desk").stdout
    assert [post.final_text for post in room.posts if post.channel == "tube"] == [f"Clip {name}" for name in names]


def test_retention_takes_the_file_of_a_clip_once_it_is_posted_everywhere(room, studio):
    posted, rejected, scheduled = studio.drafted("file,title\na.mp4,Posted\nb.mp4,Rejected\nc.mp4,Scheduled")
    room.decide(posted)
    room.decide(rejected, "rejected")
    room.publish()
    room.decide(scheduled)
    for table, column in (("revisions", "created_at"), ("publish_log", "changed_at")):
        room.tamper(f"UPDATE {table} SET {column} = now() - interval '31 days'")
    prune(room.db, room.config, now())
    kept = room.sql("SELECT item_hash FROM clips JOIN media_chunks USING (digest) ORDER BY place")
    assert kept == [(rejected,), (scheduled,)]
    assert studio.drafted("file,title\na.mp4,Posted") == [posted]
    assert room.item(posted).status == "published"


def test_a_clip_is_kept_until_a_channel_takes_clips(room, studio):
    channels = room.written["channels"]
    room.configure(channels={"box": {"kind": "outbox"}})
    [item] = studio.drafted("file,title\na.mp4,Harbour")
    assert (room.item(item).status, room.item(item).reason) == ("filtered", "no channel takes this clip")
    room.configure(channels=channels)
    revise.reopen(room.db, room.config, EDITOR, item)
    room.draft()
    assert list(texts(room, item)) == ["tube", "wall"]


def test_a_clip_that_came_alone_takes_the_key_and_batch_that_list_it(room, studio):
    submit_clips(room.db, room.config, [Offer(studio.file("a.mp4"), "One")], "desk")
    [item] = studio.drafted("file,title,key\na.mp4,One,k1")
    assert [each.item_hash for each in batch_items(room.db, "week")] == [item]
    studio.file("a.mp4", MP4 + b"recut")
    with pytest.raises(Refused, match="is another file"):
        studio.submit("file,title,key\na.mp4,One,k1")
    with pytest.raises(psycopg.errors.CheckViolation):
        room.sql("UPDATE clips SET key = NULL")
