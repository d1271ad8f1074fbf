"""A git host: a real bare repository, served on loopback by git's own `http-backend`."""

import base64
import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from newsposts_dagster.content.article import Article
from newsposts_dagster_tests.fakes.platform import FakePlatform
from newsposts_dagster_tests.fakes.server import Response, answer, route

SOMEONE = {f"GIT_{role}_{what}": "someone" for role in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **SOMEONE}
OLD_PAGE = "---\ntitle: From the archive\ndate: 2020-05-01\n---\n\nThis was here before.\n"


def git(folder, *arguments, **options):
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, env=ENVIRONMENT, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


class FakeGitHost(FakePlatform):
    publishing = "POST", "/site.git/git-receive-pack"
    searching = "GET", "/site.git/info/refs"
    safe_to_repeat = True
    signs_in_by_searching = True

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.repo, self.token = Path(self._folder.name, "site.git"), "git-token-0123456789"
        self._accepted = "Basic " + base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        git(self._folder.name, "init", "--bare", "--template=", "--initial-branch=main", "site.git")
        self.commit({"README.md": "A site\n", "content/archive.md": OLD_PAGE})
        super().__init__()

    def __exit__(self, *exception):
        super().__exit__(*exception)
        with self.lock:
            self._folder.cleanup()

    @property
    def settings(self):
        return {"kind": "site", "repo": f"{self.url}/site.git", "token": self.token, "min_gap": "0s", "settle": "0s"}

    def commit(self, files):
        """Someone else's. None deletes a file."""
        script = b"commit refs/heads/main\ncommitter someone <someone> now\ndata 5\nOther\n"
        script += b"from refs/heads/main^0\n" if git(self.repo, "for-each-ref") else b""
        for path, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            script += (
                f"D {path}\n".encode() if data is None else f"M 644 inline {path}\ndata {len(data)}\n".encode() + data
            )
        git(self.repo, "fast-import", "--quiet", "--date-format=now", input=script)

    @property
    def subjects(self):
        return git(self.repo, "log", "--reverse", "--format=%s").decode().splitlines()

    @property
    def paths(self):
        return git(self.repo, "ls-tree", "-rz", "--name-only", "main").decode().split("\0")[:-1]

    def file(self, path):
        return git(self.repo, "cat-file", "blob", f"main:{path}")

    def page(self, path):
        _, front, body = self.file(path).decode().split("---\n", 2)
        return yaml.safe_load(front) | {"body": body.strip()}

    def _articles(self):
        pages = {path: self.page(path) for path in self.paths if path.startswith("content/")}
        return {path: page for path, page in pages.items() if "newsposts_id" in page and not page.get("retracted")}

    @property
    def live(self):
        """Each without its body. A second commit that publishes the same article counts as a second post."""
        live, subjects = {}, self.subjects
        for page in sorted(self._articles().values(), key=lambda page: page["date"]):
            for copy in range(subjects.count(f"Publish {page['slug']}")):
                live[page["newsposts_id"] + "+" * copy] = Article(
                    page["title"], page["description"], "", page["slug"]
                ).text.replace("\u2060", "")  # which no reader sees
        return live

    def throttled(self, until):
        return answer(429, Retry_After=600)

    def revoke(self):
        self._accepted = None

    def delete_by_hand(self, post_id):
        self.commit({path: None for path, page in self._articles().items() if page["newsposts_id"] == post_id})

    def guard(self, request):
        if not self._accepted or request.headers.get("Authorization") != self._accepted:
            return Response("Bad credentials", 401, {"WWW-Authenticate": 'Basic realm="git"'})
        return None

    @route("GET", "/site.git/info/refs")
    def advertise(self, request):
        return self.serve(request)

    @route("POST", "/site.git/git-(?:upload|receive)-pack")
    def serve(self, request):
        variables = {
            "GIT_PROJECT_ROOT": self._folder.name,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "newsposts",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": f"service={request.query.get('service', '')}",
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=request.body, capture_output=True, env=ENVIRONMENT | variables
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Response(body, int(headers.pop("Status", "200")[:3]), headers)
