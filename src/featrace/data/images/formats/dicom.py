"""DICOM, through pydicom."""

from functools import partial
from typing import IO, Any

import numpy as np
from PIL import Image

from featrace.data.images.formats.opened import Deep, Opened, Unreadable
from featrace.data.images.headers import bare_header

_MARK_AT = 128
_BYTE = 8
# The device, the site and the view, and the id by which to keep a patient on one side of a split.
# Names and dates stay out of the run.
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
    mode = f"{record.PhotometricInterpretation}, {record.BitsStored} bits"
    header = bare_header(record.Columns, record.Rows, n_bytes, mode, "DICOM", extension)
    tags = {tag: str(record.get(tag)).strip() for tag in _TAGS if record.get(tag)}
    return Opened(header, partial(_load, file, record), tags=tags)


def _load(file: IO[bytes], record: Any, size: int | None) -> Image.Image | Deep:
    from pydicom import pixels

    file.seek(0)
    try:
        values = pixels.pixel_array(file, index=0)
    except (RuntimeError, NotImplementedError) as error:
        if "missing dependencies" not in str(error):
            raise
        raise Unreadable(
            f"its compression ({record.file_meta.TransferSyntaxUID.name}) needs a decoder: "
            "pip install python-gdcm"
        ) from None
    if record.PhotometricInterpretation == "PALETTE COLOR":
        values = pixels.apply_color_lut(values, record)
    elif record.PhotometricInterpretation == "MONOCHROME1":
        # Low values are white. Signed ones are mirrored about the middle of their range too.
        values = (-1 if values.dtype.kind == "i" else 2**record.BitsStored - 1) - values
    if values.dtype == np.uint8 and record.BitsStored == _BYTE:
        return Image.fromarray(values)
    # Scanners store one tissue under different offsets, which the file's own rescaling undoes.
    return Deep(pixels.apply_modality_lut(values, record) if values.ndim == 2 else values)
