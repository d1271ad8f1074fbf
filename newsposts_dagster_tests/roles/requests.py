"""Finds every request that each door offers, by reading its commands, forms, buttons and verbs.

A request is a function of the person who makes it. A new field or option needs a value in `SAMPLES`, or it stays empty.
"""

import contextlib
import re
from datetime import timedelta
from functools import partial

import lxml.html
import typer

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import NewspostsError
from newsposts_dagster.doors.cli.app import app
from newsposts_dagster.doors.desk.app import all_routes
from newsposts_dagster.doors.slack import commands
from newsposts_dagster.doors.slack.clicks import Interaction
from newsposts_dagster.doors.slack.member import Member
from newsposts_dagster.doors.slack.reactions import apply_reaction
from newsposts_dagster.review.slack.reactions import VERDICTS
from newsposts_dagster.store.reviews import select_reviews
from newsposts_dagster_tests.fakes.site import picture
from newsposts_dagster_tests.fakes.slack_blocks import nodes

LATER = (now() + timedelta(hours=2)).replace(second=0, microsecond=0)
SAMPLES = {
    **dict.fromkeys(("note", "reason", "message", "title"), "Check the times"),
    **dict.fromkeys(("id", "posted"), "1234"),
    **{"channel": "box", "number": "1", "batch": "week", "at": f"{LATER:%Y-%m-%dT%H:%M}"},
}
GOES_WITH = {"replace": "channel"}  # an option, and the optional argument that it needs


def samples(room, item):
    link = room.item(item).link
    return SAMPLES | {"item": item, "text": f"In other words {link}".strip(), "url": link or None, "link": link or None}


def _commands(group, path=()):
    for name, command in group.commands.items():
        yield from _commands(command, (*path, name)) if hasattr(command, "commands") else [((*path, name), command)]


def at_the_command_line(room, items):
    """Each command that names an editor: with what it requires, and then with each further option."""
    program = typer.main.get_command(app)
    (image := room.path / "quay.png").write_bytes(picture())

    def run(words, given, who):
        options = [(p, who["name"] if p.name == "editor" else value) for p, value in given]
        typed = [each for p, value in options for each in (*[o for o in p.opts[:1] if o[0] == "-"], value) if each]
        with contextlib.suppress(NewspostsError):
            program.main(["--newsroom", room.name, *words, *typed], standalone_mode=False)

    for words, command in _commands(program):
        if "editor" not in (names := {p.name for p in command.params}):
            continue
        for item in items if "item" in names else items[:1]:
            values = samples(room, item) | {"editor": "", "article": str(room.path / "letter.md"), "images": str(image)}
            usual = [(p, values[p.name]) for p in command.params if p.required or p.name in ("editor", "item")]
            yield words, partial(run, words, usual)
            for p in command.params:
                if (
                    not p.required
                    and p.name not in ("as_json", "item")
                    and (getattr(p, "is_flag", False) or values.get(p.name))
                ):
                    rest = [each for each in usual if each[0] is not p]
                    rest += [(q, values[q.name]) for q in command.params if q.name == GOES_WITH.get(p.name)]
                    bare = [each for each in rest if each[0].required or each[0].name == "editor"]
                    for given in (rest, bare) if bare != rest else (rest,):
                        yield (*words, p.name), partial(run, words, [*given, (p, values.get(p.name))])


def at_the_desk(room, items, clients):
    """Each button of each form that a senior is shown, as it is and with its texts changed. Others send the same."""

    def post(address, fields, who):
        client, csrf = clients[who["name"]]
        client.post(address, data=fields | {"csrf": csrf}, follow_redirects=False)

    def upload(who):
        client, csrf = clients[who["name"]]
        client.post(f"/n/{room.name}/images?name=quay.png", content=picture(), headers={"X-CSRF-Token": csrf})

    yield ("/images",), upload
    paths = [path for method, path, _ in all_routes() if method == "GET"]
    pages = [(path.replace("{item}", item), item) for path in paths for item in (items if "{" in path else items[:1])]
    for path, item in pages:
        reply = None if "{" in path else clients["ann"][0].get(f"/n/{room.name}{path}")
        if not (reply and reply.headers["content-type"].startswith("text/html")):
            continue
        values = samples(room, item)
        for form in lxml.html.fromstring(reply.text).xpath("//main//form[@method='post']"):
            shown = {name: value.removeprefix("\n") for name, value in form.form_values()}
            typed = {name: values.get(name.partition(":")[0]) for name in set(form.fields.keys()) - {"channel"}}
            filled = shown | {name: v for name, v in typed.items() if v and (not shown.get(name) or "text" in name)}
            for button in form.xpath(".//button"):
                address = button.get("formaction", form.action)
                pressed = {button.get("name"): button.get("value")} if button.get("name") else {}
                for kind, fields in (("as shown", shown), ("filled in", filled)):
                    name = (re.sub("[0-9a-f]{64}", "", address), *pressed.items(), kind)
                    yield name, partial(post, address, fields | pressed)


