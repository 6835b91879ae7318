"""A table's cells as they were written, and the same kind of file to write them back to."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow as pa
from pyarrow import feather, parquet

from featrace.data.records import Source
from featrace.data.tables import read_table
from featrace.data.tables.table import distinct_names
from featrace.modalities.sources import is_path
from featrace.runs.serialise import csv_text

Kind = Literal["csv", "parquet", "jsonl"]
# What the readers call the nameless column in which pandas saves its index.
_NAMELESS, _IN_PARQUET = "Unnamed: 0", "__index_level_0__"
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True, eq=False)
class Cells:
    """`frame` has the rows and the column names that the audit's reader gives.

    In CSV every cell is text. In JSON lines, a key that a row lacks is NaN, and a null is None.
    """

    kind: Kind
    frame: pd.DataFrame
    separator: str = ","

    def as_text(self) -> "Cells":
        text = self.frame.astype(object).where(self.frame.notna(), "").map(str)
        return Cells("csv", text, self.separator)


def cells_of(source: Any, table: Source) -> Cells:
    """`table` is `source` as the audit read it."""
    if not is_path(source):
        return Cells("parquet", table.typed)
    path = Path(source).expanduser()
    if path.suffix.lower() in (".json", ".jsonl"):
        return Cells("jsonl", _json_cells(path, table.typed))
    with path.open("rb") as file:
        start = file.read(6)
    if start.startswith(b"PAR1") or start == b"ARROW1":
        arrow = parquet.read_table(path) if start.startswith(b"PAR1") else feather.read_table(path)
        names = [_NAMELESS if name == _IN_PARQUET else name for name in arrow.column_names]
        arrow = arrow.rename_columns(distinct_names(names, []))
        return Cells("parquet", arrow.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True))
    # Between commas, a reader could take 1,250 for a thousand.
    has_decimal_commas = any("decimal comma" in note for note in table.notes)
    frame = read_table(path, text=True).frame.reset_index(drop=True)
    return Cells("csv", frame, ";" if has_decimal_commas else ",")


def write_cells(cells: Cells, path: Path) -> None:
    frame = cells.frame
    if cells.kind == "parquet":
        columns = {name: _in_arrow(column) for name, column in frame.items()}
        with path.open("xb") as file:
            parquet.write_table(pa.table(columns), file)
        return
    with path.open("x", encoding="utf-8", errors="backslashreplace", newline="") as text:
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            rows = frame.iloc[start : start + _ROWS_AT_ONCE]
            if cells.kind == "csv":
                rows = rows.rename(columns={_NAMELESS: ""})
                text.write(csv_text(rows, cells.separator, header=start == 0))
                continue
            for row in rows.astype(object).to_dict("records"):
                present = {key: cell for key, cell in row.items() if cell == cell}
                text.write(json.dumps(present, ensure_ascii=False) + "\n")


def _json_cells(path: Path, typed: pd.DataFrame) -> pd.DataFrame:
    """A plain list of rows keeps its own values. An export of another shape becomes such a list."""
    content = path.read_bytes()
    if path.suffix.lower() == ".json":
        rows = json.loads(content)
    else:
        rows = [json.loads(line) for line in content.splitlines() if line.strip()]
    if isinstance(rows, list) and len(rows) == len(typed):
        frame = pd.DataFrame(rows, dtype=object)
        if set(typed.columns) <= set(frame.columns):
            return frame
    return typed.astype(object)


def _in_arrow(column: pd.Series) -> Any:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, UnicodeError, OverflowError):
        # A Parquet column has one type.
        text = column.map(lambda cell: str(cell).encode(errors="replace").decode())
        return pa.array(text.astype(object).where(column.notna(), None), pa.string())
