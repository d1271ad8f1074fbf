import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
import pytest

from newsposts_dagster.core import database
from newsposts_dagster.core.database import migrate
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.runtime.postgres.server import embedded_postgres
from newsposts_dagster_tests.newsroom import REPOSITORY, eventually, newsposts
from newsposts_dagster_tests.running import alive


def server(data):
    return psutil.Process(int((data / "postgres/postmaster.pid").read_text().split()[0]))


def test_commands_at_once_share_one_server_and_leave_none(tmp_path):
    home = tmp_path / "private" / ("a long, long name " * 6)
    home.parent.mkdir(0o700)
    newsposts("--home", home, "init")
    with ThreadPoolExecutor(5) as pool:
        assert set(pool.map(lambda _: newsposts("--home", home, "items", "--json").stdout, range(10))) == {"[]\n"}
    assert not (home / "data/postgres/postmaster.pid").exists()
    assert home.parent.stat().st_mode & 0o777 == (home / "data").stat().st_mode & 0o777 == 0o700


def test_the_server_stops_when_its_last_user_is_killed(tmp_path):
    script = """if True:
        import pathlib, sys
        from newsposts_dagster.runtime.postgres.server import embedded_postgres
        with embedded_postgres(pathlib.Path(sys.argv[1])):
            print(flush=True)
            input()"""
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as user:
        user.stdout.readline()
        running = [server(tmp_path), server(tmp_path).parent()]
        user.kill()
    eventually(lambda: not alive(running), 20)


def test_a_server_that_is_killed_comes_back_with_its_data(tmp_path):
    def rows():
        try:
            with psycopg.connect(url) as db:
                return db.execute("TABLE kept").fetchall()
        except psycopg.OperationalError:
            return None

    with embedded_postgres(tmp_path) as url:
        with psycopg.connect(url) as db:
            db.execute("CREATE TABLE kept AS SELECT 1")
        first = server(tmp_path)
        first.kill()
        eventually(lambda: not alive([first]))
        assert eventually(rows, 30) == [(1,)]


def test_a_database_from_a_newer_release_is_refused(room):
    room.sql("INSERT INTO newsposts_migrations (name) VALUES ('999_future.sql')")
    with pytest.raises(Refused, match="newer newsposts"):
        migrate(room.db)


def test_an_upgrade_keeps_every_row_and_happens_whole_or_not_at_all(room, tmp_path, monkeypatch):
    def rows():
        tables = room.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return {name: room.sql(f"TABLE {name}") for (name,) in tables if name != "newsposts_migrations"}

    room.approved()
    room.publish()
    before, later = rows(), shutil.copytree(REPOSITORY / "sql", tmp_path / "sql")
    monkeypatch.setattr(database, "bundled", lambda name: later)
    (later / "900_more.sql").write_text("CREATE TABLE more AS SELECT state FROM publish_log")
    (later / "901_broken.sql").write_text("SELECT 1 / 0")
    with pytest.raises(psycopg.errors.DivisionByZero):
        migrate(room.db)
    assert rows() == before
    (later / "901_broken.sql").unlink()
    migrate(room.db)
    migrate(room.db)
    assert rows() == before | {"more": [("published",)]}
