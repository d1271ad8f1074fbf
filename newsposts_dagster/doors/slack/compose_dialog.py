"""The Compose dialog. It stays open until the draft is stored, so no refusal or crash loses what was typed."""

import re
import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from newsposts_dagster.actions.access import Permission
from newsposts_dagster.actions.compose import Composition, composed_draft, post_channels, story_of
from newsposts_dagster.actions.images import LARGEST_UPLOAD
from newsposts_dagster.actions.refusals import Refusal
from newsposts_dagster.clients.slack.api import Slack
from newsposts_dagster.clients.slack.blocks import LONGEST_TEXT, Block, line, rich, verbatim, words
from newsposts_dagster.clients.slack.files import too_large
from newsposts_dagster.config import Config
from newsposts_dagster.content.post_parts import MOST_IMAGES
from newsposts_dagster.core.errors import NewspostsError, Refused
from newsposts_dagster.core.text import utf16_length
from newsposts_dagster.doors.slack.answer import Answer, field_errors
from newsposts_dagster.doors.slack.composing import Upload, compose_with, read_typed
from newsposts_dagster.doors.slack.fields import channel_ticks, dialog, input_block, text_box, ticked_channels
from newsposts_dagster.doors.slack.member import Member
from newsposts_dagster.doors.slack.typed_text import from_dialog
from newsposts_dagster.doors.slack.wording import not_done, unexpected

NUMBERS = range(1, MOST_IMAGES + 1)
LABELS = {"text": "Text", "link": "Link", "replies": "Replies", "warning": "Content warning"}
LABELS |= {f"alt {number}": f"Alt text of image {number}" for number in NUMBERS}
WORKING = "Making the draft… If this stays for over a minute, submit again. It will not make a second one."
NO_UPLOADS = "Images cannot be added here until this Slack app has the scope files:read. The desk takes them."
_BREAK = re.compile(r"^\s*(?:---+|—-?)\s*$", re.M)  # a phone turns two hyphens into a dash


def open_composer(member: Member, rest: str = "") -> Answer:
    """`rest` is what followed `/newsposts compose`, and fills the dialog in. Slack keeps no copy of it."""
    config, key, raw = member.config, uuid.uuid4().hex, rest.removeprefix(":").strip()
    with member.asking("compose", permission=Permission.WRITE):
        every = list(post_channels(config))
    if utf16_length(raw) > LONGEST_TEXT:
        why = "That is too long for a dialog. Write it in the review channel, after “compose:”."
        return Answer(ephemeral=why, typed=[rich(verbatim(raw))])
    try:
        start, alts = read_typed(member, rest)
        chosen = list(post_channels(config, start.only))
    except Refused as error:
        return Answer(dialog=_form(config, key, {"text": raw}, every, f"⚠ {not_done(error)}"))
    typed = {"text": start.text, "link": start.link, "replies": "\n---\n".join(start.replies)}
    typed |= {"warning": start.warning or ""} | {f"alt {number}": alt for number, alt in enumerate(alts, 1)}
    return Answer(dialog=_form(config, key, typed, chosen))


def _form(config: Config, key: str, typed: Mapping[str, str], chosen: list[str], said: str = "") -> Block:
    channels = post_channels(config)

    def box(name: str, hint: str | None = None, *, multiline: bool = False) -> Block:
        element = text_box(typed.get(name, ""), multiline=multiline)
        return input_block(name, LABELS[name], element, hint, optional=name != "text")

    blocks = [
        *([rich(line(words(said, bold=True)))] if said else []),
        box("text", "Each channel adds its own hashtags. Nothing is posted until it is approved.", multiline=True),
        box("link", "Each channel adds it in its own way, with a preview."),
        *channel_ticks(list(channels), chosen),
    ]
    if typed.get("replies") or not all(channel.why_no_replies for channel in channels.values()):
        blocks.append(
            box("replies", "For a thread. Between two replies, put --- on a line of its own.", multiline=True)
        )
    if typed.get("warning") or not all(channel.cannot_warn for channel in channels.values()):
        blocks.append(box("warning", "For the channels that have them."))
    for number in NUMBERS if not all(channel.why_no_images for channel in channels.values()) else ():
        blocks.append(input_block(f"image {number}", f"Image {number}", {"type": "file_input", "max_files": 1}))
        blocks.append(box(f"alt {number}", "What it shows, for those who cannot see it." if number == 1 else None))
    return dialog("compose", key, "Compose a post", "Send for review", blocks)


