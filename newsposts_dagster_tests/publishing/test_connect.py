import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.publishing.connect import connect
from newsposts_dagster.publishing.credentials import StoredTokens
from newsposts_dagster.publishing.doctor import examine_channel
from newsposts_dagster_tests.fakes.facebook import FakeFacebook
from newsposts_dagster_tests.fakes.instagram import FakeInstagram
from newsposts_dagster_tests.fakes.linkedin import MEMBER, FakeLinkedIn
from newsposts_dagster_tests.fakes.server import answer, stall
from newsposts_dagster_tests.fakes.x import CREATE, TOKEN, FakeX
from newsposts_dagster_tests.newsroom import NEWSPOSTS


def approve(url):
    return httpx.get(url).headers["location"]


def sign_in(room, fake, browser=approve, **settings):
    room.configure(channels={"out": fake.app_settings | settings})
    connect(room.store, room.db, "out", room.config.channels["out"], lambda visit: browser(visit.page.url))


def vault(room):
    return StoredTokens(room.store, room.db, "out", room.config.channels["out"].destination)


def expire(room):
    vault(room).save(vault(room).load() | {"expires_at": "2020-01-01T00:00:00+00:00"})


def examined(room):
    return examine_channel(room.store, "out", room.config.channels["out"])


@pytest.mark.parametrize("platform", [FakeX, FakeLinkedIn, lambda: FakeLinkedIn(MEMBER), FakeFacebook])
def test_a_channel_is_held_until_someone_signs_in(room, platform):
    with platform() as fake:
        room.configure(channels={"out": fake.app_settings})
        room.approved()
        room.publish()
        assert "run newsposts connect out" in room.alerts[0]
        sign_in(room, fake)
        room.publish()
        assert (room.states, room.alerts, len(fake.live)) == (["published"], [], 1)
        assert not [found for found in examined(room) if "expires" in found.detail]
        [(sealed,)] = room.sql("SELECT sealed FROM credentials")
        assert vault(room).load()["access_token"].encode() not in sealed


@pytest.mark.parametrize("pasted", [False, True])
def test_the_command_takes_the_redirect_or_a_pasted_address(room, x, pasted):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        back = f"http://127.0.0.1:{spare.getsockname()[1]}/callback"
    room.configure(channels={"out": x.app_settings | {"redirect_url": back, "client_secret": None}})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*NEWSPOSTS, "connect", "out"], env=room.env, text=True, **pipes) as command:
        address = approve(next(line for line in command.stdout if line.startswith(x.url)).strip())
        assert httpx.get(f"{back}?code=stray&state=stray").status_code == 400
        print(address, file=command.stdin, flush=True) if pasted else httpx.get(address)
        output = command.stdout.read()
    assert command.returncode == 0, output
    assert f"account {x.account}" in output
    assert not any(token in output for token in x.access)


def test_the_command_takes_a_pasted_address_where_the_redirect_must_be_https(room):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with FakeInstagram() as fake:
        room.configure(public_url="https://desk.example", channels={"out": fake.app_settings})
        with subprocess.Popen([*NEWSPOSTS, "connect", "out"], env=room.env, text=True, **pipes) as command:
            address = approve(next(line for line in command.stdout if line.startswith(fake.url)).strip())
            print(address, file=command.stdin, flush=True)
            output = command.stdout.read()
    assert (command.returncode, "will not load" in output) == (0, True), output


def test_a_code_that_was_pasted_too_late_is_explained(room, x):
    x.code_life = -1
    with pytest.raises(Refused, match="code lasts 30 seconds"):
        sign_in(room, x)


def test_a_facebook_sign_in_that_only_development_mode_allows_is_warned_of(room):
    with FakeFacebook() as facebook:
        facebook.app_is_live = False
        sign_in(room, facebook, redirect_url="http://localhost:8976/callback")
        assert "Development mode" in examined(room)[1].detail
        facebook.app_is_live = True
        sign_in(room, facebook)
        assert [found.level for found in examined(room)] == ["ok"]


def test_a_community_management_app_is_never_asked_for_openid(room):
    with FakeLinkedIn() as page, FakeLinkedIn(MEMBER, community_app=True) as member:
        sign_in(room, page, extra_scopes=["openid", "profile", "rw_organization_admin"])
        assert [found.level for found in examined(room)] == ["ok"]
        member.member = "Zz9"
        room.sql("DELETE FROM channels")
        with pytest.raises(Refused, match="belongs to urn:li:person:Zz9"):
            sign_in(room, member, extra_scopes=["r_basicprofile"])


