"""The pieces of a dialog, and how its answers are read."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from newsposts_dagster.clients.slack.blocks import Block, plain

MOST_BLOCKS = 100
MOST_OPTIONS = 10


def dialog(name: str, about: str, title: str, submit: str | None, blocks: list[Block]) -> Block:
    """It carries what it was opened on, since a submission names no message."""
    labels = {"title": plain(title, 24), "close": plain("Cancel" if submit else "Close", 24)}
    labels |= {"submit": plain(submit, 24)} if submit else {}
    return {"type": "modal", "callback_id": name, "private_metadata": about, **labels, "blocks": blocks}


def input_block(name: str, label: str, element: Block, hint: str | None = None, *, optional: bool = True) -> Block:
    hinted = {"hint": plain(hint, 2000)} if hint else {}
    field = {"type": "input", "block_id": name, "label": plain(label, 2000), "optional": optional, **hinted}
    return field | {"element": element | {"action_id": "value"}}


def text_box(text: str = "", **options: Any) -> Block:
    return {"type": "plain_text_input", "multiline": True, **({"initial_value": text} if text else {}), **options}


def option(label: str, value: str) -> Block:
    return {"text": plain(label), "value": value}


def ticks(options: Mapping[str, str], ticked: Collection[str] = ()) -> Block:
    """`options` has each value's label."""
    initial = [option(label, value) for value, label in options.items() if value in ticked]
    every = [option(label, value) for value, label in options.items()]
    return {"type": "checkboxes", "options": every, **({"initial_options": initial} if initial else {})}


def channel_ticks(names: Sequence[str], ticked: Collection[str]) -> list[Block]:
    return [
        input_block(
            f"channels {start}",
            f"Channels, from {names[start]}" if start else "Channels",
            ticks({name: name for name in names[start : start + MOST_OPTIONS]}, ticked),
        )
        for start in range(0, len(names), MOST_OPTIONS)
    ]


def ticked_channels(given: Mapping[str, Any]) -> list[str]:
    return [name for field, names in given.items() if field.startswith("channels ") for name in names or ()]


def answers(view: Block) -> dict[str, Any]:
    """Each field's text, time, choice, ticked values or files; None where it was left empty."""
    given = {}
    for name, elements in view["state"]["values"].items():
        state = elements["value"]
        ticked = [each["value"] for each in state.get("selected_options") or ()]
        chosen = (state.get("selected_option") or {}).get("value")
        given[name] = state.get("value") or state.get("selected_date_time") or state.get("files") or ticked or chosen
    return given
