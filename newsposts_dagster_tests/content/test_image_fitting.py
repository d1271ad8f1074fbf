"""Images are decoded within a bound on memory and time, whatever they ask for."""

import io
import struct
import tempfile

import PIL.Image
import PIL.ImageCms
import pytest

from newsposts_dagster.content.image_fitting import fit_image, inspect_jpeg
from newsposts_dagster.core.errors import Refused

RED, WHITE = (255, 0, 0), (255, 255, 255)


def packed(picture, kind, **options):
    picture.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def through(function, content, *arguments):
    with tempfile.TemporaryFile() as file:
        file.write(content)
        return function(file, *arguments)


def fitted(content):
    return PIL.Image.open(io.BytesIO(through(fit_image, content, 1_000_000).content))


def progressive_jpeg(sides=(64, 64)):
    """Its header claims these sides. A decoder keeps six bytes for each pixel, however small it draws them."""
    content = packed(PIL.Image.new("RGB", (64, 64)), "JPEG", progressive=True, subsampling=0)
    return content.replace(b"\x08" + struct.pack(">HH", 64, 64), b"\x08" + struct.pack(">HH", *sides))


def webp_bomb():
    content = bytearray(packed(PIL.Image.new("RGB", (8, 8)), "WEBP", lossless=True))
    content[21:25] = struct.pack("<I", 6299 | 6299 << 14)
    return bytes(content)


@pytest.mark.parametrize(
    ("kind", "options"), [("JPEG", {"progressive": True}), ("PNG", {"compress_level": 1}), ("WEBP", {"method": 0})]
)
def test_a_photo_of_24_megapixels_is_shrunk_within_the_limit(kind, options):
    assert fitted(packed(PIL.Image.new("RGB", (6000, 4000), RED), kind, **options)).width == 2000


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "AVIF"])
def test_what_is_converted_is_upright_and_on_white(kind):
    picture, exif = PIL.Image.new("RGBA", (2400, 200)), PIL.Image.Exif()
    picture.paste(RED, (0, 0, 1200, 200))
    exif[PIL.ExifTags.Base.Orientation] = 6
    shown = fitted(packed(picture, kind, exif=exif))
    assert shown.height == 2000
    assert [shown.getpixel((80, y)) for y in (500, 1500)] == [pytest.approx(each, abs=9) for each in (RED, WHITE)]


@pytest.mark.parametrize(
    ("bomb", "reason"),
    [
        (webp_bomb, "more than 26 megapixels"),
        (lambda: progressive_jpeg((6300, 6300)), "MB to decode"),
        (lambda: progressive_jpeg((60000, 60000)), "megapixels"),
        (lambda: progressive_jpeg() + b"\xff\xda" * 600, "scans"),
        (lambda: packed(PIL.Image.effect_noise((300, 300), 60), "WEBP")[:2000], "not a whole"),
    ],
)
def test_a_bomb_or_a_broken_image_is_refused(bomb, reason):
    with pytest.raises(Refused, match=reason):
        through(fit_image, bomb(), 1_000_000)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_small_photo_too_is_upright_and_loses_its_metadata(kind):
    exif = PIL.Image.Exif()
    exif[PIL.ExifTags.Base.Orientation], exif[PIL.ExifTags.Base.Artist] = 6, "private"
    exif[PIL.ExifTags.IFD.GPSInfo] = {PIL.ExifTags.GPS.GPSLatitude: (51.0, 30.0, 0.0)}
    profile = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()
    extras = {"exif": exif, "comment": "private", "xmp": b"<private/>", "icc_profile": profile}
    content = through(
        fit_image, packed(PIL.Image.new("RGB", (80, 60), RED), kind, **extras) + b"private", 10**6
    ).content
    shown = PIL.Image.open(io.BytesIO(content))
    assert (shown.size, dict(shown.getexif()), shown.info.get("icc_profile")) == ((60, 80), {}, None)
    assert b"private" not in content
    assert shown.getpixel((9, 9)) == pytest.approx(RED, abs=9)


def test_a_clip_is_measured_within_the_same_limit():
    with pytest.raises(Refused, match="MB to decode"):
        through(inspect_jpeg, progressive_jpeg((9000, 9000)))
