"""CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

from featrace.data.tables import rows
from featrace.data.tables.appended import sections
from featrace.data.tables.bulk import read_in_bulk, text_in_bulk
from featrace.data.tables.cells import as_table
from featrace.data.tables.lists import Likeness, list_columns
from featrace.data.tables.numbers import looks_numeric
from featrace.data.tables.table import Table
from featrace.data.tables.text import find_encoding, open_text
from featrace.errors import InputError

MAX_LINE = 16_000_000
BULK_BYTES = 500_000
# In order of preference: a comma is the likeliest of them to stand inside a value.
_SEPARATORS = "\t;|,"
# NULs, stray byte-order marks from joined files, DOS's end of file, and terminal colours.
_NOISE = re.compile(r"[\x00\ufeff\x1a]|\x1b\[[\d;]*m")
_QUOTED = re.compile(r'(?<![^\n,;\t| ])"(?:[^"]++|"")*+"(?![^\n,;\t| ])')


def read_delimited(path: Path, text: bool, appended: bool, files: Likeness | None) -> list[Table]:
    """The file's table. If it may have been `appended` to, a table for each different header."""
    # A cell may hold a whole document. The limit is the process's, so it is put back.
    usual = csv.field_size_limit(MAX_LINE)
    try:
        return _tables(path, text, appended, files)
    finally:
        csv.field_size_limit(usual)


def _tables(path: Path, text: bool, appended: bool, files: Likeness | None) -> list[Table]:
    notes: list[str] = []
    encoding = find_encoding(path, notes)
    with open_text(path, encoding) as file:
        start = list(islice(_lines(path, file), rows.HEAD_ROWS))
        separator = _find_separator(path, start)
        filled = [line for line in start if line.strip() and not line.startswith("#")]
        spaced = separator == " " or 2 * sum(separator in line for line in filled) <= len(filled)
        if files and spaced and (cells := list_columns(chain(start, _lines(path, file)), files)):
            return [as_table(cells, notes, text=text)]
    comma_hint = separator == ";"

    def parts(file: IO[str], notes: list[str]) -> Iterator[Iterator[rows.Line]]:
        records = _records(path, _lines(path, file), separator)
        return sections(records, notes) if appended else iter([records])

    if not text and separator != " " and path.stat().st_size > BULK_BYTES:
        with open_text(path, encoding) as file:
            header, head = rows.take_header(path, next(parts(file, [])))
        if (columns := read_in_bulk(path, encoding, separator, header, head, notes)) is not None:
            unparsed = partial(text_in_bulk, path, encoding, separator, header, head)
            return [as_table(columns, notes, text=text, comma_hint=comma_hint, unparsed=unparsed)]
    with open_text(path, encoding) as file:
        gathered = [rows.gather(path, part, notes) for part in parts(file, notes)]
    return [as_table(cells, notes, text=text, comma_hint=comma_hint) for cells in gathered]


def _lines(path: Path, file: IO[str]) -> Iterator[str]:
    while line := file.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise InputError(
                f"{path} has a line past the limit of {MAX_LINE:,} characters. Is it a table?"
            )
        yield line if line[:-1].isprintable() and line[-1] == "\n" else _NOISE.sub("", line)


def _records(path: Path, lines: Iterable[str], separator: str) -> Iterator[rows.Line]:
    """Each record's first line number and its cells."""
    pending: list[str] = []

    def remembered() -> Iterator[str]:
        for number, line in enumerate(lines):
            if number == 0 and _declared_separator(line):
                line = "\n"
            elif separator == " ":
                line = line.strip().removeprefix("# ") + "\n"
            pending.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for record in reader:
            if len(pending) > 1:
                # A stray quote swallows the lines after it. Only a strict parser objects.
                next(csv.reader(pending, delimiter=separator, skipinitialspace=True, strict=True))
            yield number, [cell.strip() for cell in record] or [""]
            number += len(pending)
            pending.clear()
    except csv.Error:
        raise InputError(
            f"{path}, line {number:,}: a quote opens a value and does not close it, or the value "
            f"is longer than {csv.field_size_limit():,} characters. Mend the line."
        ) from None


def _declared_separator(line: str) -> str | None:
    """Excel reads a first line such as `sep=;`."""
    match = re.fullmatch(r'(?i)"?sep=(.)"?[,;\t]*\n?', line)
    return match[1] if match else None


def _find_separator(path: Path, lines: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""
    if lines and (declared := _declared_separator(lines[0])):
        return declared
    if "".join(lines).lstrip().startswith(("<!", "<?", "<html", "<table", '{"', "{\n", "[{")):
        raise InputError(f"{path} holds JSON, HTML or XML, not a table. Save it as CSV.")
    lines = _QUOTED.sub("text", "".join(lines)).split("\n")
    lines = [line for line in lines if line.strip() and not line.startswith("```")]
    one_column = all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in lines[1:])
    if not lines or (one_column and not set(lines[0]) & set(_SEPARATORS)):
        return "\t"

    def agreement(separator: str) -> int:
        widths = Counter(line.count(separator) + 1 for line in lines)
        width, count = max(widths.items(), key=lambda item: (item[0] > 1, item[1]))
        return count if width > 1 else 0

    best = max(_SEPARATORS, key=agreement)
    words = lines[-1].split()
    spaced = len(words) > 1 and 2 * sum(map(looks_numeric, words)) >= len(words)
    return " " if spaced and 2 * agreement(best) < len(lines) else best
