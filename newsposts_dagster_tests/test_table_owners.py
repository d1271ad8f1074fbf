"""Each table is written from one top-level folder. A table that two folders need belongs to `store/`."""

import pytest

from newsposts_dagster.core.database import Store
from newsposts_dagster_tests.table_writes import COMPUTED, strings_in, table_writes, written_by

OWNED_BY_STORE = {
    "items",
    "revisions",
    "reviews",
    "decisions",
    "publish_log",
    "post_replies",
    "publish_attempts",
    "post_requests",
    "post_actions",
    "draft_requests",
}


@pytest.fixture
def writes(database, tmp_path):
    with Store(database, tmp_path).connect() as db:
        return table_writes(db)


def folder(place):
    return place.partition("/")[0]


def test_each_table_has_one_owner(writes):
    assert writes.keys() >= OWNED_BY_STORE
    strays = [
        f"{table} is written by {place}"
        for table, places in sorted(writes.items())
        if table in OWNED_BY_STORE or len(set(map(folder, places))) > 1
        for place in places
        if folder(place) != "store"
    ]
    assert not strays, "Move these into store/, or into the table's one folder:\n" + "\n".join(strays)


def test_only_the_store_computes_the_name_of_a_table_that_it_writes(writes):
    assert [place for place in writes[COMPUTED] if folder(place) != "store"] == []


def test_reports_definitions_and_pure_rules_write_nothing(writes):
    readers = {"reports", "defs", "rules"}
    assert [(table, place) for table, places in writes.items() for place in places if folder(place) in readers] == []


@pytest.mark.parametrize(
    ("source", "tables"),
    [
        ('db.execute("INSERT INTO a VALUES (1) ON CONFLICT (x) DO UPDATE SET x = 2")', {"a"}),
        ('q = "WITH gone AS (DELETE FROM a RETURNING x) " "UPDATE b SET x = 1 FROM gone"', {"a", "b"}),
        ('q = f"""UPDATE\n  public.a SET {columns}"""', {"a"}),
        ('q = f"DELETE FROM {table}"', {COMPUTED}),
        ('cursor.copy("COPY a (x) FROM STDIN")', {"a"}),
        ('script.write(b"SELECT outer_step();")', {"c"}),
        ('q = "SELECT x FROM a FOR UPDATE OF a SKIP LOCKED"', set()),
        ('"""UPDATE a is only prose here."""', set()),
    ],
)
def test_the_search_finds_each_way_of_writing(source, tables):
    functions = {"outer_step": "SELECT inner_step()", "inner_step": "TRUNCATE c; SELECT outer_step()"}
    assert {table for _, text in strings_in(source) for table in written_by(text, functions)} == tables
