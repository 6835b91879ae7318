"""Rows of text cells, from a CSV file or a sheet, gathered into named columns."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import pyarrow as pa

from featrace.data.tables.header import Header, Row, find_header
from featrace.data.tables.numbers import is_word
from featrace.data.tables.table import check_limits, distinct_names
from featrace.data.wording import counted
from featrace.errors import InputError

Line = tuple[int, Row]
HEAD_ROWS = 120
_BATCH_CELLS = 500_000
_TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum:?")


def take_header(source: object, lines: Iterator[Line]) -> tuple[Header, list[Line]]:
    """The header, and the lines of data that were read to find it."""
    head = list(islice(lines, HEAD_ROWS))
    if not any(any(row) for _, row in head):
        raise InputError(f"{source} is empty. Export it again.")
    check_limits(source, 1, max(len(row) for _, row in head))
    header = find_header([row for _, row in head])
    return header, head[header.first_row :]


def gather(source: object, lines: Iterator[Line], notes: list[str]) -> dict[str, pa.ChunkedArray]:
    """The table in `lines`, each a line number and its stripped cells."""
    header, head = take_header(source, lines)
    notes += header.notes
    width = len(header.names)
    body = _body(source, list(header.names), chain(head, lines), notes)
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    count = 0
    while batch := list(islice(body, max(100, _BATCH_CELLS // width))):
        count += len(batch)
        check_limits(source, count, width)
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    if not count:
        raise InputError(f"{source} has column names but no rows of data. Export it again.")
    columns = map(pa.chunked_array, chunks)
    return {
        name: column
        for given, name, column in zip(
            header.names, distinct_names(header.names, notes), columns, strict=True
        )
        # A separator at the end of each line makes a column with no name and no content.
        if given or column.unique().to_pylist() != [""]
    }


def is_footer(row: Row) -> bool:
    """A remark or a row of totals, which is not data if nothing follows it."""
    first = next(filter(None, row), "")
    lone_remark = len(row) > 2 and not any(row[1:]) and is_word(first)
    return lone_remark or (len(row) > 1 and _TOTAL.fullmatch(first) is not None)


def _body(source: object, names: Row, lines: Iterable[Line], notes: list[str]) -> Iterator[Row]:
    """The rows of data, each as wide as `names`."""
    width = len(names)
    named = max(index for index, name in enumerate(names) if name) + 1
    skipped: dict[str, list[int]] = {}
    short: list[int] = []
    # Rows that are data only if more data follows.
    waiting: list[Line] = []
    totals_are_data = False
    for number, row in lines:
        if not any(row) or (row[0].startswith("```") and not any(row[1:])):
            continue
        if row[:named] == names[:named] and width > 1:
            skipped.setdefault("repeated header", []).append(number)
        elif row[0].startswith("#") and len(row) != width:
            skipped.setdefault("comment", []).append(number)
        elif any(row[width:]):
            raise InputError(
                f"{source}, line {number:,}: {len(row):,} values, but the header names "
                f"{named:,}. Put quotes around values that hold the separator, or mend the line."
            )
        elif len(row) < named or (is_footer(row) and not totals_are_data):
            if len(row) < named:
                short.append(number)
            waiting.append((number, row))
        else:
            totals_are_data |= any(_TOTAL.fullmatch(held[0]) for _, held in waiting)
            yield from (_fit(held, width) for _, held in waiting)
            waiting.clear()
            yield row if len(row) == width else _fit(row, width)

    while waiting and is_footer(_fit(waiting[-1][1], width)):
        skipped.setdefault("closing remark or total", []).insert(0, waiting.pop()[0])
    if waiting and short == [waiting[-1][0]]:
        skipped["incomplete last row"] = [waiting.pop()[0]]
    yield from (_fit(held, width) for _, held in waiting)
    for kind, numbers in skipped.items():
        notes.append(f"Skipped {counted(len(numbers), 'line')} ({kind}), from line {numbers[0]:,}.")
    if short := sorted(set(short).difference(*skipped.values())):
        notes.append(
            f"{counted(len(short), 'row')}, from line {short[0]:,}, had fewer values than the "
            "header has names. The last columns count as missing there."
        )


def _fit(row: Row, width: int) -> Row:
    return row[:width] + [""] * (width - len(row))
