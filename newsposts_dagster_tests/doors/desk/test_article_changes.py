from newsposts_dagster_tests.publishing.test_article_watch import article, post_story, told


def test_a_changed_article_shows_above_correct_and_retract_until_it_is_answered(room, desk):
    item_hash = post_story(room)
    told(room, article("Council cuts 21 &lt;script&gt; bus routes"))
    assert "its article has changed" in desk.get("/").text
    page = desk.get(f"/story/{item_hash}").text
    assert all(words in page for words in ("cuts 21 &lt;script&gt; bus", "Save the correction", "Retract the post"))
    page = desk.post(f"/story/{item_hash}/leave", {"seen": room.sql("SELECT id FROM article_changes")[0].id}).text
    assert "desk left the posts as they are" in page
    assert "Leave as posted" not in page
    assert room.states == ["published"]


def test_a_pasted_link_is_measured_and_shown_with_its_tags(room, desk):
    room.configure(channels={"box": {"kind": "outbox", "utm": True}})
    item = room.item(room.story())
    fields = {"revision": item.revision_id, "channel": "box", "text": f"Open again {item.link}"}
    shown = desk.post(f"/story/{item.item_hash}/measure", fields).text
    assert f"will be posted as {item.link}?utm_source=box&amp;utm_medium=social" in shown
