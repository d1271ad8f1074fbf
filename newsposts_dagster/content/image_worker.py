"""Decodes one image from standard input, as a process of its own with bounded memory and time.

`image_fitting.py` runs it as a script. It imports nothing of newsposts, so that it starts quickly and small.
"""

import io
import re
import resource
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from PIL import ExifTags, Image, ImageOps


class Limits(NamedTuple):
    memory: int  # bytes
    seconds: int  # of processor time
    jpeg_pixels: int  # a JPEG is decoded at a fraction of its size, and most other formats whole
    pixels: int


FROM_THE_WEB = Limits(215_000_000, 5, 40_000_000, 26_000_000)
FROM_AN_EDITOR = Limits(600_000_000, 30, 110_000_000, 52_000_000)
MOST_SCANS = 500  # of a progressive JPEG, each a pass over all its pixels; a photo has about ten
LONGEST_SIDES = (2000, 1200, 800, 400)
STRIP_ROWS = 64

_READABLE = ("JPEG", "PNG", "GIF", "AVIF")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx")
_METADATA = ("APP1", "APP13")  # the segments of a JPEG that hold Exif and XMP, and IPTC
# A JPEG's markers for any segment of metadata, for a comment, and for an end that more bytes follow.
_EXTRAS = re.compile(rb"\xff(?:[\xe1-\xef\xfe]|\xe0(?!\x00\x10)|\xd9.)", re.DOTALL)
_NOT_AN_IMAGE = "it is not a whole JPEG, PNG, WebP, GIF, AVIF or HEIC image"


class Unusable(Exception):
    """The message says why, in an editor's words."""


def fit(file: BinaryIO, most_bytes: int, limits: Limits) -> tuple[str, bytes]:
    """The media type with the picture's sides, and its content, which holds nothing but pixels."""
    start = file.read(32)
    file.seek(0)
    if start[:4] + start[8:12] == b"RIFFWEBP":
        picture, lossless = _scaled_webp(file.read(), limits), False
    elif start[4:8] == b"ftyp" and any(brand in start for brand in _HEIC_BRANDS):
        picture, lossless = _scaled_heic(file, limits), False
    else:
        with Image.open(file, formats=_READABLE) as opened:
            sides = opened.size
            _require_pixels(sides, limits.jpeg_pixels if opened.format in ("JPEG", "MPO") else limits.pixels)
            scale = min(1, LONGEST_SIDES[0] / max(sides))
            _decode(opened, file, (max(1, int(sides[0] * scale)), max(1, int(sides[1] * scale))), limits)
            if opened.format == "JPEG" and opened.mode == "RGB" and scale == 1 and (bare := _if_bare(file, most_bytes)):
                return "image/jpeg {} {}".format(*sides), bare
            picture, lossless = _flattened(opened.size, opened.crop), opened.format == "PNG" and scale == 1
            orientation, profile = _orientation(opened), opened.info.get("icc_profile")
            opened.close()  # frees its pixels
        _to_srgb(picture, profile)
        picture.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(picture, in_place=True)
    picture.info.clear()
    # A chart or a screenshot stays sharp as a PNG.
    for kind, side in [("PNG", LONGEST_SIDES[0])] * lossless + [("JPEG", side) for side in LONGEST_SIDES]:
        picture.thumbnail((side, side))
        picture.save(packed := io.BytesIO(), kind, quality=85)
        if packed.tell() <= most_bytes:
            return f"image/{kind.lower()} {picture.width} {picture.height}", packed.getvalue()
    raise Unusable(f"it cannot be shrunk to {most_bytes:,} bytes")


def _if_bare(file: BinaryIO, most_bytes: int) -> bytes | None:
    """A JPEG that fits and has nothing to strip, since encoding it again would only blur it."""
    file.seek(0)
    content = file.read(most_bytes + 1)
    return (
        content
        if len(content) <= most_bytes and content.endswith(b"\xff\xd9") and not _EXTRAS.search(content)
        else None
    )


def _to_srgb(picture: Image.Image, profile: bytes | None) -> None:
    """A phone's colours would look dull once their profile is gone."""
    if profile:
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError):  # it is damaged, or is for grey or for print
            ImageCms.profileToProfile(picture, io.BytesIO(profile), ImageCms.createProfile("sRGB"), inPlace=True)


def inspect(file: BinaryIO) -> tuple[int, int, bool]:
    """A JPEG's sides, and whether it has metadata. It is decoded small, to find damage."""
    with Image.open(file, formats=["JPEG"]) as opened:
        width, height = opened.size
        _decode(opened, file, (1, 1), FROM_THE_WEB)
        return width, height, any(name in _METADATA for name, _ in getattr(opened, "applist", ()))


def _orientation(opened: Image.Image) -> int:
    found = opened.getexif().get(ExifTags.Base.Orientation)
    return next((known for known in range(1, 9) if known == found), 1)


