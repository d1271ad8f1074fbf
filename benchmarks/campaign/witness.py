"""Watches a platform from its own side, so that a post counts even if it is later corrected or deleted."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from benchmarks.campaign.faults import publishes
from benchmarks.campaign.stories import STORY, Part, as_shown
from newsposts_dagster.core.clock import now
from newsposts_dagster_tests.fakes.platform import FakePlatform
from newsposts_dagster_tests.fakes.server import Request, Response


class Witness:
    def __init__(self, fake: FakePlatform) -> None:
        self.public_at: dict[int, datetime] = {}  # by story
        self.ids: dict[Part, list[str]] = defaultdict(list)  # every post that there has been
        self.shown: dict[str, list[str]] = defaultdict(list)  # by id, each form that it has had
        self.out_of_order: list[Part] = []
        self.with_images: set[Part] = set()
        self._fake, self._texts, self._albums = fake, {}, []
        work = fake._work

        def watched(request: Request) -> Response:
            with fake.lock:
                response = work(request)
                if hasattr(fake, "subjects"):  # a repository's commits are far quicker to list than its pages
                    for story, _ in STORY.findall("\n".join(fake.subjects)) if publishes(fake, request) else ():
                        self.public_at.setdefault(int(story), now())
                elif request.method != "GET":
                    self.look()
                return response

        fake._work = watched

    def look(self) -> dict[str, str]:
        """Notes what is new or changed. Returns what is live, by id."""
        with self._fake.lock:
            for post_id, text in (texts := self._fake.live).items():
                if album := next((id for id in self._albums if id.startswith(f"{post_id},")), None):
                    self.shown[post_id] = self.shown[album]  # Telegram deletes an album one photo at a time
                    continue
                if post_id not in self._texts:
                    self._note_new(post_id, Part.of(text))
                if self._texts.get(post_id) != text:
                    self.shown[post_id].append(as_shown(self._fake, post_id, text))
            self._texts = texts
            return {post_id: self.shown[post_id][-1] for post_id in texts}

    def _note_new(self, post_id: str, part: Part) -> None:
        self.public_at.setdefault(part.story, now())
        before = self.ids.get(part._replace(number=part.number - 1))
        parents = self.ids.get(part._replace(number=0), ()) if self._fake.flat_replies else before
        parent, images, _ = self._fake.details(post_id)
        if images:
            self.with_images.add(part)
        if not (before and parent in parents) if part.number else parent:
            self.out_of_order.append(part)
        self.ids[part].append(post_id)
        if "," in post_id:
            self._albums.append(post_id)

    def early(self, not_before: Mapping[int, datetime]) -> dict[int, timedelta]:
        """By how much, for each story that was."""
        ahead = {story: not_before.get(story, time) - time for story, time in self.public_at.items()}
        return {story: by for story, by in ahead.items() if by > timedelta(0)}

    def breaches(self, approved: Mapping[Part, Sequence[str]]) -> dict[str, list[Part]]:
        """Over the whole round. `approved` has each form of a part that an editor approved."""
        posts = [(part, post_id) for part, ids in self.ids.items() for post_id in ids]
        return {
            "duplicates": [part for part, ids in self.ids.items() for _ in ids[1:]],
            "out of order": self.out_of_order,
            "unapproved": [part for part, post_id in posts if set(self.shown[post_id]) - set(approved.get(part, ()))],
        }
