import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from facebench.io import PictureError, as_picture, decode_picture, picture_shape
from facebench.io.formats import looks_like_picture

GREY = np.random.default_rng(0).permutation(np.arange(24 * 32) % 256).reshape(24, 32).astype("u1")
DEEP = GREY.astype("u2") * 257
HEIC = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(50)


def saved(image, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def tiff(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


def heic(array, mode="L", **options):
    file = io.BytesIO()
    picture = pillow_heif.from_bytes(mode, array.shape[1::-1], array.tobytes())
    picture.save(file, quality=-1, **options)
    return file.getvalue()


def tga_with_padding():
    header = struct.pack("<2xB9x2H2B", 2, 32, 24, 32, 0x20)
    return header + np.dstack([GREY, GREY, GREY, 0 * GREY]).tobytes()


def png_with_xmp(megabytes, compressed=True):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", " " * (megabytes << 20) + "<x/>", zip=compressed)
    return saved(GREY, "PNG", pnginfo=text)


def pgm(maximum, plain):
    levels = np.rint(GREY * (maximum / 255)).astype(">u2" if maximum > 255 else "u1")
    body = " ".join(map(str, levels.ravel())).encode() if plain else levels.tobytes()
    return b"P%d\n# a comment\n32 24\n%d\n%b" % (2 if plain else 5, maximum, body)


def reversed_palette():
    image = Image.fromarray(255 - GREY).convert("P")
    image.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    return image


def in_mode(mode):
    return Image.fromarray(GREY).convert(mode)


SAME_PICTURE = {
    **{f"{mode} PNG": saved(in_mode(mode), "PNG") for mode in ("L", "LA", "RGB", "RGBA")},
    **{kind: saved(GREY, kind) for kind in ("BMP", "GIF", "TIFF", "PPM", "TGA")},
    **{f"palette {kind}": saved(reversed_palette(), kind) for kind in ("PNG", "GIF", "BMP", "TGA")},
    **{f"binary PGM to {top}": pgm(top, plain=False) for top in (256, 1023, 4095, 65535)},
    **{f"plain PGM to {top}": pgm(top, plain=True) for top in (255, 1000, 65535)},
    "run-length TGA": saved(in_mode("RGBA"), "TGA", compression="tga_rle"),
    "TGA with padding for alpha": tga_with_padding(),
    "PNG with 1 MB of XMP": png_with_xmp(1),
    "PNG with 9 MB of XMP": png_with_xmp(9),
    "PNG with 2 MB of plain XMP": png_with_xmp(2, compressed=False),
    "WebP": saved(GREY, "WEBP", lossless=True),
    "CMYK TIFF": saved(in_mode("CMYK"), "TIFF"),
    "16-bit PNG": saved(DEEP, "PNG"),
    "16-bit TIFF": tiff(DEEP),
    "16-bit big-endian TIFF": tiff(DEEP, byteorder=">"),
    "16-bit TIFF with white at zero": tiff(65535 - DEEP, photometric="miniswhite"),
    "16-bit colour TIFF": tiff(np.dstack([DEEP] * 3), photometric="rgb"),
    "Sun raster": struct.pack(">8I", 0x59A66A95, 32, 24, 8, GREY.size, 1, 0, 0) + GREY.tobytes(),
}


@pytest.mark.parametrize("form", SAME_PICTURE)
def test_every_lossless_form_gives_the_same_pixels(form, tmp_path):
    path = tmp_path / "Zoë 顔 без расширения"
    path.write_bytes(SAME_PICTURE[form])
    assert looks_like_picture(path)
    assert np.array_equal(decode_picture(path), GREY)
    assert np.array_equal(decode_picture(path.read_bytes(), colour=True), np.dstack([GREY] * 3))


def colour_png(levels):
    """Pillow writes no 16-bit colour."""
    header = struct.pack(">2I5B", *levels.shape[1::-1], 16, {3: 2, 4: 6}[levels.shape[2]], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in levels))
    chunks = (b"IHDR" + header, b"IDAT" + rows, b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_a_16_bit_file_that_uses_fewer_bits_equals_its_8_bit_copy(bits):
    picture = np.dstack([GREY, GREY[::-1], 255 - GREY])
    levels = np.rint(picture * ((2**bits - 1) / 255)).astype("u2")
    for content in (saved(levels[..., 0], "PNG"), tiff(levels[..., 0])):
        assert np.array_equal(decode_picture(content), GREY)
    for content in (
        colour_png(levels),
        colour_png(np.dstack([levels, np.full_like(DEEP, 65535)])),
        tiff(levels, photometric="rgb", rowsperstrip=8),
        tiff(levels, photometric="rgb", byteorder=">"),
        tiff(levels, photometric="rgb", compression="zlib"),
    ):
        assert np.array_equal(decode_picture(content, colour=True), picture)
    assert np.array_equal(as_picture(levels, colour=True), picture)


def test_a_dim_16_bit_picture_keeps_its_levels():
    assert np.array_equal(decode_picture(saved(GREY // 3 * np.uint16(257), "PNG")), GREY // 3)


def test_a_pgm_with_few_levels_is_scaled_to_the_full_range():
    assert np.abs(decode_picture(pgm(15, plain=False)).astype(int) - GREY).max() <= 255 / 30


def test_a_colour_jpeg_equals_its_png():
    jpeg = saved(np.dstack([GREY, GREY[::-1], 255 - GREY]), "JPEG")
    png = saved(Image.open(io.BytesIO(jpeg)), "PNG")
    assert np.array_equal(decode_picture(jpeg), decode_picture(png))


STORED = {
    1: GREY,
    2: GREY[:, ::-1],
    3: GREY[::-1, ::-1],
    4: GREY[::-1],
    5: GREY.T,
    6: np.rot90(GREY),
    7: GREY[::-1, ::-1].T,
    8: np.rot90(GREY, -1),
}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_turns_a_picture_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"JPEG": {"quality": 100}, "WEBP": {"lossless": True}}.get(kind, {})
    content = saved(np.ascontiguousarray(STORED[orientation]), kind, exif=exif, **options)
    assert picture_shape(content) == GREY.shape
    assert np.abs(decode_picture(content).astype(int) - GREY).max() <= (2 if kind == "JPEG" else 0)


@pytest.mark.parametrize("orientation", STORED)
def test_a_heic_is_turned_upright_once(orientation):
    """As a phone does, the encoder notes the turn both in the container and in EXIF."""
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = heic(np.kron(STORED[orientation], np.ones((4, 4), "u1")), exif=exif.tobytes())
    assert picture_shape(content) == (96, 128)
    assert np.abs(decode_picture(content)[::4, ::4].astype(int) - GREY).max() <= 1


@pytest.mark.parametrize(
    ("mode", "pixels"),
    [("RGB", np.dstack([GREY] * 3)), ("RGB;16", np.dstack([DEEP] * 3)), ("I;16", DEEP)],
)
def test_a_heic_of_8_or_10_bits_keeps_its_levels(mode, pixels, tmp_path):
    (path := tmp_path / "IMG_0001.HEIC").write_bytes(heic(pixels, mode))
    assert pillow_heif.open_heif(path).info["bit_depth"] == (8 if mode == "RGB" else 10)
    assert np.abs(decode_picture(path).astype(int) - GREY).max() <= 1


def test_damaged_exif_does_not_cost_the_picture():
    content = saved(GREY, "PNG", exif=b"Exif\0\0not a directory")
    assert np.array_equal(decode_picture(content), GREY)


def test_what_lies_under_transparent_pixels_is_hidden():
    alpha = np.where(np.arange(32) < 10, 0, 255) * np.ones_like(GREY)
    content = saved(np.dstack([GREY, alpha]).astype("u1"), "PNG")
    assert np.array_equal(decode_picture(content), np.where(alpha, GREY, 255))


def test_only_a_jpeg_is_reduced_and_never_below_the_side_asked_for():
    large = np.kron(GREY, np.ones((20, 20), "u1"))
    assert decode_picture(saved(large, "JPEG"), at_least=100).shape == (120, 160)
    assert decode_picture(saved(large, "PNG"), at_least=100).shape == (480, 640)
    assert decode_picture(heic(large, thumbnails=[256]), at_least=100).shape == (480, 640)


def png_claiming(width, height):
    content = saved(GREY, "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


REFUSED = {
    "is empty": b"",
    "not a picture in a known format": b"<html>Not found</html>",
    "is JPEG XL": b"\xff\x0a" + bytes(50),
    "damaged HEIC": HEIC,
    "damaged JPEG": saved(GREY, "JPEG")[:-200],
    "damaged PNG": saved(GREY, "PNG")[:-200],
    "damaged PPM": pgm(1023, plain=False)[:-200],
    "32-bit": tiff(GREY.astype("f4")),
    "limit of 250 megapixels": png_claiming(20_000, 20_000),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(cause, tmp_path):
    path = tmp_path / "face.JPG"
    path.write_bytes(REFUSED[cause])
    assert looks_like_picture(path)
    with pytest.raises(PictureError, match=rf"face\.JPG: .*{cause}"):
        decode_picture(path)


def test_the_largest_phone_pictures_are_within_the_limit():
    assert picture_shape(jpeg_claiming(16_320, 12_240)) == (12_240, 16_320)


@pytest.mark.filterwarnings("error")
def test_a_tiff_of_200_megapixels_is_read():
    content = saved(Image.new("1", (16_320, 12_240), 1), "TIFF", compression="group4")
    picture = decode_picture(content)
    assert (picture.shape, picture.min()) == ((12_240, 16_320), 255)


def test_text_that_expands_past_the_limit_is_refused():
    with pytest.raises(PictureError, match="metadata past the limit of 64 MB"):
        decode_picture(png_with_xmp(64))


def test_pillows_own_limits_neither_apply_nor_change(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    monkeypatch.setattr(PngImagePlugin, "MAX_TEXT_CHUNK", 10)
    contents = [SAME_PICTURE["TIFF"], SAME_PICTURE["PNG with 1 MB of XMP"]] * 20
    with ThreadPoolExecutor(4) as threads:
        assert np.array_equal(list(threads.map(decode_picture, contents)), [GREY] * 40)
    assert Image.MAX_IMAGE_PIXELS == PngImagePlugin.MAX_TEXT_CHUNK == 10


def jpeg_claiming(width, height):
    content = saved(GREY, "JPEG")
    size = content.index(b"\xff\xc0") + 5
    return content[:size] + struct.pack(">HH", height, width) + content[size + 4 :]


def test_camera_raw_is_not_read_as_its_thumbnail(tmp_path):
    (tmp_path / "face.NEF").write_bytes(saved(GREY, "TIFF"))
    with pytest.raises(PictureError, match="camera raw"):
        decode_picture(tmp_path / "face.NEF")


@pytest.mark.parametrize("text", ["Python made these", "BMW staff, all of 2019", "P1 was late", ""])
def test_a_note_is_no_picture(text, tmp_path):
    (tmp_path / "README").write_text(text, encoding="utf-8")
    assert not looks_like_picture(tmp_path / "README")
