"""DICOM through pydicom, in the standard's order: stored values, rescaling, and then inversion."""

from functools import partial
from typing import IO, Any

import numpy as np
from PIL import Image

from featrace.arrays import Array
from featrace.data.images.formats import dicom_jpeg
from featrace.data.images.formats.opened import FIRST_FRAME, Deep, Opened, Unreadable
from featrace.data.images.headers import bare_header

_MARK_AT = 128
# The device, the site and the view, and the id by which to keep a patient on one side of a split.
# Names and dates are never read.
_TAGS = (
    *("Manufacturer", "ManufacturerModelName", "DeviceSerialNumber", "SoftwareVersions"),
    *("InstitutionName", "InstitutionalDepartmentName", "StationName"),
    *("Modality", "BodyPartExamined", "ViewPosition", "PatientID"),
)


def is_dicom(start: bytes) -> bool:
    return start[_MARK_AT:] == b"DICM"


def open_dicom(file: IO[bytes], n_bytes: int, extension: str) -> Opened:
    try:
        import pydicom
    except ImportError:
        raise Unreadable("DICOM needs an extra: pip install 'featrace[dicom]'") from None
    record = pydicom.dcmread(file, stop_before_pixels=True)
    if "Rows" not in record:
        raise Unreadable("a DICOM file that holds no image")
    bits = record.get("BitsStored") or record.BitsAllocated
    mode = f"{record.PhotometricInterpretation}, {bits} bits"
    header = bare_header(record.Columns, record.Rows, n_bytes, mode, "DICOM", extension)
    tags = {tag: str(record.get(tag)).strip() for tag in _TAGS if record.get(tag)}
    remark = FIRST_FRAME if int(record.get("NumberOfFrames") or 1) > 1 else ""
    return Opened(header, partial(_load, file, bits), tags=tags, remark=remark)


def _load(file: IO[bytes], bits: int, size: int | None) -> Image.Image | Deep:
    from pydicom import dcmread, pixels

    file.seek(0)
    record = dcmread(file)
    dicom_jpeg.register()
    try:
        stored = pixels.pixel_array(record, index=0)
    except (RuntimeError, NotImplementedError) as error:
        if "missing dependencies" not in str(error):
            raise
        raise Unreadable(
            f"its compression ({record.file_meta.TransferSyntaxUID.name}) needs a decoder: "
            "pip install python-gdcm"
        ) from None
    if record.PhotometricInterpretation == "PALETTE COLOR":
        stored = pixels.apply_color_lut(stored, record)
    if stored.ndim == 3:
        return Image.fromarray(stored) if stored.dtype == np.uint8 else Deep.of(stored)

    values = pixels.apply_modality_lut(stored, _rescaling(record))
    inverted = record.PhotometricInterpretation == "MONOCHROME1"
    inverted |= record.get("PresentationLUTShape") == "INVERSE"
    if stored.dtype == np.uint8 and bits == 8 and np.array_equal(values, stored):
        return Image.fromarray(~stored if inverted else stored)
    values = np.where(_is_padding(stored, record), np.nan, values).astype(np.float32)
    # Hounsfield units mean the same on every scanner. Other values are relative to the detector.
    kind = "CT" if record.get("Modality") == "CT" else f"{bits}-bit DICOM"
    return Deep(values, kind=kind, inverted=inverted)


def _rescaling(record: Any) -> Any:
    """An enhanced file keeps it with each frame, or with what the frames share."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        for group in record.get(groups, [])[:1]:
            for transformation in group.get("PixelValueTransformationSequence", []):
                return transformation
    return record


def _is_padding(stored: Array, record: Any) -> Array:
    first = record.get("PixelPaddingValue")
    if not isinstance(first, int):
        return np.zeros(stored.shape, bool)
    limit = record.get("PixelPaddingRangeLimit")
    # Some writers store a signed value as an unsigned one.
    ends = np.array([first, limit if isinstance(limit, int) else first]).astype(stored.dtype)
    return np.asarray((stored >= ends.min()) & (stored <= ends.max()))
