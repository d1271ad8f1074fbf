"""`up`, `run` and `exec`."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import asdict
from ipaddress import IPv4Address
from typing import Annotated

import typer

from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.doors.cli.output import print_json, say, show_progress
from newsposts_dagster.doors.cli.serve import DESK_PORT, open_doors
from newsposts_dagster.doors.cli.session import AsJson, covered, home_path, whole_home

app = typer.Typer()

LOOPBACK = IPv4Address("127.0.0.1")


def _use_plain_names() -> None:
    """The home's own Dagster holds nothing else, and its history is under names with no prefix."""
    from newsposts_dagster.runtime.home import DAGSTER_PREFIX

    os.environ.pop(DAGSTER_PREFIX, None)


@app.command()
def up(
    demo: Annotated[bool, typer.Option("--demo", help="Use a home of its own, with sample stories.")] = False,
    port: Annotated[int, typer.Option(min=1, max=65535, help="For Dagster's UI.")] = 3000,
    desk_port: Annotated[int, typer.Option(min=1, max=65535, help="For the editors' desk and the API.")] = DESK_PORT,
    host: Annotated[
        IPv4Address,
        typer.Option(parser=IPv4Address, metavar="IP", help="For Dagster's UI."),
    ] = LOOPBACK,
    desk_host: Annotated[
        IPv4Address | None, typer.Option(parser=IPv4Address, metavar="IP", help="In place of desk.listen.")
    ] = None,
) -> None:
    """Run everything until Ctrl-C, polling at once."""
    from newsposts_dagster.config import load_config
    from newsposts_dagster.doors.cli.up_output import Announcer
    from newsposts_dagster.runtime.home import DATABASE_URL, data_folder
    from newsposts_dagster.runtime.up.demo import DEMO_FOLDER, demo_site
    from newsposts_dagster.runtime.up.supervisor import Supervisor, up_lock

    show_progress()
    _use_plain_names()
    path = home_path() / DEMO_FOLDER if demo else home_path()
    if demo:
        path.mkdir(parents=True, exist_ok=True)
        os.environ.pop(DATABASE_URL, None)  # sample stories never go into a real database
    else:
        load_config(path)
    with ExitStack() as stack:
        stack.enter_context(up_lock(data_folder(path)))
        say("Starting Postgres and Dagster…")
        if demo:
            stack.enter_context(demo_site(path))
        home, _ = stack.enter_context(whole_home(path))
        covered(home)  # refuses a name that is no newsroom's
        supervisor = Supervisor(home, host, port, sign_in=not demo)
        doors = open_doors(home, supervisor.watch, supervisor.url, desk_port, desk_host)
        desk, current_home = stack.enter_context(doors)
        announcer = Announcer(home, supervisor.link, desk, demo=demo)
        supervisor.run(announcer.ready, lambda db: announcer.tick(db, current_home()))


@app.command()
def run(as_json: AsJson = False) -> None:
    """Make one pass now: poll, draft, ask, collect decisions, and publish what is due."""
    show_progress()
    _use_plain_names()
    with whole_home() as (home, db):
        from newsposts_dagster.runtime.dagster.one_pass import run_once
        from newsposts_dagster.runtime.health.removed_newsrooms import removed_newsroom_problems

        covered(home)  # refuses a name that is no newsroom's
        passes, removed = run_once(home), list(removed_newsroom_problems(db, home))
    notes_to, named, stages = sys.stderr if as_json else sys.stdout, home.has_newsrooms, []
    for done in passes:
        prefix = f"{done.newsroom}: " if named else ""
        for note in done.notes:
            say(prefix + note, notes_to)
        for failure in done.failures:
            say(prefix + failure, sys.stderr)
        stages += [({"newsroom": done.newsroom} if named else {}) | asdict(stage) for stage in done.stages]
    for problem in removed:
        say(str(problem), notes_to)
    if as_json:
        print_json({"stages": stages})
    raise typer.Exit(any(done.failures for done in passes))


@app.command()
def worker(runs: Annotated[int, typer.Option(min=1, help="How many runs it takes at once.")] = 4) -> None:
    """Take runs from Celery until Ctrl-C, for a `newsposts up` on another machine."""
    from newsposts_dagster.runtime.dagster.celery_worker import require_shared_state, work

    _use_plain_names()
    require_shared_state(home_path())
    with whole_home() as (home, db):
        db.close()  # each run is a fork of this process
        work(home, runs)


@app.command("exec", context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
def execute(command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")]) -> None:
    """Run dagster, psql or anything else with this home's database and Dagster instance."""
    with whole_home() as (home, _):
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command; Postgres stays until that ends
        try:
            child = subprocess.Popen(command, env=os.environ | home.environment())
        except OSError as error:
            raise BadUsage(f'cannot run "{command[0]}": {error.strerror}') from None
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        status = child.wait()
    raise typer.Exit(status if status >= 0 else 128 - status)
