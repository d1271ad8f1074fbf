"""A static site: each article is a commit to its git repository. The file names its post, so a repeat is safe."""

import base64
import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote, unquote, urlsplit

from pydantic import AfterValidator, Field, TypeAdapter

from newsposts_dagster.channels.base import Delivery, Session
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, Outcome, Posted
from newsposts_dagster.channels.platforms.site import page as site_page
from newsposts_dagster.channels.platforms.site.files import SitePage, read_page, titles_by_slug, write_page
from newsposts_dagster.channels.platforms.site.git import Clone, Commit, Remote
from newsposts_dagster.channels.toolkit.labels import Labelled
from newsposts_dagster.content.article import LONGEST_ARTICLE, Article, article_faults, parse_article
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.images import load_image
from newsposts_dagster.content.provenance import provenance_of
from newsposts_dagster.core import secrets
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.settings import BaseUrl, Name, Period, Secret, ServiceUrl

EXTENSIONS = {"markdown": "md", "mdx": "mdx", "json": "json"}

_WEB_LOGIN = re.compile(r"^(https?://)[^/]*@")


def _folder(path: str) -> str:
    parts = path.strip("/").removeprefix("./").split("/")
    if not path.isprintable() or any(part.lower() in ("", ".", "..", ".git") for part in parts):
        raise ValueError("must be a folder inside the repository, such as content/news")
    return "/".join(parts)


def _repository(address: str) -> str:
    if not (address.isprintable() and re.match(r"/|(?:https?|ssh|git|file)://|\w[\w.@-]*:(?!:|//)", address)):
        raise ValueError("must be an SSH or HTTPS address, or a full path")
    if _WEB_LOGIN.match(address):
        parts = urlsplit(address)
        secrets.remember(unquote(parts.password or parts.username or ""))
    return TypeAdapter(ServiceUrl).validate_python(address) if re.match("https?://", address) else address


def _branch(name: str) -> str:
    if not re.fullmatch(r"\w[\w./+@-]*", name) or ".." in name:
        raise ValueError("is not a branch's name")
    return name


Folder = Annotated[str, AfterValidator(_folder)]


