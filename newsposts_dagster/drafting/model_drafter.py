"""Drafts one story with a model: one call, and one more if the reply has faults."""

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.draft import Draft, make_draft
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.model import Model, Reply, RequestRejected
from newsposts_dagster.core.text import explain, printable
from newsposts_dagster.drafting.prompt import first_messages, prompt_version, repair_messages, reply_schema
from newsposts_dagster.drafting.story import Drafted, Story
from newsposts_dagster.rules.links import find_links


def draft_with_model(model: Model, story: Story, drafted: Drafted) -> dict[str, str]:
    """Add the valid drafts to `drafted`, and return why each other channel has none. Raises `Outage`."""
    drafted.prompt_version = prompt_version()
    messages, room = first_messages(story), 1
    faults: dict[str, str] = {}
    for _ in range(2):
        missing = {name: channel for name, channel in story.channels.items() if name not in drafted.drafts}
        try:
            reply = model.ask(messages, reply_schema(story), "drafts", room=room)
        except RequestRejected as error:
            return dict.fromkeys(missing, f"the model rejected the request ({error})")
        drafted.replies.append(reply)
        if reply.ending == "declined":
            return dict.fromkeys(missing, f"the model declined ({explain(reply.content or 'content filter', 150)})")
        faults = {}
        for name, channel in missing.items():
            try:
                drafted.drafts[name] = _draft_from(reply, story, name, channel)
            except Refused as fault:
                faults[name] = str(fault)
        if not faults:
            break
        if reply.ending == "cut_off":
            room = 2
        else:
            messages = repair_messages(story, printable(reply.content), faults)
    return {name: f"the model's reply was invalid twice ({fault})" for name, fault in faults.items()}


def _draft_from(reply: Reply, story: Story, name: str, channel: Channel) -> Draft:
    if reply.ending == "cut_off":
        raise Refused("the reply was cut off")
    if (answer := reply.json()) is None:
        raise Refused("the reply is not a JSON object")
    body = answer.get(name)
    if not isinstance(body, str) or not body.strip():
        raise Refused("the text is missing")
    if find_links(body):
        raise Refused("holds a URL, and the link is added afterwards")
    link = story.link_for(name)
    text = TextRules.of(channel).finish(body.strip(), link)
    return make_draft(channel, text, link=link, source_text=story.source_text, drafter=reply.model)