def test_a_kind_with_no_sign_in_has_its_credential_checked(room, mastodon):
    mastodon.token = "a-newer-token"
    done = room.cli("connect", "toots", status=1)
    assert ("has no sign-in" in done.stdout, "the token was refused" in done.stderr) == (True, True)


def test_a_sign_in_that_is_declined_or_not_ours_stores_nothing(room, x):
    with pytest.raises(Refused, match="not the answer to this sign-in"):
        sign_in(room, x, lambda url: approve(url) + "é")
    x.declines = True
    with pytest.raises(Refused, match="access_denied"):
        sign_in(room, x)
    assert (x.calls("POST", TOKEN), vault(room).load()) == ([], None)


def test_another_account_than_the_pinned_one_is_refused_and_the_old_tokens_stay(room, x):
    sign_in(room, x)
    room.approved()
    room.publish()
    before, x.account = vault(room).load(), "99"
    with pytest.raises(Refused, match="account 99 is not the one it posts as"):
        sign_in(room, x)
    assert vault(room).load() == before


def test_a_sign_in_as_another_member_or_without_the_page_is_refused(room):
    with FakeLinkedIn(MEMBER) as linkedin, FakeFacebook() as facebook:
        linkedin.member, facebook.managed_pages = "Zz9", ["900"]
        with pytest.raises(Refused, match="belongs to urn:li:person:Zz9"):
            sign_in(room, linkedin)
        with pytest.raises(Refused, match="no access to Page 1001"):
            sign_in(room, facebook)
    assert room.sql("SELECT channel FROM credentials") == []


def test_workers_make_one_refresh_of_a_token_that_works_once(room, x):
    sign_in(room, x)
    expire(room)
    x.inject("POST", TOKEN, stall(0.3))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(examined, [room] * 4))
    assert [found.level for [found] in results] == ["ok"] * 4
    assert [call.data["grant_type"] for call in x.calls("POST", TOKEN)] == ["authorization_code", "refresh_token"]
    assert vault(room).load()["refresh_token"] in x.refresh


def test_renewed_tokens_outlive_a_lost_database_connection(room, x):
    sign_in(room, x)
    with room.store.connect() as db:

        def refresh(_):
            room.sql("SELECT pg_terminate_backend(%s, 5000)", db.info.backend_pid)
            return {"access_token": "the-only-one-that-works"}

        tokens = StoredTokens(room.store, db, "out", vault(room).destination)
        with pytest.raises(psycopg.OperationalError):
            tokens.renew(tokens.load(), refresh)
    assert vault(room).load() == {"access_token": "the-only-one-that-works"}


def test_a_token_that_ends_at_the_create_is_renewed_and_the_post_goes_once(room, x):
    sign_in(room, x)
    x.inject("POST", CREATE, answer(401))
    room.approved()
    room.publish()
    room.publish()
    assert (room.states, len(x.live), len(x.calls("POST", TOKEN))) == (["published"], 1, 2)


def test_a_revoked_sign_in_holds_the_channel(room, x):
    sign_in(room, x)
    x.revoke()
    room.approved()
    room.publish()
    [alert] = room.alerts
    assert (room.states, "run newsposts connect out" in alert) == (["scheduled"], True)


def test_linkedin_renews_for_a_partner_and_warns_anyone_else(room):
    with FakeLinkedIn() as linkedin:
        linkedin.token_life = 5 * 86400
        sign_in(room, linkedin)
        assert "expires on" in examined(room)[1].detail
        linkedin.gives_refresh_tokens = True
        sign_in(room, linkedin)
        expire(room)
        assert not [found for found in examined(room) if "expires" in found.detail or found.level == "broken"]
        assert vault(room).load()["refresh_token"] in linkedin.refresh


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"kind": "x"}, "needs a `token`, or a `client_id`"),
        ({"kind": "facebook", "page": 1001, "client_id": 7}, "needs `client_secret`"),
        ({"kind": "facebook", "page": "desk", "token": "abcdefg"}, "numeric id"),
        ({"kind": "linkedin", "author": "42", "token": "abcdefg"}, "urn:li:organization:42"),
    ],
)
def test_settings_that_cannot_work_are_refused(room, settings, complaint):
    with pytest.raises(BadUsage, match=complaint):
        room.configure(channels={"out": settings})