class Site(Labelled):
    repo: Annotated[str, AfterValidator(_repository)] = Field(
        repr=False, description="The repository: an SSH or HTTPS address, or a full path."
    )
    branch: Annotated[str, AfterValidator(_branch)] = Field("main", description="What the site is built from.")
    path: Folder = Field("content", description="The repository's folder for articles.")
    images: Folder = Field("static/images", description="Its folder for images; `public/images` for Astro or Next.js.")  # type: ignore[assignment]
    format: Literal["markdown", "mdx", "json"] = Field("markdown", description="The kind of file that an article is.")
    url: BaseUrl | None = Field(None, description="The public address of `path`. An article is at `URL/SLUG/`.")
    token: Secret | None = Field(None, description="For an HTTPS repository. SSH uses the machine's own keys.")
    user: Name = Field("x-access-token", description="The login that goes with `token`.")
    commit_name: Name = Field("newsposts", description="The commits' author.")
    commit_email: Annotated[Name, Field(pattern=r"^[^\s<>@]+@[^\s<>@]+$")] = Field(
        "newsposts@localhost", description="That author's address."
    )
    include_link: bool = Field(False, description="Refuse an article that does not cite the story's own link.")
    timeout: Period = Field(timedelta(minutes=1), description="For one attempt, fetch included.")
    metrics: bool | None = Field(False, description="A repository has no engagement to collect.")

    takes = frozenset({"article"})
    limit = LONGEST_ARTICLE
    limit_varies = True
    after_lost_reply = "the repository is read, and the article is pushed again if it is missing"
    repeat_rule = "a site takes the same text again, under another slug"
    cannot_correct = None
    cannot_retract = None
    cannot_read = None

    @classmethod
    def faults(cls, text: str) -> list[str]:
        return article_faults(text)

    @property
    def destination(self) -> str:
        return f"site {self._address} {self.branch}"

    def url_of(self, article: Article) -> str | None:
        return self.url and f"{self.url.rstrip('/')}/{quote(article.slug)}/"

    def live_titles(self, folder: Path) -> dict[str, str]:
        return self._clone(folder).up_to_date(lambda clone: titles_by_slug(clone, self.path))

    def identify(self, session: Session) -> str:
        self._clone(session.folder).remote_tip()
        return self.branch

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        """What is fixed here holds for the article's life, whatever becomes of the config."""
        return post.handle or self._handle(session, post) | {"after": self._clone(session.folder).known_tip()}

    def _handle(self, session: Session, post: Delivery) -> dict[str, Any]:
        article, card = parse_article(post.draft.text), post.draft.card
        handle = {
            "path": f"{self.path}/{article.slug}.{EXTENSIONS[self.format]}",
            "url": self.url_of(article),
            "after": None,
            "wording": self.wording.model_dump(),
        }
        if card and (image := load_image(session.db, card.upload)):
            handle["image"] = f"{self.images}/{post.key}{image.extension}"
        return handle

    def send(self, session: Session, post: Delivery) -> Outcome:
        path, page = post.handle["path"], site_page.article_page(post, post.draft, provenance_of(session.db, post.key))
        files: dict[str, bytes | None] = {path: write_page(path, page)}
        if post.draft.card and "image" in post.handle and (image := load_image(session.db, post.draft.card.image)):
            files[post.handle["image"]] = image.content

        def plan(clone: Clone) -> Commit | None:
            there, folder, slug = _page(clone, post), path.rpartition("/")[0], page["slug"]
            if site_page.is_live(there, post):
                return None
            if elsewhere := self._find(session, clone, post).matches:
                raise Blocked.for_good(f"this article is on the site already, as {elsewhere[0].handle['path']}")
            taken = clone.files(path, f"{folder}/{slug}") or slug in titles_by_slug(clone, folder)
            if taken and not site_page.is_own(there, post):
                raise Blocked.for_good(f'the site already has a page "{slug}"; correct the slug, then send it again')
            return _commit("Publish", post, files)

        try:
            self._push(session, plan)
        except Blocked as blocked:
            return blocked.outcome
        return _posted(post)

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        def look(clone: Clone) -> LookUp:
            if not post.handle:
                return self._find(session, clone, post)
            if site_page.is_live(_page(clone, post), post):
                return LookUp((_posted(post),))
            if clone.has_commit(_trailer(post), post.handle["after"]):
                return _taken_down(post.handle["path"])
            return LookUp.safe_to_repeat()  # only one push can follow a given commit

        return self._clone(session.folder).up_to_date(look)

    def _find(self, session: Session, clone: Clone, post: Delivery) -> LookUp:
        """A page that a copy of the database pushed, or that was pushed since the backup, under whatever slug."""
        for path in clone.files_saying(str(post.key), self.path):
            page = read_page(clone.read(path) or b"")
            if site_page.is_live(page, post):
                article = replace(parse_article(post.draft.text), slug=str(page.get("slug") or Path(path).stem))
                handle = self._handle(session, post) | {"path": path, "url": self.url_of(article)}
                return LookUp((Posted(str(post.key), handle["url"], handle=handle),))
            if site_page.is_own(page, post):
                return _taken_down(path)
        return LookUp.safe_to_repeat()

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        page = self._clone(session.folder).up_to_date(lambda clone: _page(clone, post))
        gone = not page or (site_page.is_own(page, post) and page.get("retracted"))
        return None if gone else LivePost(site_page.is_as_written(page, post.draft))

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: Draft) -> None:
        if parse_article(corrected.text).slug != parse_article(post.draft.text).slug:
            raise Blocked.for_good("a live article keeps its slug, since links to it would break")
        page = site_page.article_page(post, corrected, provenance_of(session.db, post.key, corrected.text))

        def plan(clone: Clone) -> Commit | None:
            there, path = _page(clone, post), post.handle["path"]
            if there.get(site_page.CHECKSUM) == page[site_page.CHECKSUM] and site_page.is_as_written(there, corrected):
                return None
            if not (site_page.is_live(there, post) and site_page.is_as_written(there, post.draft)):
                raise Blocked.for_good(f"{path} was changed or removed by someone else, and is left alone")
            # Someone may have improved these, and a correction is about the text.
            theirs = {key: there[key] for key in there if key.startswith("image_") or key == "date"}
            return _commit("Correct", post, {path: write_page(path, there | page | theirs)})

        self._push(session, plan)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        def plan(clone: Clone) -> Commit | None:
            there, path = _page(clone, post), post.handle["path"]
            if there and not site_page.is_own(there, post):
                raise Blocked.for_good(f"{path} is now someone else's page, and is left alone")
            if not site_page.is_live(there, post):
                return None
            files: dict[str, bytes | None] = {path: write_page(path, site_page.retraction_page(post, there, now()))}
            return _commit("Retract", post, files | ({post.handle["image"]: None} if "image" in post.handle else {}))

        self._push(session, plan)

    @property
    def _address(self) -> str:
        return _WEB_LOGIN.sub(r"\1", self.repo)

    def _clone(self, folder: Path, deadline: datetime | None = None) -> Clone:
        login = self.token and f"{self.user}:{self.token.get_secret_value()}"
        if not login and _WEB_LOGIN.match(self.repo):
            parts = urlsplit(self.repo)
            login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        secrets.remember(encoded := base64.b64encode((login or "").encode()).decode())
        remote = Remote(self._address, self.branch, self.commit_name, self.commit_email, encoded and f"Basic {encoded}")
        name = hashlib.sha256(self.destination.encode()).hexdigest()[:16]
        return Clone(remote, folder.absolute() / "sites" / f"{name}.git", deadline or now() + self.timeout)

    def _push(self, session: Session, plan: Callable[[Clone], Commit | None]) -> None:
        self._clone(session.folder, session.wire.deadline).up_to_date(lambda clone: clone.push(plan))


def _page(clone: Clone, post: Delivery) -> SitePage:
    """Empty where there is no such file."""
    if "path" not in post.handle:
        raise Blocked.for_good("no file is known for this article")
    content = clone.read(post.handle["path"])
    return {} if content is None else read_page(content) or {"body": ""}


def _taken_down(path: str) -> LookUp:
    return LookUp(conflict=f"it was pushed, and {path} has since been moved or taken down", own_conflict=True)


def _trailer(post: Delivery) -> str:
    return f"Newsposts-Id: {post.key}"


def _commit(verb: str, post: Delivery, files: dict[str, bytes | None]) -> Commit:
    """Hosts obey words in a message, such as `[skip ci]` or `fixes #1`, so it holds the slug and not the headline."""
    return Commit(f"{verb} {parse_article(post.draft.text).slug}\n\n{_trailer(post)}\n", files)


def _posted(post: Delivery) -> Posted:
    return Posted(str(post.key), post.handle["url"])
