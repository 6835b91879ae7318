"""The decisions file: what a person decided about samples and findings, however they saved it."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from featrace.data.file_names import FILE_COLUMNS
from featrace.data.images.layouts.frames import frame_of
from featrace.data.tables import read_table
from featrace.data.tables.table import loose
from featrace.data.tables.text import existing_file, find_encoding, open_text
from featrace.errors import InputError, nearest_names

KEEP, DROP, RELABEL, INTENDED = WORDS = "keep", "drop", "relabel", "intended"
COLUMNS = ("file", "split", "decision", "label", "finding")
_SEPARATORS = ",;\t|"
_NOT_TEXT = (".xlsx", ".xls", ".parquet", ".feather")
# Where a table has both, as the manifest does, the first of each is meant.
_NAMES = {
    "file": FILE_COLUMNS,
    "split": ("givensplit", "split"),
    "decision": ("decision",),
    "label": ("newlabel", "label"),
    "finding": ("finding",),
}

_Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Decision:
    """One row, as it was written. `place` names its file and line, for messages."""

    file: str
    split: str
    decision: str
    label: str
    finding: str
    place: str

    @property
    def key(self) -> tuple[str, str, str]:
        """What it asks for, whichever file it stands in."""
        return unescaped(self.file), self.decision, unescaped(self.label)


@dataclass(frozen=True)
class Decisions:
    """`samples` keep, drop or relabel one sample each. `intended` are the ids of findings."""

    samples: tuple[Decision, ...] = ()
    intended: tuple[str, ...] = ()


def read_decisions(source: Any) -> Decisions:
    """From a path, a DataFrame or None. A row with no decision is passed over.

    Raises:
        InputError: If a row cannot be followed. The message names its line.
    """
    if source is None:
        return Decisions()
    name, unit, lines = _lines(source)
    header = next((cells for _, cells in lines if _is_header(cells)), None)
    if header is None:
        raise InputError(
            f"{name} has no column 'decision'. Start it with the line {','.join(COLUMNS)}."
        )
    places = _places(header)
    rows = []
    for number, cells in lines:
        place = f"{name}, {unit} {number:,}"
        own = {key: cells[at] if 0 <= at < len(cells) else "" for key, at in places.items()}
        own["decision"] = loose(own["decision"])
        is_remark = "".join(cells[:1]).startswith("# ") and own["decision"] not in WORDS
        if is_remark or cells == header or not "".join(cells).strip():
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{place}: it has {len(cells)} values, and the header {len(header)}. Put quotes "
                "around a name that holds the separator."
            )
        if own["decision"]:
            rows.append(_checked(Decision(**own, place=place)))
        elif len(cells) <= places["decision"] and loose(cells[-1]) in WORDS:
            raise InputError(f"{place}: {cells[-1]!r} is not in the column 'decision'. Move it.")
    intended = [row.finding for row in rows if row.decision == INTENDED]
    samples = tuple(row for row in rows if row.decision != INTENDED)
    return Decisions(samples, tuple(dict.fromkeys(intended)))


def unescaped(cell: str) -> str:
    """Without stray spaces, or the apostrophe that keeps a spreadsheet from running a formula."""
    return (cell[1:] if cell[:1] == "'" and cell[1:2] in tuple("=+-@\t\r") else cell).strip()


def _checked(row: Decision) -> Decision:
    if row.decision not in WORDS:
        offer = nearest_names(row.decision, WORDS)
        raise InputError(f"{row.place}: there is no decision {row.decision!r}. {offer}")
    if row.decision == INTENDED:
        # By hand, a file may have no column but the two.
        if not (finding := unescaped(row.finding) or unescaped(row.file)):
            raise InputError(f"{row.place}: 'intended' needs a finding's id, under 'finding'.")
        return Decision("", "", INTENDED, "", finding, row.place)
    if not row.file.strip():
        raise InputError(f"{row.place}: {row.decision!r} needs a sample's name, under 'file'.")
    if row.decision == RELABEL and not row.label.strip():
        raise InputError(f"{row.place}: 'relabel' needs the new class, under 'label'.")
    label = row.label if row.decision == RELABEL else ""
    return Decision(row.file, row.split.strip(), row.decision, label, "", row.place)


def _lines(source: Any) -> tuple[str, str, Iterator[_Line]]:
    """What to call the source and one of its rows, and the numbered rows."""
    if isinstance(source, pd.DataFrame):
        return "The decisions", "row", _rows_of(frame_of("The decisions", source).text)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"The decisions are a {type(source).__name__}. Give a CSV file or a DataFrame."
        )
    path = existing_file(Path(source))
    if path.suffix.lower() in _NOT_TEXT:
        return str(path), "row", _rows_of(read_table(path, text=True).frame)
    # The general reader takes a short row that starts with "#" for a comment, and #17 is a sample.
    with open_text(path, find_encoding(path, [])) as file:
        text = file.read().replace("\ufeff", "").replace("\x1a", "")
    return str(path), "line", _records(path, text)


def _rows_of(table: pd.DataFrame) -> Iterator[_Line]:
    yield 0, list(table.columns)
    yield from enumerate(table.to_numpy().tolist(), start=1)


def _records(path: Path, text: str) -> Iterator[_Line]:
    def parsed(lines: Iterable[str], separator: str, strict: bool) -> Any:
        return csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=strict)

    # A name may start with a space. One before an opening quote was typed for looks.
    spaced = re.search(r'(?m)^[^"\n]*[,;] +"', text) is not None
    headers = (
        separator
        for line in text.splitlines()
        if "decision" in line.casefold()
        for separator in _SEPARATORS
        if _is_header(next(parsed([line], separator, False)))
    )
    pending: list[str] = []

    def remembered() -> Iterator[str]:
        for line in io.StringIO(text):
            pending.append(line)
            yield line

    separator, number = next(headers, ","), 1
    try:
        for cells in parsed(remembered(), separator, False):
            if len(pending) > 1 or pending[0].count('"') % 2:
                # A stray quote swallows what follows it. Only a strict parser objects.
                next(parsed(pending, separator, True))
            yield number, cells
            number += len(pending)
            pending.clear()
    except csv.Error:
        raise InputError(
            f"{path}, line {number:,}: a quote opens a value and does not close it. Mend the line."
        ) from None


def _is_header(cells: Sequence[str]) -> bool:
    places = _places(cells)
    return places["decision"] >= 0 and max(places["file"], places["finding"]) >= 0


def _places(header: Sequence[str]) -> dict[str, int]:
    """Where each column stands, or -1."""
    names = [loose(cell) for cell in header]
    return {
        key: next((names.index(name) for name in choices if name in names), -1)
        for key, choices in _NAMES.items()
    }