def in_slack(room, slack):
    """Each button with the dialog that it opens for a senior, each reaction, and each typed command."""

    def deliver(payload, who):
        member = Member(room.db, room.config, who["slack"])
        return Interaction(member, room.store, room.config.slack.channel, payload).carry_out()

    def react(card, verdict, who):
        apply_reaction(Member(room.db, room.config, who["slack"]), card, verdict)

    def reply(card, text, who):
        member, command = Member(room.db, room.config, who["slack"]), commands.parse(text, now(), in_thread=True)
        with contextlib.suppress(NewspostsError):
            if command.verb in commands.ABOUT_A_DRAFT:
                commands.obey_about_draft(member, card, command, None)
            else:
                commands.obey(member, command, card)

    def compose(view, who):
        if later := deliver({"type": "view_submission", "view": view}, who).later:
            later()

    yield ("/newsposts compose",), (opening := partial(deliver, {"command": "/newsposts", "text": "compose"}))
    yield ("shortcut",), partial(deliver, {"type": "shortcut", "callback_id": "compose"})
    composer = opening({"slack": "U0SENIOR"}).dialog
    typed = _filled_in(composer, {"text": "Polls open at seven."}, "")
    typed["channels 0"] = {"value": {"selected_options": [{"value": "box"}]}}
    typed["image 1"] = {"value": {"files": [slack.file("quay.png", picture())]}}
    yield ("compose", "dialog"), partial(compose, composer | {"state": {"values": typed}})
    yield ("/newsposts signin",), partial(deliver, {"command": "/newsposts", "text": "signin"})
    for message in slack.cards:
        [card] = select_reviews(room.db, "card_ts = %s", [message["ts"]])
        values = samples(room, card.item_hash)
        for label, button in slack.buttons(message).items():
            yield (label,), (click := partial(deliver, {"type": "block_actions", "actions": [button]}))
            with room.db.transaction(force_rollback=True):
                dialog = click({"slack": "U0SENIOR"}).dialog
            for choice in [
                option["value"] for each in nodes(dialog, "radio_buttons") for option in each["options"]
            ] or [""]:
                if dialog:
                    view = dialog | {"state": {"values": _filled_in(dialog, values, choice)}}
                    yield (label, "dialog", choice), partial(deliver, {"type": "view_submission", "view": view})
        for verdict in VERDICTS.values():
            yield (verdict, card.closed_as), partial(react, card, verdict)
        rests = {
            "compose": ": {text}",
            "edit": "box: {text}",
            "only": "box",
            "submit": "{url}",
            "resolve": "{item} box resend anyway",
        }
        for verb in commands.USAGE:
            yield (verb,), partial(reply, card, f"{verb} {rests.get(verb, '').format_map(values)}")


def _filled_in(dialog, values, choice):
    def state(block):
        name, kind = block["block_id"].split()[0], block["element"]["type"]
        if kind == "checkboxes" and dialog["callback_id"] in ("retract", "replace", "share"):
            return {"selected_options": block["element"]["options"]}
        return {
            "plain_text_input": {"value": None if name == "id" and choice != "posted" else values.get(name)},
            "datetimepicker": {"selected_date_time": int(LATER.timestamp())},
            "radio_buttons": {"selected_option": {"value": choice}},
        }.get(kind, {})

    return {block["block_id"]: {"value": state(block)} for block in nodes(dialog, "input")}
