from dataclasses import replace

import pytest

from newsposts_dagster.core.secret_key import derive_key


@pytest.mark.parametrize("given", [None, ""])
@pytest.mark.parametrize("saved", [None, "", "\n"])
def test_a_blank_key_is_never_used_and_the_one_made_in_its_place_is_kept(room, given, saved):
    store, path = replace(room.store, secret_key=given), room.store.folder / "secret.key"
    if saved is not None:
        path.write_text(saved)
    key = derive_key(store, room.db, "purpose")
    assert len(path.read_text()) >= 32
    assert derive_key(store, room.db, "purpose") == key
