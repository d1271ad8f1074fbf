import gc
import os
import re
import shutil
import uuid
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings

from newsposts_dagster.core import database as database_module
from newsposts_dagster.core.database import Store, migrate
from newsposts_dagster.runtime.postgres.server import embedded_postgres
from newsposts_dagster.runtime.startup import collect_garbage_seldom
from newsposts_dagster_tests.fakes.mastodon import FakeMastodon
from newsposts_dagster_tests.fakes.model import FakeModel
from newsposts_dagster_tests.fakes.site import FakeSite
from newsposts_dagster_tests.fakes.slack import FakeSlack
from newsposts_dagster_tests.fakes.x import FakeX
from newsposts_dagster_tests.preloaded import Preloaded
from newsposts_dagster_tests.row_types import checked_row_factory

pytest.register_assert_rewrite("newsposts_dagster_tests.newsroom")

from newsposts_dagster_tests.newsroom import Newsroom  # noqa: E402

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")
database_module.row_factory = checked_row_factory
collect_garbage_seldom()


def pytest_collection_modifyitems(items):
    """The longest go first, all to one worker, so that none of them is still running after the rest have ended."""
    items.sort(key=lambda item: not re.search(r"/(end_to_end/|test_campaign\.py)", item.nodeid))


def pytest_collection_finish():
    gc.freeze()  # the modules and the tests live to the end, so no collection need look at them


@pytest.fixture(scope="session", autouse=True)
def preloaded_commands():
    with closing(Preloaded()) as preloaded, pytest.MonkeyPatch.context() as patch:
        patch.setattr("newsposts_dagster_tests.newsroom.preloaded", preloaded)
        yield


def _database(server, name):
    return server.replace("/postgres?", f"/{name}?")


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """A real server, with a migrated database to copy."""
    folder = tmp_path_factory.mktemp("postgres")
    with embedded_postgres(folder) as url:
        with psycopg.connect(url, autocommit=True) as admin:
            for setting in ("fsync", "full_page_writes"):  # no test cuts this server's power
                admin.execute(f"ALTER SYSTEM SET {setting} = off")
            admin.execute("SELECT pg_reload_conf()")
            admin.execute("CREATE DATABASE migrated")
        with Store(_database(url, "migrated"), folder).connect() as db:
            migrate(db)
        yield url


@pytest.fixture(scope="session")
def migrated_with_sport(postgres, tmp_path_factory):
    """Copying a newsroom's schema is far quicker than migrating it. `room.add_newsroom` still migrates any other."""
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute("CREATE DATABASE with_sport TEMPLATE migrated")
    Store(_database(postgres, "with_sport"), tmp_path_factory.mktemp("sport")).of("sport").connect().close()
    return "with_sport"


@pytest.fixture
def database(postgres, request):
    name = f"test_{uuid.uuid4().hex}"
    template = request.getfixturevalue("migrated_with_sport") if "sport" in request.fixturenames else "migrated"
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
        yield _database(postgres, name)
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def site():
    with FakeSite() as fake:
        yield fake


@pytest.fixture
def room(tmp_path, database, site):
    """A home with one feed, two editors and an outbox. The fixtures below add a service to it."""
    newsroom = Newsroom(tmp_path / "a home", database, site)
    yield newsroom
    newsroom.close()


@pytest.fixture
def sport(room):
    """A second newsroom in `room`'s home, with the same feed and editors, and an outbox of its own."""
    return room.add_newsroom("sport")


@pytest.fixture
def model(room):
    with FakeModel() as fake:
        room.configure(model=fake.settings)
        yield fake


@pytest.fixture
def slack(room):
    with FakeSlack() as fake:
        room.configure(slack=fake.settings)
        yield fake


@pytest.fixture
def mastodon(room):
    """In place of the outbox."""
    with FakeMastodon() as fake:
        room.configure(channels={"toots": fake.settings})
        yield fake


@pytest.fixture
def x(room):
    """In place of the outbox."""
    with FakeX() as fake:
        room.configure(channels={"x": fake.settings})
        yield fake


@pytest.fixture
def browser():
    """Not shared between tests: while Playwright is open, this thread cannot run an event loop of its own."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    """A browser tab that reaches only loopback."""
    with browser.new_context(viewport={"width": 1500, "height": 800}) as context:
        context.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), lambda route: route.abort())
        yield context.new_page()


@pytest.fixture
def screenshot(page, tmp_path):
    """Saves the tab into the folder that SCREENSHOTS names, for a person to look at."""
    return lambda name, **options: page.screenshot(
        path=Path(os.environ.get("SCREENSHOTS", tmp_path), f"{name}.png"), **options
    )
