"""A source corrects a story that has been drafted, in a home without Slack."""

from newsposts_dagster.review.view import load_reviews
from newsposts_dagster_tests.digest.conftest import Days


def test_the_run_the_status_the_card_and_the_digest_all_have_the_correction(room, site):
    item = room.item(room.story("Brige shut"))
    site.feeds["news"][0].title = "Bridge shut"
    for command in ("run", "status"):
        assert 'retitled it "Bridge shut"' in room.cli(command).stdout
    [card] = load_reviews(room.db, [item.revision_id])
    assert card.flags() == ["Since this draft, its source has changed the headline from “Brige shut” to “Bridge shut”"]
    assert Days(room).titles() == ["Bridge shut"]
