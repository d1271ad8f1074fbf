"""`token` and `tokens`."""

from typing import Annotated

import typer

from newsposts_dagster.core.token_scopes import USUAL_SCOPES, TokenScope
from newsposts_dagster.doors.cli.output import print_json, print_table, say
from newsposts_dagster.doors.cli.session import AsJson, actor, chosen_newsroom, covered, whole_home

app = typer.Typer()
tokens = typer.Typer()
app.add_typer(tokens, name="tokens")


@app.command()
def token(
    editor: Annotated[str, typer.Argument(metavar="EDITOR", help="The editor's name in the config.")],
    scope: Annotated[list[TokenScope] | None, typer.Option(help="Repeat for more. Default: read and submit.")] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="What it is for, to show in the list.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a new token for the HTTP API. It is shown only once."""
    from newsposts_dagster.actions.access import listed_as
    from newsposts_dagster.actions.tokens import make_token
    from newsposts_dagster.store.api_tokens import id_of

    with whole_home() as (main, _):
        homes, only = covered(main), chosen_newsroom() is not None
        home = next((home for home in homes if listed_as(home.config, actor(editor))), homes[0])
        with home.store.connect() as db:
            secret = make_token(db, home.config, actor(editor), scope or USUAL_SCOPES, note, this_newsroom_only=only)
    if as_json:
        print_json({"id": id_of(secret), "token": secret})
    else:
        say(secret)


@tokens.callback(invoke_without_command=True)
def list_all(context: typer.Context, as_json: AsJson = False) -> None:
    """List the HTTP API's tokens, or revoke one."""
    if context.invoked_subcommand:
        return
    from newsposts_dagster.store.api_tokens import list_tokens

    with whole_home() as (home, db):
        names = [None, *(each.name for each in covered(home))]
        found = [each for each in list_tokens(db) if chosen_newsroom() is None or each.newsroom in names]
    if as_json:
        print_json([each._asdict() for each in found])
        return
    rows = (
        (
            each.id,
            each.editor,
            ", ".join(each.scopes) + (f" in {each.newsroom}" if each.newsroom else ""),
            home.config.local(each.created_at),
            home.config.local(each.used_at) if each.used_at else "never",
            each.note,
        )
        for each in found
    )
    headers = ["id", "editor", "scopes", "made", "last used", "note"]
    print_table(headers, rows, "No tokens; make one with newsposts token EDITOR.")


@tokens.command()
def revoke(given: Annotated[str, typer.Argument(metavar="ID", help="From the list, or the token itself.")]) -> None:
    """Stop a token from working, at once."""
    from newsposts_dagster.actions.tokens import revoke_token

    with whole_home() as (home, db):
        revoked = revoke_token(db, home.config, actor(), given)
    say(f"Revoked {revoked.id}, a token of {revoked.editor}.")
