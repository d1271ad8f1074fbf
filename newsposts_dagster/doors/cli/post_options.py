"""The options with which `compose`, `review edit` and `correct` give a post its replies, images and warning."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.text import one_line

if TYPE_CHECKING:
    from newsposts_dagster.actions.access import Actor
    from newsposts_dagster.config import Config
    from newsposts_dagster.content.post_parts import PostImage
    from newsposts_dagster.core.database import Db

Replies = Annotated[
    list[str] | None, typer.Option("--reply", metavar="TEXT", help="A reply or first comment; repeat for a thread.")
]
Images = Annotated[
    list[Path] | None, typer.Option("--image", metavar="FILE", help="An image to attach; repeat for up to four.")
]
Alts = Annotated[list[str] | None, typer.Option("--alt", metavar="TEXT", help="The alt text of the image before it.")]
ContentWarning = Annotated[
    str | None, typer.Option("--warning", metavar="TEXT", help="A content warning, where the platform has them.")
]

_ORDER = "options in order"


class KeepsOrder(TyperCommand):
    """Records the order of the options, which says whose an `--alt` is when some images have none."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[_ORDER] = [each.opts[0] for each in self.make_parser(ctx).parse_args(list(args))[2]]
        return super().parse_args(ctx, args)


@dataclass(frozen=True)
class ImageFile:
    path: Path
    alt: str

    def upload(self, db: "Db", config: "Config", actor: "Actor") -> "PostImage":
        from newsposts_dagster.actions.images import LARGEST_UPLOAD, upload_image

        with self.path.open("rb") as file, tempfile.TemporaryFile() as copy:
            if not file.seekable():  # a pipe
                copy.write(file.read(LARGEST_UPLOAD + 1))
            return upload_image(db, config, actor, file if file.seekable() else copy, self.path.name, self.alt)


def image_files(context: typer.Context, paths: Sequence[Path] | None, alts: Sequence[str] | None) -> list[ImageFile]:
    paths, alts = paths or [], alts or []
    if len(alts) == len(paths):
        return [ImageFile(path, alt) for path, alt in zip(paths, alts, strict=True)]
    order = [name for name in context.meta[_ORDER] if name in ("--image", "--alt")]
    places = [order[:at].count("--image") - 1 for at, name in enumerate(order) if name == "--alt"]
    if -1 in places or len(set(places)) < len(places):
        raise BadUsage("give each --alt after its --image, and only one for each")
    by_place = dict(zip(places, alts, strict=True))
    return [ImageFile(path, by_place.get(place, "")) for place, path in enumerate(paths)]


def with_alts(images: Sequence["PostImage"], alts: Sequence[str]) -> list["PostImage"]:
    if len(alts) != len(images):
        raise BadUsage(f"without --image, give one --alt for each image that the draft has: {len(images)}")
    return [image.model_copy(update={"alt": one_line(alt)}) for image, alt in zip(images, alts, strict=True)]
