"""From a spec to its cells."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from featrace.errors import InputError
from featrace.jobs.sweep.cells import Cell, cell_key
from featrace.jobs.sweep.functions import TAKE_FUNCTIONS, code_of
from featrace.jobs.sweep.job import COMMANDS
from featrace.jobs.sweep.spec import Spec

_MAX_CELLS = 1_000_000
_OPTIONAL_INPUTS = ("test", "groups", "weights", "data")


@dataclass(frozen=True)
class Point:
    """A cell, and where it lies: the grid's values as the spec wrote them, and the seed."""

    cell: Cell
    values: dict[str, Any]
    seed: int | None


def expand(spec: Spec) -> tuple[list[Point], int]:
    """The distinct points, and how many repeats were dropped."""
    size = math.prod(map(len, spec.grid.values())) * max(1, len(spec.seeds))
    if size > _MAX_CELLS:
        raise InputError(f"The grid has {size:,} cells. Split it into sweeps of {_MAX_CELLS:,}.")
    find_input = _input_finder(spec.folders)
    written = (*spec.settings, *spec.grid)
    inputs = [name for name in written if _is_input(spec, name)]
    wants_scratch = "scratch" in spec.signature.types and "scratch" not in written
    codes = {name: code_of(function) for name, function in spec.functions.items()}
    points: dict[str, Point] = {}
    for *values, seed in product(*spec.grid.values(), spec.seeds or [None]):
        place = dict(zip(spec.grid, values, strict=True))
        settings = spec.settings | place | ({} if seed is None else {"seed": seed})
        # With the defaults in the key, a new axis reuses the cells at its default value.
        identity = spec.signature.defaults | settings
        for name in inputs:
            if isinstance(settings[name], str | Path):
                settings[name], identity[name] = find_input(name, str(settings[name]))
        for name in TAKE_FUNCTIONS.get(spec.job.name, ()):
            if (function := spec.functions.get(str(settings.get(name)))) is not None:
                settings[name], identity[name] = function, [function.name, codes[function.name]]
        key = cell_key(spec.job.name, identity)
        points.setdefault(key, Point(Cell(key, spec.job, settings, wants_scratch), place, seed))
    return list(points.values()), size - len(points)


def _is_input(spec: Spec, name: str) -> bool:
    # Only featrace's commands are known never to write to the paths that they are given.
    return spec.job.name in COMMANDS and name in (*spec.signature.required[:1], *_OPTIONAL_INPUTS)


def _input_finder(folders: tuple[Path, ...]) -> Callable[[str, str], tuple[str, list[str]]]:
    @cache
    def find(name: str, text: str) -> tuple[str, list[str]]:
        for path in (folder / Path(text).expanduser() for folder in folders):
            if path.exists():
                return str(path.resolve()), [text, _stamp(path)]
        raise InputError(
            f"{name} = {text!r} is neither beside the spec nor in this folder. Correct the path."
        )

    return find


def _stamp(path: Path) -> str:
    """Changes with a file's content, or with the names and sizes of a folder's files."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    files = sorted(file for file in path.rglob("*") if file.is_file())
    return cell_key("", {str(file.relative_to(path)): file.stat().st_size for file in files})
