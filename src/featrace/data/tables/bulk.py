"""Large, regular CSV files through Arrow's parser, which never makes Python strings."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from featrace.arrays import Array
from featrace.data.tables import numbers, rows
from featrace.data.tables.header import Header
from featrace.data.tables.table import check_limits, distinct_names
from featrace.data.tables.text import UTF8, open_bytes

_BLANKS = [form for blank in numbers.MISSING_NUMBER for form in (blank, blank.upper())]
_BLANKS += ["NaN", "None"]
_IRREGULAR = r"[\x00\x1a\x1b\r\n\x{feff}]|^\s+\""


def read_in_bulk(
    path: Path,
    encoding: str,
    separator: str,
    header: Header,
    head: list[rows.Line],
    notes: list[str],
) -> dict[str, pa.ChunkedArray | Array] | None:
    """What `rows.gather` gives, with plain numbers parsed. None if any line needs its care."""
    width = len(header.names)
    sample = [row for _, row in head if any(row)]
    if not sample or not all(header.names[1:]) or any(len(row) != width for row in sample):
        return None
    # Beside a decimal comma, 1.234 may have a thousands mark.
    commas = any("," in cell and numbers.looks_numeric(cell) for row in sample for cell in row)
    types = {
        str(index): pa.float64() if not commas and _are_plain(cells) else pa.string()
        for index, cells in enumerate(zip(*sample, strict=True))
    }
    chunks: list[list[pa.Array]] = [[] for _ in types]
    count = 0
    try:
        for batch in _batches(path, encoding, separator, head, width, types):
            count += len(batch)
            check_limits(path, count, width)
            for column, cells in zip(chunks, batch.columns, strict=True):
                column.append(cells)
    except pa.ArrowInvalid:
        return None

    columns = []
    for column in chunks:
        cells = pa.chunked_array(column)
        column.clear()
        if cells.type == pa.float64():
            columns.append(cells.to_numpy())
        elif pc.any(pc.match_substring_regex(cells, _IRREGULAR)).as_py():
            return None
        else:
            columns.append(pc.utf8_trim_whitespace(cells))
        if len(columns) % 32 == 0:
            pa.default_memory_pool().release_unused()
    if _has_rows_that_are_not_data(columns, header):
        return None
    notes += header.notes
    return dict(zip(distinct_names(header.names, notes), columns, strict=True))


def text_in_bulk(
    path: Path,
    encoding: str,
    separator: str,
    header: Header,
    head: list[rows.Line],
    names: list[str],
) -> dict[str, pa.ChunkedArray]:
    """Some columns that `read_in_bulk` parsed, as text. Keeping all would treble the memory."""
    every = distinct_names(header.names, [])
    types = {str(every.index(name)): pa.string() for name in names}
    table = pa.Table.from_batches(_batches(path, encoding, separator, head, len(every), types))
    return dict(zip(names, map(pc.utf8_trim_whitespace, table.columns), strict=True))


def _batches(
    path: Path,
    encoding: str,
    separator: str,
    head: list[rows.Line],
    width: int,
    types: dict[str, pa.DataType],
) -> Iterator[pa.RecordBatch]:
    """Of the columns that `types` names by their places."""
    reading = csv.ReadOptions(
        column_names=list(map(str, range(width))),
        skip_rows=head[0][0] - 1,
        encoding="utf8" if encoding == UTF8 else encoding,
        block_size=max(2**22, 4000 * width),
        use_threads=False,
    )
    with open_bytes(path) as file:
        yield from csv.open_csv(
            file,
            reading,
            csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            csv.ConvertOptions(column_types=types, null_values=_BLANKS, include_columns=[*types]),
        )


def _are_plain(cells: tuple[str, ...]) -> bool:
    filled = pa.array([cell for cell in cells if cell not in _BLANKS], pa.string())
    return len(filled) > 0 and numbers.plain_numbers(filled) is not None


def _has_rows_that_are_not_data(columns: list[pa.ChunkedArray | Array], header: Header) -> bool:
    """Is there an empty row, a repeat of the header, or a footer?"""
    empty, repeats = np.ones((2, len(columns[0])), bool)
    last = []
    for name, cells in zip(header.names, columns, strict=True):
        if isinstance(cells, np.ndarray):
            empty &= np.isnan(cells)
            repeats &= cells == int(name) if name.isdecimal() else not name
            last.append("" if np.isnan(cells[-1]) else "0")
        else:
            empty &= np.asarray(pc.equal(cells, ""))
            repeats &= np.asarray(pc.equal(cells, name))
            last.append(cells[-1].as_py())
    return bool(empty.any() or repeats.any()) or rows.is_footer(last)
