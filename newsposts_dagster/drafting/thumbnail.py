"""Verifies a stranger's image, and shrinks it to what a platform takes."""

import io

import PIL.Image
from PIL import ImageOps

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.images import Image

LARGEST_DOWNLOAD = 15_000_000  # bytes
MOST_PIXELS = 40_000_000
LONGEST_SIDES = (2000, 1200, 800, 400)

_READABLE = ("JPEG", "PNG", "WEBP", "GIF", "AVIF")
_TAKEN_EVERYWHERE = {"JPEG": "image/jpeg", "PNG": "image/png"}


def fit_image(content: bytes, most_bytes: int) -> Image:
    """The image as it is if every platform would take it, else as a JPEG. Raises `Refused`."""
    too_many = Refused(f"it has more than {MOST_PIXELS // 10**6} megapixels")
    try:
        with PIL.Image.open(io.BytesIO(content), formats=_READABLE) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise too_many
            opened.load()
            media_type = _TAKEN_EVERYWHERE.get(opened.format or "")
            if media_type and len(content) <= most_bytes and max(opened.size) <= LONGEST_SIDES[0]:
                return Image(content, media_type)
            picture = ImageOps.exif_transpose(opened).convert("RGBA")
    except PIL.Image.DecompressionBombError:
        raise too_many from None
    except (OSError, ValueError, SyntaxError, RuntimeError):  # Pillow's decoders raise all of these
        raise Refused("it is not a whole JPEG, PNG, WebP, GIF or AVIF image") from None
    for side in LONGEST_SIDES:
        picture.thumbnail((side, side))
        flat, packed = PIL.Image.new("RGB", picture.size, "white"), io.BytesIO()
        flat.paste(picture, mask=picture)
        flat.save(packed, "JPEG", quality=82)
        if packed.tell() <= most_bytes:
            return Image(packed.getvalue(), "image/jpeg")
    raise Refused(f"it cannot be shrunk to {most_bytes:,} bytes")
