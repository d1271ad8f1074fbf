import httpx
import pytest

from newsposts_dagster.doors.desk.server import serve_desk


@pytest.fixture
def served(room):
    """A client of the room's desk, which is not signed in."""
    with serve_desk(lambda: room.home, 0, "") as url, httpx.Client(base_url=url, verify=False) as client:
        yield client
