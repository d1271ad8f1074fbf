from concurrent.futures import ThreadPoolExecutor

import pytest

from newsposts_dagster.actions.refusals import Refusal
from newsposts_dagster.core.database import advisory_lock, is_locked, migrate_all, stored_newsrooms


def test_two_newsrooms_cover_one_story_and_each_reviews_it_for_itself(room, sport):
    item = room.story()
    sport.poll()
    sport.decide(item)
    room.settle()
    sport.settle()
    assert (room.states, sport.states) == ([], ["published"])
    assert room.item(item).status == "pending_approval"


def test_an_editor_decides_only_in_their_own_newsrooms(room, sport):
    room.configure(editors=[{"name": "desk", "newsrooms": ["sport"]}, {"name": "bob"}])
    item = room.story()
    sport.poll()
    with pytest.raises(Refusal):
        room.decide(item)
    sport.decide(item)
    assert (room.states, sport.states) == ([], ["scheduled"])


def test_a_lock_is_one_newsrooms_unless_it_is_the_whole_homes(room, sport):
    with advisory_lock(sport.db, "poll", 0), advisory_lock(sport.db, "up", 0, whole_home=True):
        assert not is_locked(room.db, "poll")
        assert is_locked(room.db, "up", whole_home=True)
        with sport.store.connect() as other:
            assert is_locked(other, "poll")


def test_workers_that_meet_a_new_newsroom_together_create_it_once(room):
    def count(_):
        with room.store.of("east-end").connect() as db:
            return db.one(int, "SELECT count(*) FROM install")

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(count, range(3))) == [1, 1, 1]
    migrate_all(room.db)
    assert stored_newsrooms(room.db) == ["main", "east-end"]
