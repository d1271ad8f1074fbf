"""The API against its own OpenAPI document. SCHEMATHESIS_EXAMPLES=500 makes the run a long one."""

import os
from collections import defaultdict

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.specs.openapi.checks import positive_data_acceptance

from newsposts_dagster.doors.api import gate

EXAMPLES = int(os.environ.get("SCHEMATHESIS_EXAMPLES", "6"))


def without_links(value):
    """A link in a text may be fetched, so none is left to chance."""
    if isinstance(value, list):
        return list(map(without_links, value))
    return value.replace(".", " ").replace("/", " ") if isinstance(value, str) else value


def make_safe(body, link):
    for key, value in body.items():
        if key in ("url", "link") and isinstance(value, str) and len(value) <= 8000:
            body[key] = link
        elif key in ("text", "replies"):
            body[key] = without_links(value)


def make_real(case, item):
    """So that it gets past the look-ups, and its answer is checked too."""
    case.query = {key: value for key, value in case.query.items() if key not in ("newsroom", "cursor")}
    case.path_parameters = dict.fromkeys(case.path_parameters, item.item_hash)
    if isinstance(case.body, dict):
        case.body |= {"revision": item.revision_id} if "revision" in case.body else {}
        case.body |= {"channel": "box", "text": f"New {item.link}"} if "channel" in case.body else {}


def test_valid_and_invalid_requests_get_only_the_documented_answers(room, monkeypatch, request):
    for name in ("READS_A_MINUTE", "WRITES_A_MINUTE"):
        monkeypatch.setattr(gate, name, 10**6)
    api = request.getfixturevalue("api")
    room.configure(trusted_hosts=["127.0.0.1"])
    link = room.site.publish("By hand", feed="unread").link
    room.approved()
    room.publish()
    schema = schemathesis.openapi.from_url(f"{api.url}/openapi.json")
    schema.validate()
    schema.config.checks.negative_data_rejection.expected_statuses = ["400", "403", "404", "413", "422"]
    schema.config.generation.update(with_security_parameters=False)
    operations = [result.ok() for result in schema.get_all_operations()]
    stories = [room.site.publish(f"Story {chr(ord('a') + number) * 8}") for number, _ in enumerate(operations)]
    room.poll()
    answered = defaultdict(set)

    def send_examples(operation, mode, item):
        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(case=operation.as_strategy(generation_mode=mode), as_generated=st.booleans())
        def send(case, as_generated):
            if isinstance(case.body, dict):
                make_safe(case.body, link)
            if mode is GenerationMode.POSITIVE and not as_generated:
                make_real(case, item)
            # A request that fits the schema may still name a newsroom, cursor or channel that does not exist.
            reply = case.call_and_validate(
                headers={"Authorization": f"Bearer {api.usual}"}, excluded_checks=[positive_data_acceptance]
            )
            answered[operation.label].add(reply.status_code // 100)

        send()

    for operation, story in zip(operations, stories, strict=True):
        for mode in GenerationMode:
            send_examples(operation, mode, room.item(story.title))
    assert len(answered) >= 10 and answered == {each.label: {2, 4} for each in operations}
