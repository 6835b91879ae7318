"""A delimited file that a program wrote to again after it was stopped.

Appending leaves two marks. The header may come again, with other columns or in another order. And
if the program was killed within a line, the next line is glued to the half that it had written.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise

from featrace.data.tables.header import Row
from featrace.data.tables.numbers import looks_numeric
from featrace.data.tables.rows import Line
from featrace.data.wording import counted

# With more long lines than this, the header is at fault, and the table's reader says so.
_MOST_GLUED = 10


def sections(lines: Iterable[Line], notes: list[str]) -> Iterator[Iterator[Line]]:
    """The lines under each header that differs from the one before it, without glued lines."""
    found = False
    for _, section in groupby(_with_section_numbers(lines, notes), key=lambda item: item[0]):
        found = True
        yield (line for _, line in section)
    if not found:
        yield iter(())


def _with_section_numbers(lines: Iterable[Line], notes: list[str]) -> Iterator[tuple[int, Line]]:
    with_next = pairwise(chain(lines, [(0, [])]))
    names: Row = []
    width = 0
    for line, _ in with_next:
        yield 0, line
        row = line[1]
        if names and len(row) >= len(names) and any(map(looks_numeric, row)):
            width = len(row)
            break
        if _is_names(row) and len({*row} - {""}) >= len({*names} - {""}):
            names = row

    section, glued = 0, []
    known = set(names) - {""}
    new_header: Line | None = None
    for line, (_, following) in with_next:
        number, row = line
        repeats = row == names
        if not repeats and len(row) >= len(names) and row[1 - len(names) :] == names[1:]:
            glued.append(number)
        elif not repeats and len(known.intersection(row)) > 1 and _is_names(row):
            names, known, width, new_header = row, set(row) - {""}, len(row), line
        elif any(row[width:]) and len(following) == width and len(glued) < _MOST_GLUED:
            glued.append(number)
        elif new_header is None:
            yield section, line
        elif any(row) and not repeats:
            notes.append(f"The columns change at line {new_header[0]:,}, and are matched by name.")
            section += 1
            yield from ((section, new_header), (section, line))
            new_header = None
    if glued:
        notes.append(
            f"Skipped {counted(len(glued), 'line')} with too many values, as a kill and a resume "
            f"leave, from line {glued[0]:,}."
        )


def _is_names(row: Row) -> bool:
    return sum(map(bool, row)) > 1 and not any(map(looks_numeric, row))
