"""Tables as people save them."""

import os
import zipfile
from pathlib import Path

from featrace.data.tables import binary
from featrace.data.tables.delimited import read_delimited
from featrace.data.tables.lists import Likeness
from featrace.data.tables.sheets import read_workbook
from featrace.data.tables.table import Table, find_column
from featrace.data.tables.text import existing_file
from featrace.errors import InputError

__all__ = ["Table", "find_column", "read_appended", "read_table"]

_REFUSED = {
    b"\xd0\xcf\x11\xe0": "is an old or password-protected Excel file",
    b"\x80\x02": "is a pickle, which could run code when opened",
    b"\x80\x03": "is a pickle, which could run code when opened",
    b"\x80\x04": "is a pickle, which could run code when opened",
    b"\x80\x05": "is a pickle, which could run code when opened",
    b"\x89HDF": "is an HDF5 file",
    b"%PDF": "is a PDF",
}


def read_table(
    path: str | os.PathLike[str], *, text: bool = False, files: Likeness | None = None
) -> Table:
    """Read CSV and its relatives, .xlsx, Parquet, Feather, .npy or .npz, known by content.

    Missing cells are NaN. With `text`, every cell stays a string as written, so "007" and "NA"
    survive, and a missing one is "". With `files`, the table may be a bare list of such files.
    """
    (table,) = _read(Path(path), text, appended=False, files=files)
    return table


def read_appended(path: Path, *, text: bool = False) -> list[Table]:
    """As `read_table`, for a file that a program may have appended to with other columns."""
    return _read(path, text, appended=True)


def _read(path: Path, text: bool, appended: bool, files: Likeness | None = None) -> list[Table]:
    file = existing_file(path)
    with file.open("rb") as stream:
        start = stream.read(8)
    for magic, what in _REFUSED.items():
        if start.startswith(magic):
            raise InputError(f"{file} {what}. Save it as CSV, Parquet or a plain .xlsx.")
    members = _zip_members(file) if start.startswith(b"PK") else []
    if "xl/workbook.xml" in members:
        return [read_workbook(file, text)]
    if start.startswith(b"PAR1"):
        table = binary.read_parquet(file)
    elif start.startswith(b"ARROW1"):
        table = binary.read_feather(file)
    elif start.startswith(b"\x93NUMPY"):
        table = binary.read_npy(file)
    elif any(name.endswith(".npy") for name in members):
        table = binary.read_npz(file)
    else:
        return read_delimited(file, text, appended, files)
    if text:
        table = Table(table.frame.astype(str).where(table.frame.notna(), ""), table.notes)
    return [table]


def _zip_members(file: Path) -> list[str]:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.namelist()
    except zipfile.BadZipFile:
        return []
