import pytest

from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.runtime.emergency_stop import pause_without_config
from newsposts_dagster.runtime.home import DATABASE_URL, Home
from newsposts_dagster.runtime.up.config_watch import ConfigWatch
from newsposts_dagster.store.pauses import is_paused

FAULT = BadUsage("a fault")


def test_pause_works_while_a_secret_is_unset(room):
    room.approved()
    with (room.path / "newsposts.yaml").open("a") as config:
        config.write("slack: {token: '${UNSET_TOKEN}', channel: C1}")
    said = room.cli("pause").stdout
    room.publish()
    assert ("Paused every channel." in said, "UNSET_TOKEN is not set" in said) == (True, True)
    assert room.states == ["scheduled"]


@pytest.mark.parametrize(("name", "others_too"), [("box", False), ("bx", True)])
@pytest.mark.parametrize("env", [b"", "A=b".encode("utf-16")])
def test_it_reaches_the_database_that_up_uses_and_a_typo_stops_everything(room, monkeypatch, name, others_too, env):
    monkeypatch.delenv(DATABASE_URL, raising=False)
    room.approved()
    room.publish()
    (room.path / ".env").write_text(f"{DATABASE_URL}={room.store.url}")
    ConfigWatch(Home(room.path, room.config, room.store))
    (room.path / ".env").write_bytes(env)
    pause_without_config(room.path, name, FAULT)
    assert (is_paused(room.db, "box"), is_paused(room.db, "other")) == (True, others_too)


def test_in_the_wrong_folder_it_does_not_claim_to_have_paused(tmp_path, monkeypatch):
    monkeypatch.delenv(DATABASE_URL, raising=False)
    with pytest.raises(BadUsage, match="Nothing was paused"):
        pause_without_config(tmp_path, None, FAULT)
    assert list(tmp_path.iterdir()) == []
