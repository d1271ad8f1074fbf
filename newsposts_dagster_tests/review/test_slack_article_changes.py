import copy

from newsposts_dagster_tests.newsroom import EDITOR_ID
from newsposts_dagster_tests.publishing.test_article_watch import article, post_story, told
from newsposts_dagster_tests.review.slack_scenes import STRANGER
from newsposts_dagster_tests.review.test_slack_buttons import listening, soon  # noqa: F401


def test_a_changed_article_is_corrected_left_or_retracted_from_its_card(room, slack, mastodon):
    def changed(headline):
        soon(lambda: "Leave as posted" not in slack.buttons(slack.cards[0]))
        told(room, article(headline))
        room.settle()
        return soon(lambda: "Leave as posted" in slack.buttons(slack.cards[0]) and copy.deepcopy(slack.cards[0]))

    post_story(room)
    text, view = (
        f"21 routes {room.site.url}/bus",
        slack.dialog(changed("Council cuts 21 routes"), EDITOR_ID, "Correct…"),
    )
    assert "lacks the source link" in slack.submit(view, EDITOR_ID, {"toots": "21 routes"})["toots"]
    assert slack.submit(view, STRANGER, {"toots": text})
    assert slack.submit(view, EDITOR_ID, {"toots": text}) == {}
    room.settle()
    assert mastodon.texts == [text]
    slack.click(changed("Council cuts 22 routes"), EDITOR_ID, "Leave as posted")
    view = slack.dialog(changed("Council cuts no routes"), EDITOR_ID, "Retract…")
    assert "tick the posts" in slack.submit(view, EDITOR_ID)["toots"]
    assert slack.submit(view, EDITOR_ID, {"toots": True}) == {}
    room.settle()
    assert (mastodon.texts, room.states) == ([], ["retracted"])
