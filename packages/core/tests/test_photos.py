import io
import json
import pickle
import struct
import warnings
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile

from heritage_core import (
    Box,
    PhotoError,
    SettingsError,
    find_photos,
    load_photo,
    name_photos,
    photo_header,
)

UPRIGHT = np.random.default_rng(0).integers(0, 256, (6, 9, 3), dtype=np.uint8)
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.transpose(1, 0, 2),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(UPRIGHT, -1),
}


def encoded(image, form="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_loads_upright(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(STORED[orientation]).save(path, exif=exif)
    assert np.array_equal(load_photo(path).pixels, UPRIGHT)
    assert photo_header(path).size == (9, 6)


@pytest.mark.parametrize(
    ("image", "form", "colour"),
    [
        (Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)), "PNG", (100, 100, 100)),
        (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.new("LA", (4, 4), (0, 128)), "PNG", (127, 127, 127)),
        (Image.new("CMYK", (4, 4), (255, 0, 0, 0)), "TIFF", (0, 255, 255)),
        (Image.new("1", (4, 4), 1), "PNG", (255, 255, 255)),
    ],
)
def test_colour_models_become_srgb_on_white(image, form, colour):
    assert load_photo(encoded(image, form)).pixels[0, 0].tolist() == list(colour)


def test_every_kind_of_source_gives_the_same_photo(tmp_path):
    image = Image.fromarray(UPRIGHT)
    image.save(tmp_path / "a.png")
    sources = [tmp_path / "a.png", str(tmp_path / "a.png"), encoded(image), image, UPRIGHT]
    assert len({load_photo(source).digest for source in sources}) == 1


def huge_png():
    data = bytearray(encoded(Image.new("L", (1, 1))))
    data[16:24] = struct.pack(">II", 20_000, 16_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


JPEG = encoded(Image.fromarray(UPRIGHT).resize((200, 200)), "JPEG")
PAGE = Image.new("L", (8, 8))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jpg", b"", "empty"),
        ("a.jpg", JPEG[: len(JPEG) // 2], "truncated"),
        ("a.jpg", b"<html>not found</html>", "not a supported picture"),
        ("a.NEF", encoded(PAGE, "TIFF"), "camera RAW"),
        ("a.psd", b"8BPS" + bytes(40), "not a supported picture"),
        ("a.tif", encoded(PAGE, "TIFF", save_all=True, append_images=[PAGE]), "several pages"),
        ("a.png", huge_png(), "300 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_listed_and_then_named(tmp_path, monkeypatch, name, content, cause):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    (tmp_path / name).write_bytes(content)
    [path] = find_photos(tmp_path)
    with pytest.raises(PhotoError, match=f"{name}.*{cause}"):
        load_photo(path)
    assert ImageFile.LOAD_TRUNCATED_IMAGES


def test_photos_are_named_in_nfc_without_clutter(tmp_path):
    names = ["b/c\u0327.JPG", "a.heic", "._a.jpg", "__MACOSX/a.jpg", ".git/a.png", "Thumbs.db"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert list(name_photos(tmp_path)) == ["a.heic", "b/\u00e7.JPG"]


def test_an_empty_or_missing_folder_is_an_error(tmp_path):
    with pytest.raises(PhotoError, match="no photos"):
        name_photos(tmp_path)
    with pytest.raises(PhotoError, match="no such folder"):
        find_photos(tmp_path / "absent")


def test_crops_are_clipped_to_the_photo():
    photo = load_photo(UPRIGHT)
    assert np.array_equal(photo.crop(Box(-5, 1.5, 3.2, 99)), UPRIGHT[1:, :4])
    with pytest.raises(SettingsError, match="outside"):
        photo.crop(Box(9, 0, 12, 3))


@pytest.mark.parametrize(
    "case",
    [
        *("grey-16bit", "transparent-png", "wide-gamut", "exif-rotated", "jpeg-extra-data"),
        *("truncated-jpeg", "heic", "gps"),
    ],
)
def test_awkward_pictures(awkward_inputs, case):
    expected = json.loads((awkward_inputs / "expected.json").read_bytes())[case]
    assert set(name_photos(awkward_inputs / case)) == set(expected)
    for name, right in expected.items():
        path = awkward_inputs / case / name
        if "error" in right:
            with pytest.raises(PhotoError, match=f"{name}.*{right['error']}"):
                load_photo(path)
            continue
        photo = load_photo(path)
        assert [photo.width, photo.height] == list(photo_header(path).size) == right["size"]
        assert photo.pixels.mean((0, 1)) == pytest.approx(right["mean"], abs=3)
        if "pixel_8_8" in right:
            assert photo.pixels[8, 8].tolist() == pytest.approx(right["pixel_8_8"], abs=10)
        assert photo.position == (right.get("gps") and pytest.approx(right["gps"], abs=1e-6))


def test_real_formats(real_data):
    formats = real_data / "formats"
    turned = [load_photo(path).pixels for path in find_photos(formats / "orientation")]
    assert len(turned) == 8
    for pixels in turned:
        assert pixels.shape == (1200, 1800, 3)
        assert np.abs(pixels[::8, ::8].astype(int) - turned[0][::8, ::8]).mean() < 5
    for path in find_photos(formats / "kinds"):
        photo = load_photo(path)
        assert (photo.width, photo.height) == photo_header(path).size
    for path in find_photos(formats / "broken"):
        with pytest.raises(PhotoError, match="truncated"):
            load_photo(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (JPEG[:-40], "damaged"), (b"<html>", "unsupported")],
    ids=range(3),
)
def test_programs_get_the_cause_as_a_code(content, cause):
    with pytest.raises(PhotoError) as caught:
        load_photo(content)
    assert pickle.loads(pickle.dumps(caught.value)).cause == cause


def test_a_panorama_with_a_trailer_needs_no_end_marker():
    panorama = JPEG[:-2] + bytes(300) + b"\xff\xc0\0\x11SEFH" + bytes(20) + b"SEFT"
    assert load_photo(panorama).digest == load_photo(JPEG).digest


@pytest.mark.parametrize(("degrees", "position"), [(34.0, (34, 34)), (0.0, None)])
def test_a_drones_void_status_does_not_hide_its_position(degrees, position):
    exif = Image.Exif()
    exif[0x8825] = {1: "N", 2: (degrees, 0.0, 0.0), 3: "E", 4: (degrees, 0.0, 0.0), 9: "V"}
    assert load_photo(encoded(PAGE, "JPEG", exif=exif)).position == position


def test_a_tiff_of_many_bands_is_refused_for_them_and_not_as_damaged():
    # Width, height, bits, black is zero, where the strip starts, bands, and the strip's length.
    tags = {256: 2, 257: 2, 258: 16, 262: 1, 273: 8, 277: 5, 279: 40}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    whole = b"II*\0" + struct.pack("<I40xH", 48, len(tags)) + entries + bytes(4)
    with pytest.raises(PhotoError, match="5 bands of 16 bits"):
        load_photo(whole)
    with pytest.raises(PhotoError, match="truncated"), warnings.catch_warnings(action="ignore"):
        load_photo(whole[:-30])
