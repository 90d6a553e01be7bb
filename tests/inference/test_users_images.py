"""Every kind of picture gives the words of the clean one."""

import struct
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

import scenetext_torch
from scenetext_torch.ops.boxes import box_iou

TEXT = "FRESH BREAD\nDAKAR"


@pytest.fixture(scope="module", params=["swt_crf", "context_crf"])
def model(request):
    return scenetext_torch.load(request.param)


def check(scene, true, text=TEXT):
    assert scene.text.upper() == text
    assert box_iou(np.array([w.box for w in scene.words]), np.array(true)).diagonal().min() > 0.65


def on_nothing(image, shade, mode="RGBA"):
    clear = Image.new("RGBA", image.size, (shade,) * 3)
    clear.putalpha(ImageOps.invert(ImageOps.autocontrast(image.convert("L"))))
    return clear.convert(mode)


def deep(image, bits):
    return Image.fromarray(np.array(image.convert("L")).astype(np.uint16) << (bits - 8))


KINDS = {
    "dark.png": lambda image: on_nothing(image, 0),
    "light.png": lambda image: on_nothing(image, 255),
    "grey_alpha.png": lambda image: on_nothing(image, 255, "LA"),
    "palette_alpha.png": lambda image: on_nothing(image, 0).quantize(),
    "palette.png": lambda image: image.quantize(16),
    "bits.tif": lambda image: image.convert("1", dither=Image.Dither.NONE),
    "grey.jpg": lambda image: image.convert("L"),
    "16.png": lambda image: deep(image, 16),
    "12.tiff": lambda image: deep(image, 12),
    "cmyk.jpg": lambda image: image.convert("CMYK"),
    "cmyk.tif": lambda image: image.convert("CMYK"),
    **dict.fromkeys(["a.webp", "a.bmp", "a.gif", "é 字=(1) [2].JPEG"], lambda image: image),
}


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_file(model, sign, tmp_path, name):
    image, true, _ = sign()
    KINDS[name](image).save(tmp_path / name, progressive=True, quality=90)
    check(model.predict(tmp_path / name)[0], true)


def test_heic(model, sign, tmp_path, monkeypatch):
    image, true, _ = sign()
    turned, exif = image.transpose(Image.Transpose.ROTATE_90), Image.Exif()
    exif[0x0112] = 6
    pillow_heif.from_bytes("RGB", turned.size, turned.tobytes()).save(
        tmp_path / "a.HEIC", exif=exif.tobytes()
    )
    check(model.predict(tmp_path / "a.HEIC")[0], true)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert "scenetext_torch[heic]" in next(model.stream(tmp_path / "a.HEIC")).error


def test_boxes_are_in_the_viewers_frame(model, sign, tmp_path):
    (image, true, _), exif = sign(), Image.Exif()
    exif[0x0112] = 7
    image.transpose(Image.Transpose.TRANSVERSE).save(tmp_path / "a.jpg", exif=exif)
    with Image.open(tmp_path / "a.jpg") as opened:
        for scene in model.predict([tmp_path / "a.jpg", opened]):
            check(scene, true)


def test_a_banner(model, sign):
    image, true, _ = sign([("FRESH", 20, 10), ("BREAD", 2740, 10)], size=(3000, 100), font=70)
    check(model.predict(image)[0], true, "FRESH\nBREAD")


def test_a_tight_crop(model, sign):
    image, (box, *_), _ = sign()
    crop = image.crop(box)
    check(model.predict(crop)[0], [(0, 0, *crop.size)], "FRESH")


def on_texture(sign, texture):
    rows, columns = np.mgrid[:480, :640]
    pixels = {
        "noise": np.random.default_rng(0).integers(0, 256, (480, 640)),
        "bars": 255 * ((columns % 9 > 2) | (rows % 28 > 17)),
        "grid": 255 * ((columns % 12 > 1) & (rows % 12 > 1)),
    }[texture]
    image = Image.fromarray(pixels.astype(np.uint8)).convert("RGB")
    board, true, _ = sign()
    image.paste(board)
    return image, true


@pytest.mark.parametrize("texture", ["noise", "bars", "grid"])
def test_a_texture_hides_no_words(model, sign, texture):
    image, true = on_texture(sign, texture)
    boxes = np.array([word.box for word in model.predict(image)[0].words])
    assert box_iou(np.array(true), boxes).max(1).min() > 0.65


@pytest.mark.parametrize("texture", ["noise", "bars", "grid"])
def test_a_texture_adds_no_words(model, sign, texture):
    assert len(model.predict(on_texture(sign, texture)[0])[0].words) == 3


def test_past_the_limit_only_the_header_is_read(model, tmp_path):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 15_000, 14_001, 8, 2, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    assert "limit of 210,000,000" in next(model.stream(tmp_path / "a.png")).error


def test_dark_and_light_text_on_nothing(model, sign):
    image, true, _ = sign()
    clear = on_nothing(image, 0)
    clear.paste(on_nothing(image, 255).crop((0, 130, 480, 240)), (0, 130))
    check(model.predict(clear)[0], true)
