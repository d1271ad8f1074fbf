"""Adding and deciding stories, through to what is posted."""

import base64
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from newsposts_dagster.core.clock import now
from newsposts_dagster_tests.doors.api.conftest import fault
from newsposts_dagster_tests.fakes.site import picture

OUTBOXES = {"box": {"kind": "outbox"}, "other": {"kind": "outbox"}}


def test_only_the_revision_that_was_seen_is_edited_approved_or_rejected(room, api):
    room.configure(channels=OUTBOXES)
    item = room.story()
    first = api.get(f"/reviews/{item[:8]}").json()
    change = {"revision": first["revision"], "channel": "box", "text": f"Ships move again {first['link']}"}
    too_long = api.post(f"/reviews/{item}/edit", change | {"text": "word " * 5000})
    assert fault(too_long) == (422, "bad_texts") and list(too_long.json()["error"]["fields"]) == ["box"]
    second = api.post(f"/reviews/{item}/edit", change).json()
    assert second["drafts"]["box"]["text"] == change["text"] and api.rows("/reviews") == [second]

    old, seen = {"revision": first["revision"]}, {"revision": second["revision"]}
    for verb, body in (("edit", change | {"text": f"Lost {first['link']}"}), ("approve", old), ("reject", old)):
        assert fault(api.post(f"/reviews/{item}/{verb}", body)) == (409, "replaced")
    for body in ({}, {"revision": None}, {"revision": True}, seen | {"onyl": ["box"]}, seen | {"only": []}):
        assert fault(api.post(f"/reviews/{item}/approve", body)) == (422, "invalid")
    assert fault(api.post(f"/reviews/{item}/approve", seen | {"only": ["bax"]})) == (422, "no_such_draft")
    assert fault(api.post(f"/reviews/{item}/approve", seen | {"at": "2001-01-01T00:00:00Z"})) == (422, "bad_time")
    assert room.posts == []

    assert api.post(f"/reviews/{item}/approve", seen | {"only": ["box"]}).json()["approved"] == ["box"]
    assert fault(api.post(f"/reviews/{item}/approve", seen)) == (409, "not_waiting")
    assert fault(api.get(f"/reviews/{item}")) == (404, "not_waiting")
    room.publish()
    [post] = api.rows("/posts", item=item)
    assert (post["state"], post["final_text"], post["approver"]) == ("published", change["text"], "desk")
    assert room.sql("SELECT DISTINCT door FROM decisions UNION SELECT door FROM refusals") == [("api",)]


def test_a_writer_edits_an_editor_rejects_and_only_a_senior_approves_what_is_reserved(room, api):
    editors = [{"name": "desk"}, {"name": "ann", "role": "senior"}, {"name": "bob", "role": "writer"}]
    room.configure(editors=editors, review={"senior_for": {"words": ["court"]}})
    reserved, plain = room.story("A court rules"), room.story()
    review, bob = api.get(f"/reviews/{reserved}").json(), api.token("bob")
    change = {"revision": review["revision"], "channel": "box", "text": f"It has ruled {review['link']}"}
    review = api.post(f"/reviews/{reserved}/edit", change, bob).json()
    seen, later = {"revision": review["revision"]}, now() + timedelta(hours=2)
    assert review["needs"] == "senior"
    assert fault(api.post(f"/reviews/{reserved}/reject", seen, bob)) == (403, "only_a_writer")
    assert fault(api.post(f"/reviews/{reserved}/approve", seen)) == (403, "needs_senior")
    api.post(f"/reviews/{reserved}/approve", seen | {"at": later.isoformat()}, api.token("ann")).raise_for_status()
    api.post(f"/reviews/{plain}/reject", {"revision": room.item(plain).revision_id, "reason": "Old"}).raise_for_status()
    assert [(post.approver, post.due_at) for post in room.posts] == [("ann", later)]
    assert api.get(f"/items/{plain}").json()["status"] == "rejected"


def test_a_post_is_held_unless_the_approval_names_the_change_at_its_source(room, api):
    stories = [room.site.publish(f"{what} reopens on Monday") for what in ("Port", "Museum")]
    room.poll()
    for story in stories:
        story.title = story.title.replace("reopens", "will not reopen")
    room.poll()
    for review, named in zip(api.rows("/reviews"), (True, False), strict=True):
        assert "will not reopen" in review["flags"][0]
        body = {"revision": review["revision"], "source_version": review["source_version"] if named else None}
        api.post(f"/reviews/{review['item_hash']}/approve", body).raise_for_status()
    room.publish()
    assert room.states == ["published", "scheduled"]


def test_a_link_is_submitted_once_for_each_key_and_a_private_one_is_not_fetched(room, api):
    link, other = (room.site.publish(title, feed="unread").link for title in ("Port reopens", "Bridge closes"))
    assert fault(api.post("/stories", {"url": link}, key="cms-1")) == (422, "refused")
    assert not room.site.requests

    room.configure(trusted_hosts=["127.0.0.1"])
    with ThreadPoolExecutor() as threads:
        replies = list(threads.map(lambda _: api.post("/stories", {"url": link}, key="cms-1"), range(4)))
    assert sorted(reply.status_code for reply in replies) == [200, 200, 200, 201]
    assert [reply.json() for reply in replies] == [{"item_hash": room.item("Port reopens").item_hash}] * 4
    assert api.post("/stories", {"url": link}).status_code == 200
    assert fault(api.post("/stories", {"url": other}, key="cms-1")) == (422, "key_reused")
    assert api.post("/stories", {"url": other}, api.token("night"), key="cms-1").status_code == 201
    room.poll()
    assert room.statuses == dict.fromkeys(["Port reopens", "Bridge closes"], "pending_approval")


def test_a_composed_thread_is_made_once_edited_and_posted_as_the_api_showed_it(room, mastodon, api):
    image = {"data": base64.b64encode(picture()).decode(), "alt": "The quay"}
    post = {"text": "We are at the quay.", "replies": ["More soon."], "images": [image]}
    assert api.post("/stories", post | {"images": [{"data": "AAAA"}]}).json()["error"]["fields"].keys() == {
        "images.0.alt"
    }
    assert fault(api.post("/stories", post | {"images": [image | {"data": "AAAA"}]})) == (422, "bad_image")
    assert fault(api.post("/stories", post | {"only": ["nowhere"]})) == (422, "not_for_posts")
    assert fault(api.post("/stories", post | {"url": room.site.url})) == (422, "invalid")
    first = api.post("/stories", post, key="a")
    room.sql("DELETE FROM api_requests")  # as if it had crashed before recording its answer
    again = api.post("/stories", post, key="a")
    assert (first.status_code, again.status_code) == (201, 200) and first.json() == again.json()

    [review] = api.rows("/reviews")
    path, seen = f"/reviews/{review['item_hash']}", {"revision": review["revision"], "channel": "toots"}
    assert fault(api.post(f"{path}/edit", seen)) == (422, "invalid")
    review = api.post(f"{path}/edit", seen | {"replies": ["The ferry is in.", "That is all."]}).json()
    draft = review["drafts"]["toots"]
    room.publish()
    assert mastodon.texts == [] and [each["alt"] for each in draft["images"]] == ["The quay"]
    api.post(f"{path}/approve", {"revision": review["revision"]}).raise_for_status()
    room.publish()
    assert mastodon.texts == [draft["text"], *draft["replies"]] == [post["text"], "The ferry is in.", "That is all."]
    [row] = api.rows("/posts")
    assert [reply["state"] for reply in row["replies"]] == ["published"] * 2
    assert len(mastodon.details(row["platform_post_id"]).images) == 1
