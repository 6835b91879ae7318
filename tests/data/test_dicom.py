"""DICOM's pixels as the standard means them, and its identifiers kept out of a run."""

import imagecodecs
import numpy as np
import pyarrow.parquet
import pytest
from image_files import noise, picture, read, save, told
from PIL import ExifTags, Image

pydicom = pytest.importorskip("pydicom")

RAMP = np.tile(np.linspace(0, 1, 16), (16, 1))
VALUES = (RAMP * 3000).round().astype(np.uint16)


def record_of(values, interpretation="MONOCHROME2", bits=12, **tags):
    record = pydicom.Dataset()
    record.set_pixel_data(values, interpretation, bits)
    record.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    record.update(tags)
    return record


def store(path, record):
    path.parent.mkdir(parents=True, exist_ok=True)
    record.save_as(path, enforce_file_format=True)


def deflated():
    record = record_of(VALUES)
    record.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    return record


def enhanced():
    rescaling, group = pydicom.Dataset(), pydicom.Dataset()
    rescaling.update({"RescaleSlope": 1, "RescaleIntercept": -1000})
    group.PixelValueTransformationSequence = [rescaling]
    return record_of(np.stack([VALUES + 1000, VALUES]), SharedFunctionalGroupsSequence=[group])


def compressed(syntax, **options):
    record = record_of(VALUES)
    frame = imagecodecs.jpeg8_encode(VALUES, bitspersample=12, **options)
    record.PixelData = pydicom.encaps.encapsulate([frame])
    record["PixelData"].VR, record["PixelData"].is_undefined_length = "OB", True
    record.file_meta.TransferSyntaxUID = syntax
    return record


SAME_PICTURE = {
    "identity rescaling": lambda: record_of(VALUES, RescaleSlope=1, RescaleIntercept=0),
    "16-bit detector": lambda: record_of(VALUES * 16, bits=16),
    "inverted after rescaling": lambda: record_of(
        3095 - VALUES, "MONOCHROME1", RescaleSlope=1, RescaleIntercept=1000
    ),
    "deflated": deflated,
    "enhanced": enhanced,
    "12-bit JPEG": lambda: compressed(pydicom.uid.JPEGExtended12Bit, level=100),
    "lossless JPEG": lambda: compressed(pydicom.uid.JPEGLosslessSV1, lossless=True),
}


@pytest.mark.parametrize("kind", SAME_PICTURE)
def test_one_picture_in_every_encoding(tmp_path, kind):
    store(tmp_path / "a/0.dcm", record_of(VALUES))
    store(tmp_path / "b/0.dcm", SAME_PICTURE[kind]())
    source = read(tmp_path)
    assert np.abs(source.train.pixels - VALUES / 4095 * 255).max() <= 1
    assert told(source, "first frame") == (kind == "enhanced")


def test_padding_sets_no_scale_and_is_black(tmp_path):
    values = (RAMP * 1400 - 1000).round().astype(np.int16)
    store(tmp_path / "a/0.dcm", record_of(values, bits=12, Modality="CT"))
    values[:4] = -32768
    padded = record_of(values, bits=16, Modality="CT")
    padded.add_new("PixelPaddingValue", "SS", -32768)
    store(tmp_path / "b/0.dcm", padded)
    shown = picture(read(tmp_path).train, "b/0.dcm")[..., 0]
    assert np.abs(shown[4:] - 255 * RAMP[4:]).max() <= 1 and shown[:4].max() == 0


def test_pseudonyms_group_across_splits(tmp_path):
    for index, (split, patient) in enumerate([("train", 7), ("train", 9), ("test", 9)]):
        record = record_of(VALUES, PatientID=str(patient), InstitutionName="Anonymous")
        store(tmp_path / split / "ab"[index % 2] / "0.dcm", record)
    source = read(tmp_path)
    assert source.train.metadata["PatientID"].tolist() == ["patient-1", "patient-2"]
    assert source.test.metadata.to_dict("records") == source.train.metadata.to_dict("records")[1:]


def test_no_identifier_reaches_the_run_or_the_terminal(cli, tmp_path):
    for index in range(80):
        folder = tmp_path / "set" / ("train" if index < 64 else "test") / "ab"[index % 2]
        pixels = Image.fromarray(noise(index, 5)).resize((32, 32), Image.BICUBIC)
        # Each is tied to the class or to the splits, so that a finding would quote it.
        secret = f"SECRET{index % 2}"
        if index % 8 < 6:
            tags = ("PatientName", "InstitutionName", "InstitutionalDepartmentName", "StationName")
            tags += ("DeviceSerialNumber", "InstitutionAddress", "AccessionNumber")
            record = record_of(np.asarray(pixels)[..., 0].astype(np.uint16) * 16)
            record.update(dict.fromkeys(tags, secret) | {"PatientID": f"SECRET{index % 10}"})
            store(folder / f"{index}.dcm", record)
            continue
        exif = Image.Exif()
        exif.update({ExifTags.Base[tag]: secret for tag in ("Artist", "HostComputer", "Copyright")})
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.BodySerialNumber] = secret
        exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = secret
        save(folder / f"{index}.jpg", pixels, exif=exif)
    result = cli("audit", "set", "--scan-only", "--out", "run")
    assert b"institution-" in (tmp_path / "run/report.html").read_bytes()
    assert "SECRET" not in result.output
    for file in filter(lambda path: path.is_file(), (tmp_path / "run").rglob("*")):
        assert b"SECRET" not in file.read_bytes(), file
        if file.suffix == ".parquet":
            assert "SECRET" not in repr(pyarrow.parquet.read_table(file).to_pydict()), file
