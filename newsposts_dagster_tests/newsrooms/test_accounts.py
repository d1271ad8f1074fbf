from newsposts_dagster_tests.fakes.bluesky import FakeBluesky
from newsposts_dagster_tests.fakes.mastodon import FakeMastodon


def test_a_second_claim_on_an_account_is_held_until_the_first_gives_it_up(room, mastodon, cli):
    sport = room.add_newsroom("sport", channels={"scores": mastodon.settings})
    posted = room.approved()
    room.settle()
    sport.approved("Rovers win the cup", "They won on penalties.")
    sport.decide(posted)
    sport.settle()
    assert (len(mastodon.texts), sport.states) == (1, ["scheduled", "scheduled"])
    assert 'its account belongs to the newsroom "main"' in sport.posts[0].error
    assert 'belongs to the newsroom "main"' in cli("doctor", status=1)
    assert 'still has that account, as the channel "toots"' in cli("claim", "scores", status=1)

    room.configure(channels={"box": {"kind": "outbox"}})
    assert 'Marked 1 story of "main" as posted' in cli("claim", "scores")
    sport.settle()
    assert sport.states == ["published", "dropped"]
    assert [text.split()[0] for text in mastodon.texts] == ["Port", "Rovers"]


def test_a_credential_that_was_pasted_into_the_wrong_newsroom_can_be_put_right(room, mastodon, cli):
    sport = room.add_newsroom("sport", channels={"toots": mastodon.settings})
    cli("doctor", status=1)
    with FakeMastodon() as own:
        sport.configure(channels={"toots": own.settings})
        sport.approved()
        sport.settle()
        assert (len(own.texts), mastodon.texts) == (1, [])


def test_a_bluesky_account_is_the_same_at_any_address(room, cli):
    with FakeBluesky() as bluesky:
        room.configure(channels={"sky": bluesky.settings})
        room.add_newsroom(
            "sport", channels={"sky": bluesky.settings | {"url": bluesky.url.replace("127.0.0.1", "localhost")}}
        )
        assert 'belongs to the newsroom "main"' in cli("doctor", status=1)