def _require_pixels(sides: tuple[int, int], most: int) -> None:
    if sides[0] * sides[1] > most:
        raise Unusable(f"it has more than {most // 10**6} megapixels")


def _decode(opened: Image.Image, file: BinaryIO, at_least: tuple[int, int], limits: Limits) -> None:
    if opened.info.get("progressive"):
        file.seek(0)
        if sum(piece.count(b"\xff\xda") for piece in iter(lambda: file.read(1 << 20), b"")) > MOST_SCANS:
            raise Unusable(f"it has more than {MOST_SCANS} scans")
    large = max(opened.size) > LONGEST_SIDES[0]
    opened.draft(None, at_least)
    try:
        opened.load()
    except (OSError, RuntimeError):
        if large:  # a decoder reports a lack of memory as it does damage
            raise Unusable(f"it is damaged, or needs more than {limits.memory // 10**6} MB to decode") from None
        raise


def _flattened(size: tuple[int, int], crop: Callable[[tuple[int, int, int, int]], Image.Image]) -> Image.Image:
    """On white, and under twice the longest side. It goes strip by strip, so there is never a second full copy."""
    (width, height), factor = size, max(1, max(size) // LONGEST_SIDES[0])
    flat = Image.new("RGB", (-(-width // factor), -(-height // factor)), "white")
    for top in range(0, height, STRIP_ROWS * factor):
        strip = crop((0, top, width, min(height, top + STRIP_ROWS * factor)))
        if strip.mode == "I;16":  # Pillow would clip its shades to white
            strip = strip.point(lambda shade: shade / 257)
        strip = strip.convert("RGBA").reduce(factor)
        flat.paste(strip, (0, top // factor), strip)
    return flat


def _scaled_heic(file: BinaryIO, limits: Limits) -> Image.Image:
    """The decoder turns it upright. Its pixels are read where they lie, since Pillow's plugin would copy them."""
    import pi_heif

    pi_heif.options.DECODE_THREADS = 0  # each thread's stack counts towards the limit
    photo = pi_heif.open_heif(file)
    _require_pixels(photo.size, limits.pixels)
    pixels, stride = photo.data, photo.stride

    def crop(box: tuple[int, int, int, int]) -> Image.Image:
        _, top, width, bottom = box
        rows = bytes(pixels[top * stride : bottom * stride])
        return Image.frombytes(photo.mode, (width, bottom - top), rows, "raw", photo.mode, stride)

    _to_srgb(picture := _flattened(photo.size, crop), photo.info.get("icc_profile"))
    return picture


def _scaled_webp(content: bytes, limits: Limits) -> Image.Image:
    """Pillow holds three full copies of a WebP, whereas libvips scales it while it decodes."""
    import pyvips

    pyvips.cache_set_max(0)
    try:
        header = pyvips.Image.webpload_buffer(content)
        _require_pixels((header.width, header.height), limits.pixels)
        del header  # it reserves room for the full size
        small = pyvips.Image.thumbnail_buffer(content, LONGEST_SIDES[0], size="down", fail_on="truncated")
        small = small.flatten(background=255) if small.hasalpha() else small
        return Image.frombytes("RGB", (small.width, small.height), bytes(small.write_to_memory()))
    except pyvips.Error:
        raise Unusable(_NOT_AN_IMAGE) from None


def _limit(kind: int, most: int) -> None:
    with suppress(ValueError, OSError):  # a lower limit is in force already, or the system has none of this kind
        resource.setrlimit(kind, (most, most))


def main(job: str, most_bytes: str = "0") -> tuple[str, bytes]:
    limits = FROM_AN_EDITOR if job == "upload" else FROM_THE_WEB
    _limit(resource.RLIMIT_DATA, limits.memory)
    _limit(resource.RLIMIT_CPU, limits.seconds)
    _limit(resource.RLIMIT_CORE, 0)
    warnings.simplefilter("ignore")
    with suppress(ImportError):
        from PIL import AvifImagePlugin

        AvifImagePlugin.DEFAULT_MAX_THREADS = 1  # each thread's stack counts towards the limit
    try:
        if job == "inspect":
            return "{} {} {:d}".format(*inspect(sys.stdin.buffer)), b""
        return fit(sys.stdin.buffer, int(most_bytes), limits)
    except Unusable as error:
        reason = str(error)
    except Image.DecompressionBombError:
        reason = "it has far too many megapixels"
    except MemoryError:
        reason = f"it needs more than {limits.memory // 10**6} MB to decode"
    except (OSError, ValueError, SyntaxError, RuntimeError, EOFError):  # the decoders raise all of these
        reason = "it is damaged" if job == "inspect" else _NOT_AN_IMAGE
    return "refused", reason.encode()


if __name__ == "__main__":
    answer, body = main(*sys.argv[1:])
    sys.stdout.buffer.write(f"{answer}\n".encode() + body)
