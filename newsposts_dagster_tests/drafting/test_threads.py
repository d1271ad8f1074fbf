"""Threads that the model writes, and the link in a first reply."""

TITLE, SUMMARY = "Port reopens after storm", "Ships are moving again. Forty were waiting. Pilots worked all night."


def publish(room, mastodon, **keys):
    room.configure(channels={"toots": mastodon.settings | keys})
    item = room.approved(TITLE, SUMMARY)
    room.publish()
    return room.item(item).link


def test_the_model_writes_up_to_the_most_that_the_channel_allows(room, mastodon, model):
    parts = ["The port has reopened.", "Forty ships were waiting.", "Pilots worked all night."]
    model.script = [{"toots": parts}, {"toots": parts[:2]}]
    link = publish(room, mastodon, thread=2)
    assert "a list of 1 to 2 texts" in model.prompts[0]["messages"][0]["content"]
    assert "has 3 posts, and the limit is 2" in model.prompts[1]["messages"][-1]["content"]
    assert mastodon.texts == [f"{parts[0]} {link}", parts[1]]


def test_each_reply_is_checked_against_the_source(room, mastodon, model):
    room.configure(channels={"toots": mastodon.settings | {"thread": 3}})
    model.script = [{"toots": ["The port has reopened.", "Some 75 ships were waiting."]}] * 2
    draft = room.review(room.story(TITLE, SUMMARY)).drafts["toots"]
    [finding] = draft.findings_on(1)
    assert (draft.findings_on(0), draft.replies[0][finding.start : finding.end]) == ([], "75")
    assert "75 ships" in model.checks[0]["messages"][1]["content"]


def test_the_link_goes_in_the_first_reply_of_a_models_thread(room, mastodon, model):
    model.script = [{"toots": ["The port has reopened.", "Forty ships were waiting."]}]
    link = publish(room, mastodon, thread=2, link_in="reply")
    assert mastodon.texts == ["The port has reopened.", f"Forty ships were waiting. {link}"]


def test_a_headline_draft_puts_the_link_in_a_reply_of_its_own(room, mastodon):
    link = publish(room, mastodon, link_in="reply")
    assert mastodon.texts[0].startswith(TITLE) and "http" not in mastodon.texts[0]
    assert mastodon.texts[1:] == [link]
