"""A loopback model server for measuring a prompt with a model that has no API here.

It writes the product's requests to FOLDER/requests-N.txt. Once FOLDER/answers*.jsonl holds lines of `id` and `answer`,
it gives those answers. A request with no answer yet gets an empty object, and a retry gets the first answer again.
"""

import hashlib
import json
from pathlib import Path

from newsposts_dagster_tests.fakes.model import COMPLETIONS, FakeModel
from newsposts_dagster_tests.fakes.server import route

PART = 60_000  # characters in one file of requests


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line.strip()]


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:6]


def write_parts(folder, name, blocks):
    folder.mkdir(parents=True, exist_ok=True)
    parts = [""]
    for block in blocks:
        if len(parts[-1]) + len(block) > PART:
            parts.append("")
        parts[-1] += f"{block}\n\n"
    for number, part in enumerate(parts, 1):
        (folder / f"{name}-{number}.txt").write_text(part, "utf-8")


class Replay(FakeModel):
    def __init__(self, folder: Path):
        self.folder, self.asked = folder, {}
        lines = (line for path in sorted(folder.glob("answers*.jsonl")) for line in read_lines(path))
        self.answers = {line["id"]: line["answer"] for line in lines}
        super().__init__()

    @route("POST", COMPLETIONS)
    def complete(self, request):
        system, user = (message["content"] for message in request.data["messages"][:2])
        self.asked[digest(user)] = system, user
        return self.completion(json.dumps(self.answers.get(digest(user), {})))

    def write_requests(self):
        """In the order of their ids, which says nothing of a row. A system message is given only when it changes."""
        blocks, last = [], None
        for key, (system, user) in sorted(self.asked.items()):
            blocks += [f"SYSTEM MESSAGE, for the requests that follow:\n{system}"] * (system != last)
            blocks.append(f"REQUEST {key}\n{user}")
            last = system
        write_parts(self.folder, "requests", blocks)
        print(f"Wrote {len(self.asked)} requests to {self.folder}")
