"""Drafts one story with a model: one call, and one more if the reply has faults or findings."""

from newsposts_dagster.channels.draft import Draft, make_draft
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.core.errors import Outage, Refused
from newsposts_dagster.core.model import Model, Reply, RequestRejected
from newsposts_dagster.core.text import explain, one_line, printable
from newsposts_dagster.drafting.prompt import PASSAGES, Prompt, repair_request, reply_schema
from newsposts_dagster.drafting.story import Drafted, Story
from newsposts_dagster.rules.links import find_links

MOST_PASSAGES = 20


def draft_with_model(model: Model, prompt: Prompt, drafted: Drafted) -> dict[str, str]:
    """Add the valid drafts to `drafted`, and return why each other channel has none.

    Raises `Outage` only when there is no draft to keep.
    """
    story, drafted.prompt_version = drafted.story, prompt.version
    messages, room = prompt.messages(story), 1
    faults = dict.fromkeys(story.channels, "")

    def for_the_rest(reason: str) -> dict[str, str]:
        return {name: reason for name in story.channels if name not in drafted.drafts}

    for _ in range(2):
        try:
            reply = model.ask(messages, reply_schema(story), "drafts", room=room)
        except RequestRejected as error:
            return for_the_rest(f"the model rejected the request ({error})")
        except Outage as error:
            if not drafted.drafts:
                raise
            return for_the_rest(f"the model's reply was invalid, and the retry failed: {error}")
        drafted.replies.append(reply)
        if reply.ending == "declined":
            return for_the_rest(f"the model declined ({explain(reply.content or 'content filter', 150)})")
        faults = {name: fault for name in faults if (fault := _take(reply, drafted, name))}
        if not faults:
            break
        if reply.ending == "cut_off":
            room = 2
        else:
            messages = [*messages, *repair_request(story, printable(reply.content), faults)]
    invalid = {name: fault for name, fault in faults.items() if name not in drafted.drafts}
    return {name: f"the model's reply was invalid twice ({fault})" for name, fault in invalid.items()}


def _take(reply: Reply, drafted: Drafted, name: str) -> str:
    """Keep this reply's draft if it is the channel's best so far, and say what is wrong with it."""
    try:
        draft = _draft_from(reply, drafted.story, name)
    except Refused as fault:
        return str(fault)
    if name not in drafted.drafts or _improves(draft, drafted.drafts[name]):
        drafted.drafts[name] = draft
    return "; ".join(finding.message for finding in draft.findings)


def _improves(new: Draft, old: Draft) -> bool:
    only_hides_its_evidence = new.text == old.text and not new.passages
    return len(new.findings) < len(old.findings) and not only_hides_its_evidence


def _draft_from(reply: Reply, story: Story, name: str) -> Draft:
    if reply.ending == "cut_off":
        raise Refused("the reply was cut off")
    if (answer := reply.json()) is None:
        raise Refused("the reply is not a JSON object")
    body, cited = answer.get(name), answer.get(PASSAGES)
    if not isinstance(body, str) or not any(map(str.isalnum, body)):
        raise Refused("the text is missing")
    if find_links(body):
        raise Refused("holds a URL, and the link is added afterwards")
    passages = [one_line(each) for each in cited if isinstance(each, str)] if isinstance(cited, list) else []
    channel, link = story.channels[name], story.link_for(name)
    return make_draft(
        channel,
        TextRules.of(channel).finish(body.strip(), link),
        link=link,
        source_text=story.source_text,
        drafter=reply.model,
        passages=list(dict.fromkeys(filter(None, passages)))[:MOST_PASSAGES],
    )
