"""An OpenAI-compatible gateway that takes only schemas which every provider takes."""

import json
import re

from newsposts_dagster_tests.fakes.server import FakeServer, Response, route

COMPLETIONS = "/v1/chat/completions"
PORTABLE = {"type", "properties", "required", "additionalProperties", "items", "enum", "description"}


def error(status, kind, message):
    return Response({"error": {"message": message, "type": kind}}, status)


def portable(schema):
    closed = schema.get("type") != "object" or (
        schema.get("additionalProperties") is False and set(schema["required"]) == set(schema["properties"])
    )
    children = [*schema.get("properties", {}).values(), *([schema["items"]] if "items" in schema else [])]
    return closed and set(schema) <= PORTABLE and all(map(portable, children))


class FakeModel(FakeServer):
    key = "model-key-for-tests"

    def __init__(self):
        self.script = []  # the next replies: a dict to send as JSON, text as it is, or a Response
        self.broken = set()  # names of models that answer 500
        self.chokes_on = None  # prompts that hold this text get a 500
        self.keys = {self.key}
        self.out_of_credit = set()  # keys that get a 402
        super().__init__()

    @property
    def settings(self):
        return {"base_url": f"{self.url}/v1", "api_key": self.key, "name": "test/first"}

    @property
    def prompts(self):
        return [request.data for request in self.calls("POST", COMPLETIONS)]

    @staticmethod
    def completion(content, model="test/first", finish="stop", **message):
        return Response(
            {
                "id": "gen_1",
                "object": "chat.completion",
                "model": model,
                "choices": [
                    {
                        "index": 0,
                        "finish_reason": finish,
                        "message": {"role": "assistant", "content": content, **message},
                    }
                ],
                "usage": {"prompt_tokens": 400, "completion_tokens": 70, "total_tokens": 470, "cost": 0.0012},
            }
        )

    def default_reply(self, asked):
        title = re.search(r'"title": "(.*?)"', asked["messages"][-1]["content"] + json.dumps(asked["messages"]))
        schema = asked["response_format"]["json_schema"]["schema"]
        text = f"Just in: {title[1] if title else 'news'}"
        return {key: [] if kind.get("type") == "array" else text for key, kind in schema["properties"].items()}

    @route("POST", COMPLETIONS)
    def complete(self, request):
        asked = request.data
        if request.bearer not in self.keys:
            return error(401, "authentication_error", f"Invalid key {request.bearer}")
        if request.bearer in self.out_of_credit:
            return error(402, "insufficient_funds", "Add credit to go on")
        if None in asked.values() or not portable(asked["response_format"]["json_schema"]["schema"]):
            return error(400, "invalid_request_error", "Unsupported parameter or schema")
        if asked["model"] in self.broken or (self.chokes_on and self.chokes_on in json.dumps(asked["messages"])):
            return error(500, "internal_server_error", "Upstream failed")
        reply = self.script.pop(0) if self.script else self.default_reply(asked)
        if isinstance(reply, Response):
            return reply
        return self.completion(reply if isinstance(reply, str) else json.dumps(reply), asked["model"])
