import io

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
import torch
from PIL import Image

from scenetext_torch import InputError
from scenetext_torch.images import find_images, image_size, read_image

RGB = np.random.default_rng(0).integers(0, 256, (6, 9, 3), dtype=np.uint8)


def array(source, **options):
    return read_image(source, **options).permute(1, 2, 0).numpy()


@pytest.mark.parametrize(
    "source",
    [
        RGB,
        RGB / 255,
        RGB.astype(np.uint16) * 257,
        np.asfortranarray(RGB),
        np.dstack([RGB, np.full((6, 9), 255, np.uint8)]),
        Image.fromarray(RGB),
        torch.tensor(RGB).permute(2, 0, 1),
        (torch.tensor(RGB).permute(2, 0, 1) / 255).requires_grad_(),
    ],
)
def test_every_form_gives_the_same_pixels(source):
    assert (array(source) == RGB).all()


STORED = {
    1: RGB,
    2: RGB[:, ::-1],
    3: RGB[::-1, ::-1],
    4: RGB[::-1],
    5: RGB.transpose(1, 0, 2),
    6: np.rot90(RGB),
    7: RGB[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(RGB, -1),
}


@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(STORED[orientation]).save(tmp_path / "a.png", exif=exif)
    assert (array(tmp_path / "a.png") == RGB).all()
    assert (array(tmp_path / "a.png", upright=False) == STORED[orientation]).all()


def test_sixteen_bits_are_scaled_not_clipped(tmp_path):
    Image.fromarray(RGB[..., 0].astype(np.uint16) * 257).save(tmp_path / "a.png")
    assert (array(tmp_path / "a.png") == RGB[..., :1]).all()


@pytest.mark.parametrize("ink", [0, 255])
def test_text_on_nothing_stays_visible(tmp_path, ink):
    pixels = np.full((4, 4, 4), ink, np.uint8)
    pixels[..., 3] = 255 * np.eye(4)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    assert (array(tmp_path / "a.png")[..., 0] == np.where(np.eye(4), ink, 255 - ink)).all()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (RGB.astype(float), "rescale"),
        (np.full((2, 2), np.nan), "0 to 1"),
        (RGB.astype(int), "int64"),
        (RGB.transpose(2, 0, 1), "H×W×C"),
        (np.zeros((0, 4), np.uint8), "empty"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "limit"),
        (7, "not int"),
        ("missing.jpg", "missing.jpg: No such file"),
    ],
)
def test_bad_input_names_its_cause(source, message):
    with pytest.raises(InputError, match=message):
        read_image(source)


def test_bad_files_name_their_cause(tmp_path):
    image = Image.fromarray(RGB).resize((300, 300))
    image.save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:2000])
    image.save(tmp_path / "pages.tif", save_all=True, append_images=[image])
    image.save(tmp_path / "a.pdf")
    for name, message in {"cut.jpg": "truncated", "pages.tif": "pages", "a.pdf": "PNG"}.items():
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            read_image(tmp_path / name)


def test_folders_give_their_visible_images(tmp_path):
    for name in ("b.JPG", "sub/a.png", "._b.JPG", ".cache/c.png", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_images(tmp_path) == [tmp_path / "b.JPG", tmp_path / "sub/a.png"]


PHOTO = np.random.default_rng(1).integers(0, 256, (40, 60, 3), dtype=np.uint8)
TEN_BITS = PHOTO.astype(np.uint16) * 4


def test_bytes_and_open_files(context, sign, tmp_path):
    sign()[0].save(tmp_path / "a.png")
    data = (tmp_path / "a.png").read_bytes()
    with (tmp_path / "a.png").open("rb") as file:
        texts = [context.predict(own)[0].text for own in (data, file, [io.BytesIO(data)])]
        assert texts == ["FRESH BREAD\nDAKAR"] * 3 and not file.closed
    with (tmp_path / "a.png").open() as file, pytest.raises(InputError, match="binary"):
        context.predict(file)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (PHOTO.astype("f4") / 255, {}),
        (PHOTO.transpose(2, 0, 1).astype("f4") / 255, {"planarconfig": "separate"}),
        (TEN_BITS, {"compression": "lzw"}),
        (TEN_BITS, {"byteorder": ">"}),
        (np.rot90(TEN_BITS), {"extratags": [(274, "H", 1, 6)]}),
        (np.rot90(PHOTO), {"extratags": [(274, "H", 1, 6)]}),
        (PHOTO, {}),
    ],
)
def test_tiffs_of_any_depth_with_a_thumbnail(tmp_path, pixels, options):
    options = dict(options)
    with tifffile.TiffWriter(tmp_path / "a.tif", byteorder=options.pop("byteorder", None)) as tiff:
        tiff.write(pixels, photometric="rgb", **options)
        tiff.write(PHOTO[::4, ::4], photometric="rgb", subfiletype=1)
    assert (array(tmp_path / "a.tif") == PHOTO).all() and image_size(tmp_path / "a.tif") == (60, 40)


def test_ten_bits_in_colour_or_with_a_saturated_pixel(tmp_path):
    hot, expected = TEN_BITS.copy(), PHOTO.copy()
    hot[3, 3], expected[3, 3] = 65535, 255
    cv2.imwrite(tmp_path / "a.png", hot[..., ::-1])
    opaque = np.dstack([hot, np.full((40, 60), 65535, np.uint16)])
    for source in (tmp_path / "a.png", hot, hot.astype(">u2"), opaque):
        assert (array(source) == expected).all()


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_white_is_zero(tmp_path, depth):
    stored = (255 - PHOTO[..., 0]).astype(depth) * (np.iinfo(depth).max // 255)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite")
    assert (array(tmp_path / "a.tif") == PHOTO[..., :1]).all()


def test_heic_and_avif_under_any_name(tmp_path):
    image = Image.new("RGB", (64, 32), (200, 40, 90))
    pillow_heif.from_pillow(image).save(tmp_path / "heic.jpg")
    image.save(tmp_path / "avif.jpg", "AVIF")
    for name in ("heic.jpg", "avif.jpg"):
        assert np.abs(array(tmp_path / name) - np.array(image, int)).max() < 9


def test_pillows_default_limit_gives_way_to_ours_but_the_hosts_own_holds(tmp_path, monkeypatch):
    Image.new("1", (15_000, 13_000)).save(tmp_path / "large.png")
    default = Image.MAX_IMAGE_PIXELS
    assert (
        image_size(tmp_path / "large.png") == (15_000, 13_000) and default == Image.MAX_IMAGE_PIXELS
    )
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(InputError, match="this program has set"):
        read_image(tmp_path / "large.png")
