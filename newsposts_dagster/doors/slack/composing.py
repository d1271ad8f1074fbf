"""A post that a member writes, in a dialog or as a message, and how it becomes a draft."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from newsposts_dagster.actions.access import Permission
from newsposts_dagster.actions.compose import Composed, Composition, compose
from newsposts_dagster.actions.images import LARGEST_UPLOAD, upload_image
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.clients.slack.api import Slack, SlackError
from newsposts_dagster.clients.slack.files import download
from newsposts_dagster.content.post_parts import MOST_IMAGES, PostImage
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import explain
from newsposts_dagster.doors.slack.member import Member
from newsposts_dagster.doors.slack.typed_text import as_typed, channel_named, listed, unfenced

# Only in lower case, since a post's own line may begin with "Warning:". A fenced text is matched first, and so skipped.
_LABEL = re.compile(r"```.*?```|^(link|reply|alt|warning|only):(?!//)", re.M | re.S)


class Upload(NamedTuple):
    file: Mapping[str, Any]  # as Slack describes it
    alt: str

    def refusal(self, problem: object) -> Refusal:
        return Refusal(RefusalCode.BAD_IMAGE, name=explain(self.name, 100), problem=problem)

    @property
    def name(self) -> str:
        return str(self.file.get("name") or "the file")


def read_typed(member: Member, rest: str) -> tuple[Composition, list[str]]:
    """What follows the word `compose`, and its alt texts in order."""
    text = as_typed(rest.removeprefix(":")).strip()
    labels = [found for found in _LABEL.finditer(text) if found[1]]
    starts, ends = [0, *(each.end() for each in labels)], [*(each.start() for each in labels), len(text)]
    first, *values = (unfenced(text[start:end].strip()) for start, end in zip(starts, ends, strict=True))

    def given(name: str) -> list[str]:
        return [value for label, value in zip(labels, values, strict=True) if label[1] == name]

    for name in ("link", "warning"):
        if len(given(name)) > 1:
            raise Refused(f"a post takes one “{name}:” line")
    only = [channel_named(word, member.config.channels) for word in listed(" ".join(given("only")))]
    if given("only") and not only:
        raise Refused("name the channels after “only:”")
    link, warning = "".join(given("link")), "".join(given("warning")) or None
    return Composition(first, link, given("reply"), warning=warning, only=only), given("alt")


def compose_typed(member: Member, rest: str, files: Sequence[Mapping[str, Any]], key: str) -> Composed:
    """The message's own files are the images."""
    with member.asking("compose", permission=Permission.WRITE):
        composition, alts = read_typed(member, rest)
        if len(files) > MOST_IMAGES:
            raise Refused(f"that message has {len(files)} files, and a post takes up to {MOST_IMAGES} images")
        if len(alts) > len(files):
            raise Refused("there are more “alt:” lines than images; attach the images to the same message")
    uploads = [Upload(file, alt) for file, alt in zip(files, [*alts, *[""] * len(files)], strict=False)]
    return compose_with(member, replace(composition, key=key), uploads)


def compose_with(member: Member, composition: Composition, uploads: Sequence[Upload]) -> Composed:
    """It fetches the images and reads the link's page, which can take many seconds."""
    images = [_fetched(member, upload) for upload in uploads]
    return compose(*member.acting, replace(composition, images=images))


def _fetched(member: Member, upload: Upload) -> PostImage:
    assert member.config.slack
    with tempfile.TemporaryFile() as file:
        with member.asking("add an image", permission=Permission.WRITE):
            try:
                download(Slack(member.config.slack), upload.file["id"], file, LARGEST_UPLOAD)
            except (Refused, SlackError) as error:
                raise upload.refusal(error) from None
        return upload_image(*member.acting, file, upload.name, upload.alt)
