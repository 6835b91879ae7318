"""Image files to pixels and headers."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from image_files import fill, noise, picture, raw_png, save
from PIL import Image, ImageOps

from featrace.data.images import from_files, read_images, store


@pytest.fixture
def root(tmp_path):
    return fill(tmp_path / "images", "a", "b")


def test_formats_and_names(root):
    image = np.full((16, 16, 3), (200, 100, 30), np.uint8)
    names = ("x.JPG", "x.jpeg", "x.webp", "x.bmp", "x.TIFF", "x.gif", "deep/er/é 1.png")
    for name in names:
        save(root / "b" / name, image)
    for name in ("png.jpg", "no extension", os.fsdecode(b"latin \xe9.png")):
        save(root / "b" / name, image, format="PNG")
    (root / "b" / "x.json").write_text("{}")
    source = read_images(root)
    added = [file for file in source.train.files if file[2] not in "01"]
    assert len(added) == 10 and "b/latin \\xe9.png" in added
    assert all(np.abs(picture(source.train, file) - image).max() <= 3 for file in added)
    header = source.train.headers.iloc[source.train.files.index("b/png.jpg")]
    assert (header["format"], header["extension"]) == ("PNG", ".jpg")
    assert "'.json'" in source.notes[0]


def test_modes_are_converted_and_kept_as_headers(root):
    orange = Image.new("RGB", (40, 24), (255, 102, 0))
    save(root / "a/grey.png", Image.new("L", (9, 70), 77))
    save(root / "a/palette.png", orange.convert("P"))
    save(root / "a/cmyk.jpg", orange.convert("CMYK"), quality=95)
    save(root / "a/half.png", Image.new("RGBA", (20, 20), (0, 0, 0, 128)))
    train = read_images(root, size=16).train
    expected = {
        "grey.png": 77,
        "palette.png": (255, 102, 0),
        "cmyk.jpg": (255, 102, 0),
        "half.png": 127,
    }
    for name, colour in expected.items():
        assert np.abs(picture(train, f"a/{name}") - colour).max() <= 2
    assert set(train.headers["mode"]) == {"RGB", "L", "P", "CMYK", "RGBA"}
    assert train.headers.iloc[train.files.index("a/grey.png")].tolist()[:2] == [9, 70]


@pytest.mark.parametrize("quality", [20, 50, 75, 93])
def test_jpeg_headers(root, quality):
    exif = Image.Exif()
    exif.update({271: "Acme", 272: "One", 305: "Editor"})
    save(root / "b/x.jpg", noise(0), quality=quality, subsampling=0, exif=exif, dpi=(300, 300))
    headers = read_images(root).train.headers
    wanted = ["jpeg_quality", "subsampling", "camera", "software", "dpi"]
    assert headers.iloc[-1][wanted].tolist() == [quality, "4:4:4", "Acme One", "Editor", "300"]
    assert headers["jpeg_quality"][:-1].isna().all()


@pytest.mark.parametrize("extension", ["jpg", "png", "tiff", "webp"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_turned_image_equals_its_upright_twin(root, orientation, extension):
    exif = Image.Exif()
    exif[274] = orientation
    save(root / f"a/turned.{extension}", noise(0, 40)[:24], exif=exif)
    with (root / f"a/turned.{extension}").open("rb") as file:
        save(root / "a/upright.png", ImageOps.exif_transpose(Image.open(file)))
    train = read_images(root, size=16).train
    assert (train.pixels[2] == train.pixels[3]).all()
    assert train.fingerprints[2] == train.fingerprints[3]
    assert train.headers["width"][2] == train.headers["width"][3] == (40 if orientation < 5 else 24)


@pytest.mark.parametrize(("low", "high"), [(0, 65535), (0, 4095), (31744, 35839)])
@pytest.mark.parametrize("kind", ["png", "tiff", "colour"])
def test_deep_ramps_stay_ramps_on_one_scale(tmp_path, low, high, kind):
    ramp = np.tile(np.linspace(0, 1, 64), (64, 1))
    for name, share in (("train/a", 1), ("train/b", 0.25), ("test/a", 0.5)):
        values = (low + (high - low) * share * ramp).round().astype(np.uint16)
        save(tmp_path / name / f"x.{kind.replace('colour', 'png')}", values)
        if kind == "colour":
            rows = [row.repeat(3).astype(">u2").tobytes() for row in values]
            (tmp_path / name / "x.png").write_bytes(raw_png(64, 64, 16, 2, rows))
    source = read_images(tmp_path)
    found = np.concatenate([source.train.pixels, source.test.pixels])
    assert np.abs(found - np.multiply.outer([255, 63.75, 127.5], ramp)[:, None]).max() <= 1
    assert f"{high} is white" in source.notes[-1]


def test_resizing_keeps_corners_and_does_not_alias(root):
    image = np.zeros((512, 1024, 3), np.uint8)
    image[:, ::2] = 200
    image[:64, :128] = 255
    save(root / "b/wide.jpg", image, quality=95)
    train = read_images(root, size=16).train
    small = picture(train, "b/wide.jpg")
    assert small[0, 0].min() > 240 and np.abs(small[4:] - 100).max() <= 4
    with ThreadPoolExecutor(2) as pool:
        assert all(
            np.abs(o - image.astype(int)).mean() < 3 for o in pool.map(train.reader.read, [4, 4])
        )


@pytest.mark.parametrize(("side", "size"), [(8, 16), (28, 28), (100, 64)])
def test_the_default_size(tmp_path, side, size):
    for name, height in (("a/0", 5), ("a/1", side), ("b/0", 300)):
        save(tmp_path / f"{name}.png", np.zeros((height, 400), np.uint8))
    assert read_images(tmp_path).train.pixels.shape == (3, 3, size, size)


def test_fingerprints_mark_exact_duplicates_alone(root):
    image = noise(5, 100)
    save(root / "a/x.png", image)
    save(root / "b/x.bmp", image)
    image[50, 50, 0] ^= 1
    save(root / "b/y.png", image)
    train = read_images(root, size=16).train
    prints = dict(zip(train.files, train.fingerprints, strict=True))
    assert prints["a/x.png"] == prints["b/x.bmp"] and len(set(prints.values())) == len(train) - 1


@pytest.mark.parametrize("setting", ["_SMALL_FILE", "_FILES_FOR_PROCESSES"])
def test_threads_processes_and_the_memory_map_change_nothing(root, tmp_path, monkeypatch, setting):
    fill(root, "c", count=9)
    plain = read_images(root).train
    monkeypatch.setattr(from_files, setting, 0)
    monkeypatch.setattr(store, "memory_limit", lambda: 100)
    mapped = read_images(root, cache=tmp_path / "cache").train
    assert isinstance(mapped.pixels, np.memmap) and (mapped.pixels == plain.pixels).all()
    assert mapped.headers.equals(plain.headers)
    assert not list((tmp_path / "cache").iterdir())