def _is_for_images(block: Block) -> bool:
    return str(block.get("block_id")).startswith(("image ", "alt "))


def _without_uploads(view: Block) -> Block:
    kept = [block for block in view["blocks"] if not _is_for_images(block)]
    return view | {"blocks": [*kept, rich(line(words(NO_UPLOADS)))]} if kept != view["blocks"] else view


def within_scopes(slack: Slack, view: Block) -> Block:
    """Slack refuses a whole dialog for a file field that the app may not read."""
    if view["callback_id"] != "compose" or (scopes := slack.scopes()) is None or "files:read" in scopes:
        return view
    return _without_uploads(view)


def submit_composer(member: Member, key: str, given: Mapping[str, Any]) -> Answer:
    """What can be judged at once is shown under its field. The rest follows the ack."""
    typed = {name: from_dialog(given.get(name) or "", "") for name in LABELS}
    replies = [reply.strip() for reply in _BREAK.split(typed["replies"]) if reply.strip()]
    chosen, warning = ticked_channels(given), typed["warning"] or None
    composition = Composition(typed["text"], typed["link"], replies, warning=warning, only=chosen, key=f"slack {key}")
    uploads = {n: Upload(files[0], typed[f"alt {n}"]) for n in NUMBERS if (files := given.get(f"image {n}"))}
    with member.asking("compose", permission=Permission.WRITE):
        problems = _text_problems(member.config, composition) | _image_problems(uploads, typed)
    if problems:
        return field_errors(problems)

    def form(said: str) -> Block:
        view = _form(member.config, key, typed, chosen, said)
        return view if "image 1" in given else _without_uploads(view)

    def later() -> Answer:
        try:
            made = compose_with(member, composition, list(uploads.values()))
        except Exception as error:  # whatever went wrong, the words go back
            why = not_done(error if isinstance(error, NewspostsError) else unexpected(error))
            kept = [rich(line(words(LABELS[name], bold=True)), verbatim(text)) for name, text in typed.items() if text]
            return Answer(update=form(f"⚠ {why}"), ephemeral=f"{why}\nHere is what you wrote.", typed=kept)
        said = "The draft is made." if made.is_new else "This dialog had made its draft already, and that one stands."
        done = rich(line(words(f"{said} It waits for approval on its card in the review channel.")))
        return Answer(update=dialog("composed", key, "Compose a post", None, [done]))

    return Answer(update=form(WORKING), later=later)


def _text_problems(config: Config, composition: Composition) -> dict[str, str]:
    if not composition.only:
        return {"channels 0": "Choose at least one channel."}
    story_of(config, replace(composition, link=""))  # so that the refusal below is about the link
    try:
        story = story_of(config, composition)
    except Refusal as refusal:
        return {"link": not_done(refusal)}
    names: dict[str, list[str]] = {}
    for name in story.channels:
        try:
            composed_draft(story, composition, name, for_preview=True)
        except Refused as error:
            names.setdefault(str(error), []).append(name)
    found: dict[str, list[str]] = {}
    for why, channels in names.items():
        field = "replies" if composition.replies and why.startswith("reply ") else "text"
        found.setdefault(field, []).append(f"{', '.join(channels)}: {why}")
    return {field: "; ".join(said) for field, said in found.items()}


def _image_problems(uploads: Mapping[int, Upload], typed: Mapping[str, str]) -> dict[str, str]:
    problems = {}
    for number in NUMBERS:
        if not (upload := uploads.get(number)):
            if typed[f"alt {number}"]:
                problems[f"image {number}"] = "It has an alt text. Add the image, or clear its alt text."
        elif not (upload.file.get("mimetype") or "image/").startswith(("image/", "application/octet-stream")):
            problems[f"image {number}"] = str(upload.refusal("it is not an image"))
        elif upload.file.get("size", 0) > LARGEST_UPLOAD:
            problems[f"image {number}"] = str(upload.refusal(too_large(LARGEST_UPLOAD)))
    return problems
