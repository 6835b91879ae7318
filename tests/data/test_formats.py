"""Deep images, late and large metadata, huge images, DICOM and HEIC."""

import sys
import warnings
import zlib

import numpy as np
import pytest
import tifffile
from image_files import fill, noise, picture, png_chunk, raw_png, read, refusal, save, told
from PIL import Image

from featrace.data.images import decode, read_images
from featrace.data.images.formats import pillow

RAMP = np.tile(np.linspace(0, 1, 16), (16, 1))
COLOURS = np.stack([RAMP, RAMP.T, 1 - RAMP], axis=2)
GREY = RAMP[..., None].repeat(3, axis=2)
OPACITY = np.where(np.arange(16) < 8, 1, 0.5)[:, None, None] * np.ones((16, 16, 1))
XMP = png_chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0<x:xmpmeta/>")


def words(values, white=65535):
    return (values * white).round().astype(np.uint16)


def png(values, colour_type, **chunks):
    rows = [row.astype(">u2").tobytes() for row in values]
    return lambda path: path.write_bytes(raw_png(16, 16, 16, colour_type, rows, **chunks))


def tiff(values, **options):
    return lambda path: tifffile.imwrite(path, values, **options)


def ppm(values, largest):
    data = b"P6 16 16 %d\n" % largest + values.astype(">u2").tobytes()
    return lambda path: path.write_bytes(data)


