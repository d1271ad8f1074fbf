"""Block Kit's documented limits."""

import json

LONGEST = {"block_id": 255, "action_id": 255, "callback_id": 255, "private_metadata": 3000, "initial_value": 3000}
LONGEST |= {"value": 2000, "url": 3000, "image_url": 3000, "alt_text": 2000}
LABELS = {  # of each kind of node, the plain-text parts and their lengths
    "button": {"text": 75},
    "image": {"title": 2000},
    "header": {"text": 150},
    "input": {"label": 2000, "hint": 2000},
    "modal": {"title": 24, "submit": 24, "close": 24},
    "plain_text_input": {"placeholder": 150},
}
LISTS = {
    "actions": ("elements", 25),
    "context": ("elements", 10),
    "checkboxes": ("options", 10),
    "radio_buttons": ("options", 10),
    "modal": ("blocks", 100),
    **dict.fromkeys(("rich_text", "rich_text_section", "rich_text_preformatted"), ("elements", 10_000)),
}


def nodes(tree, kind=None):
    """Every object in it, or those of one type."""
    if isinstance(tree, list):
        return [node for child in tree for node in nodes(child, kind)]
    if not isinstance(tree, dict):
        return []
    return ([tree] if kind in (None, tree.get("type")) else []) + nodes(list(tree.values()), kind)


def texts(tree):
    """Every string that a reader would see in these blocks."""
    return [node[key] for node in nodes(tree) for key in ("text", "url") if isinstance(node.get(key), str)]


def _is_valid(node):
    kind = node.get("type")
    if any(not 1 <= len(node[key]) <= most for key, most in LONGEST.items() if key in node):
        return False
    for key, most in LABELS.get(kind, {}).items():
        if key in node and (node[key]["type"] != "plain_text" or len(node[key]["text"]) > most):
            return False
    if kind in LISTS:
        key, most = LISTS[kind]
        names = [name for child in node[key] if (name := child.get("action_id") or child.get("block_id"))]
        if not 1 <= len(node[key]) <= most or len(names) != len(set(names)):
            return False
    if not 1 <= node.get("max_files", 1) <= 10 or node.get("initial_options") == []:
        return False
    if any(option not in node["options"] for option in node.get("initial_options", [])):
        return False
    return all(len(option["text"]["text"]) <= 75 for option in node.get("options", []))


def _is_sound(tree):
    return all(map(_is_valid, nodes(tree))) and all(1 <= len(text) <= 3000 for text in texts(tree))


def message_error(blocks):
    if len(blocks) > 50 or not _is_sound(blocks):
        return "invalid_blocks"
    return "msg_blocks_too_long" if sum(map(len, texts(blocks))) > 11_000 else None


def view_error(view, scopes):
    if nodes(view, "file_input") and "files:read" not in scopes:
        return "invalid_arguments"
    if not _is_sound(view) or (nodes(view, "input") and "submit" not in view):
        return "invalid_arguments"
    return "view_too_large" if len(json.dumps(view)) > 250_000 else None
