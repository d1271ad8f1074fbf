"""An OpenAI-compatible gateway that takes only schemas which every provider takes."""

import json
import re

from newsposts_dagster.clients.model.settings import DEFAULT_MODEL
from newsposts_dagster_tests.fakes.server import FakeServer, Response, route

COMPLETIONS = "/v1/chat/completions"
PORTABLE = {"type", "properties", "required", "additionalProperties", "items", "enum", "description"}


def error(status, kind, message):
    return Response({"error": {"message": message, "type": kind}}, status)


# Faults of an account that come with the status of a bad request.
ANTHROPIC_NO_CREDIT = error(400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API.")
GEMINI_BAD_KEY = Response(
    [{"error": {"code": 400, "message": "API key not valid.", "status": "INVALID_ARGUMENT"}}], 400
)
# OpenRouter's errors have no type, and their code is the status.
MODERATED = Response({"error": {"code": 403, "message": "Input flagged", "metadata": {"reasons": ["violence"]}}}, 403)
ENDED = {"anthropic/claude-sonnet-4.5", "openai/gpt-5", "openai/gpt-5-mini"}


def portable(schema):
    closed = schema.get("type") != "object" or (
        schema.get("additionalProperties") is False and set(schema["required"]) == set(schema["properties"])
    )
    children = [*schema.get("properties", {}).values(), *([schema["items"]] if "items" in schema else [])]
    return closed and set(schema) <= PORTABLE and all(map(portable, children))


def is_verifiers(asked):
    return asked["response_format"]["json_schema"]["name"] == "verdicts"


class FakeModel(FakeServer):
    key = "model-key-for-tests"

    def __init__(self):
        self.script = []  # the next replies: a dict to send as JSON, text as it is, or a Response
        self.verdicts = []  # as `script`, for the verifier. With none left it finds nothing
        self.broken = set()  # names of models that answer 500
        self.chokes_on = None  # prompts that hold this text get a 500
        self.keys = {self.key}
        self.out_of_credit = set()  # keys that get a 402
        self.moderates = None  # prompts that hold this text get a 403
        self.listed = {DEFAULT_MODEL, "test/first", "test/second", "test/cheap", "test/spare"}
        self.cap_field = "max_tokens"  # OpenAI's own reasoning models take only `max_completion_tokens`
        self.own_provider_key = False  # then `cost` is only the gateway's fee
        super().__init__()

    @property
    def settings(self):
        return {"base_url": f"{self.url}/v1", "api_key": self.key, "name": "test/first"}

    @property
    def prompts(self):
        """Every request but the verifier's."""
        return [request.data for request in self.calls("POST", COMPLETIONS) if not is_verifiers(request.data)]

    @property
    def checks(self):
        return [request.data for request in self.calls("POST", COMPLETIONS) if is_verifiers(request.data)]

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
                "usage": {
                    "prompt_tokens": 400,
                    "completion_tokens": 70,
                    "total_tokens": 470,
                    "cost": 0.0012,
                    "is_byok": False,
                    "cost_details": {"upstream_inference_cost": 0.0012},
                },
            }
        )

    def default_reply(self, asked):
        title = re.search(r'"title": "(.*?)"', asked["messages"][-1]["content"] + json.dumps(asked["messages"]))
        schema = asked["response_format"]["json_schema"]["schema"]
        text = f"Just in: {title[1] if title else 'news'}"
        return {key: [] if kind.get("type") == "array" else text for key, kind in schema["properties"].items()}

    def guard(self, request):
        if request.bearer not in self.keys:
            return error(401, "authentication_error", f"Invalid key {request.bearer}")
        return None

    @route("GET", "/v1/models")
    def models(self, request):
        return {"object": "list", "data": [{"id": name, "object": "model"} for name in sorted(self.listed)]}

    @route("POST", COMPLETIONS)
    def complete(self, request):
        asked = request.data
        if asked["model"] in ENDED:
            return error(404, "model_not_found", f"Model {asked['model']} not found")
        if self.cap_field not in asked:
            about = {"type": "invalid_request_error", "param": "max_tokens", "code": "unsupported_parameter"}
            return Response({"error": {"message": "Unsupported parameter", **about}}, 400)
        if self.moderates and self.moderates in json.dumps(asked["messages"]):
            return MODERATED
        if request.bearer in self.out_of_credit:
            return error(402, "insufficient_funds", "Add credit to go on")
        if None in asked.values() or not portable(asked["response_format"]["json_schema"]["schema"]):
            return error(400, "invalid_request_error", "Unsupported parameter or schema")
        if asked["model"] in self.broken or (self.chokes_on and self.chokes_on in json.dumps(asked["messages"])):
            return error(500, "internal_server_error", "Upstream failed")
        script = self.verdicts if is_verifiers(asked) else self.script
        reply = script.pop(0) if script else self.default_reply(asked)
        if isinstance(reply, Response):
            return reply
        answer = self.completion(reply if isinstance(reply, str) else json.dumps(reply), asked["model"])
        if self.own_provider_key:
            answer.body["usage"] |= {"cost": 0, "is_byok": True}
        return answer