RGBA = words(np.dstack([COLOURS, OPACITY]))
ON_WHITE = COLOURS * OPACITY + 1 - OPACITY
DEEP_FILES = {
    "RGBA PNG": (png(RGBA, 6), ON_WHITE),
    "RGBA TIFF": (tiff(RGBA, photometric="rgb", extrasamples=["unassalpha"]), ON_WHITE),
    "premultiplied TIFF": (
        tiff(words(np.dstack([COLOURS * OPACITY, OPACITY])), photometric="rgb", extrasamples=[1]),
        ON_WHITE,
    ),
    "12-bit PNG with XMP": (png(words(COLOURS, 4095), 2, before=XMP), COLOURS),
    "12-bit grey and alpha": (png(np.dstack([words(RAMP, 4095), words(RAMP * 0 + 1)]), 4), GREY),
    "12-bit PPM": (ppm(words(COLOURS, 4095), 65535), COLOURS),
    "PPM up to 1023": (ppm(words(COLOURS, 1023), 1023), COLOURS),
    "planar TIFF": (
        tiff(words(COLOURS).transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
        COLOURS,
    ),
    "MinIsWhite TIFF": (tiff(words(RAMP), photometric="miniswhite"), 1 - GREY),
    "float TIFF": (tiff(COLOURS.astype(np.float32), photometric="rgb"), COLOURS),
    "LZW TIFF": (
        tiff(words(COLOURS), photometric="rgb", compression="lzw", byteorder=">"),
        COLOURS,
    ),
    "turned TIFF": (
        tiff(words(np.rot90(COLOURS)), photometric="rgb", extratags=[(274, "H", 1, 6)]),
        COLOURS,
    ),
    "turned float TIFF": (
        tiff(np.rot90(COLOURS), photometric="rgb", extratags=[(274, "H", 1, 6)]),
        COLOURS,
    ),
}


@pytest.fixture
def root(tmp_path):
    return fill(tmp_path, "a", "b", count=1)


@pytest.mark.parametrize("kind", DEEP_FILES)
def test_deep_files_look_as_a_viewer_shows_them(root, kind):
    make, expected = DEEP_FILES[kind]
    make(root / "a/deep.img")
    train = read(root).train
    assert np.abs(picture(train, "a/deep.img") - 255 * expected).max() <= 1.5
    assert (train.reader.read(1) == picture(train, "a/deep.img")).all()


@pytest.mark.parametrize("depth", [8, 16])
def test_exif_after_the_pixels_and_megabytes_of_xmp(root, depth):
    exif = Image.Exif()
    exif[274] = 6
    late = png_chunk(b"eXIf", exif.tobytes().removeprefix(b"Exif\0\0"))
    xmp = png_chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(b" " * 2**21))
    upright = noise(0)[:12]
    rows = [row.repeat(depth // 8).tobytes() for row in np.rot90(upright)]
    (root / "a/late.png").write_bytes(raw_png(12, 16, depth, 2, rows, before=xmp, after=late))
    train = read(root).train
    assert (train.reader.read(1) == upright).all()
    assert train.headers.loc[1, ["width", "height"]].tolist() == [16, 12]


@pytest.mark.parametrize("extension", ["png", "tiff"])
def test_a_huge_image_is_halved_without_a_warning(root, monkeypatch, extension):
    image = noise(1, 300)
    save(root / f"a/huge.{extension}", image)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 80_000)
    monkeypatch.setattr(decode, "_HUGE", 50_000)
    monkeypatch.setattr(decode, "_HALVED", 50_000)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        train = read_images(root, size=16).train
        halved = train.reader.read(1)
    assert np.abs(halved - image.reshape(150, 2, 150, 2, 3).mean(axis=(1, 3))).max() <= 0.5
    assert train.headers["width"][1] == 300


def save_dicom(path, values, interpretation="MONOCHROME2", **tags):
    pydicom = pytest.importorskip("pydicom")
    record = pydicom.Dataset()
    record.set_pixel_data(values, interpretation, 12)
    record.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    record.update(tags)
    path.parent.mkdir(exist_ok=True)
    record.save_as(path, enforce_file_format=True)


def test_dicom(tmp_path, monkeypatch):
    values = words(RAMP, 3000) + 1000
    save_dicom(tmp_path / "a/0.dcm", values, Manufacturer="Acme", PatientName="Not^Kept")
    save_dicom(tmp_path / "a/IM1", 4095 - values, "MONOCHROME1", InstitutionName="North")
    save_dicom(tmp_path / "b/2.dcm", values - 1000, RescaleSlope=1, RescaleIntercept=1000)
    train = read(tmp_path).train
    assert np.abs(train.pixels - values / 4095 * 255).max() <= 1
    assert train.metadata.to_dict("list") == {
        "Manufacturer": ["Acme", "", ""],
        "InstitutionName": ["", "institution-1", ""],
    }
    monkeypatch.setitem(sys.modules, "pydicom", None)
    assert "featrace[dicom]" in refusal(tmp_path)


def test_heic(tmp_path, monkeypatch):
    pillow_heif = pytest.importorskip("pillow_heif")
    upright = (255 * COLOURS).astype(np.uint8).repeat(4, axis=0).repeat(6, axis=1)
    exif = Image.Exif()
    exif.update({274: 6, 271: "Acme"})
    for name in "ab":
        (tmp_path / name).mkdir()
        encoder = pillow_heif.from_pillow(Image.fromarray(np.rot90(upright)))
        encoder.save(tmp_path / name / "0.HEIC", quality=90, exif=exif.tobytes())
    train = read(tmp_path).train
    assert np.abs(train.reader.read(0) - upright.astype(int)).mean() < 4
    assert train.headers.loc[0, ["width", "camera"]].tolist() == [96, "Acme"]
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert "featrace[heic]" in refusal(tmp_path)


def test_a_set_in_a_format_that_is_not_read(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "0.raf").write_bytes(b"FUJIFILMCCD-RAW " * 20)
    assert pillow.NOT_AN_IMAGE in refusal(tmp_path) and "Convert" in refusal(tmp_path)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_every_band_and_frame_is_read_or_named(root, dtype, caplog):
    bands = np.zeros((16, 16, 13), dtype)
    bands[..., 7] = np.iinfo(dtype).max
    tifffile.imwrite(root / "a/many.tif", bands, photometric="minisblack", planarconfig="contig")
    tifffile.imwrite(root / "a/infrared.tif", bands[..., :4], photometric="rgb", extrasamples=[0])
    tifffile.imwrite(root / "a/pages.tif", bands[..., 6:8].T, photometric="minisblack")
    source = read(root)
    red, green, blue = picture(source.train, "a/many.tif")[0, 0]
    assert green > 60 and red == blue == 0 and not caplog.records
    assert told(source, "many.tif", "13 bands") and told(source, "infrared.tif", "4 bands")
    assert told(source, "pages.tif", "first frame")
