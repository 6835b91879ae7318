"""A sweep's spec: read from TOML or a mapping, and checked in full before anything runs."""

import codecs
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from featrace.errors import InputError, nearest_names
from featrace.jobs.sweep.functions import name_functions
from featrace.jobs.sweep.job import COMMANDS, Job, find_job
from featrace.jobs.sweep.signature import Signature, read_signature
from featrace.runs.folder import PathLike

_KEYS = ("job", "seeds", "metrics", "boundary", "threads", "batch", "settings", "grid")
# Names from other tools' specs, which spelling alone would not lead to the right key.
_SYNONYMS = dict.fromkeys(("fixed", "base", "params", "args", "defaults", "options"), "settings")
_SYNONYMS |= dict.fromkeys(("command", "function", "program"), "job")
_MAX_SEEDS = 1_000_000


@dataclass(frozen=True)
class Boundary:
    """The line on a heat map where the mean of `metric` crosses `level`."""

    metric: str
    level: float


@dataclass(frozen=True)
class Spec:
    """`seeds` is empty for a job that takes none. Relative paths are sought in `folders`.

    `functions` has the user's functions that the settings and the grid give by name.
    """

    job: Job
    signature: Signature
    settings: dict[str, Any]
    grid: dict[str, list[Any]]
    seeds: tuple[int, ...]
    metrics: tuple[str, ...]
    threads: int | None
    folders: tuple[Path, ...]
    boundary: Boundary | None
    batch: bool
    functions: Mapping[str, Job]


def read_spec(spec: PathLike | Mapping[str, Any], first_seed: int = 0) -> Spec:
    if isinstance(spec, Mapping):
        name, entries, folders = "The spec", dict(spec), [Path.cwd()]
    else:
        path = Path(spec).expanduser()
        name, entries, folders = str(path), _read_toml(path), [path.parent, Path.cwd()]
    try:
        return _checked(entries, tuple(folders), first_seed)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {cause}. Give the sweep's .toml file.")
    content = path.read_bytes()
    try:
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None


def _checked(entries: dict[str, Any], folders: tuple[Path, ...], first_seed: int) -> Spec:
    for key in entries.keys() - _KEYS:
        if key in ("workers", "scheduler", "out"):
            raise InputError(f"{key} is a flag of the command. Pass --{key}.")
        raise InputError(
            f"unknown key {key!r}. {nearest_names(_SYNONYMS.get(key, str(key)), _KEYS)} "
            "The job's own settings go under [settings] or [grid]."
        )
    if "job" not in entries:
        raise InputError('it names no job. Add a first line such as job = "train:main".')
    job = find_job(entries.pop("job"), folders)
    entries, functions = name_functions(job, entries, folders)
    entries = _as_toml(entries, "the spec")
    signature = read_signature(job.load())
    settings, grid = (_section(entries, name, job) for name in ("settings", "grid"))
    for name in settings.keys() & grid.keys():
        raise InputError(f"{name} is under both [settings] and [grid]. Keep one.")
    settings = {name: signature.conform(name, value) for name, value in settings.items()}
    grid = {name: _axis(name, values, signature) for name, values in grid.items()}
    for name in signature.required:
        if name not in (*settings, *grid, "seed", "scratch"):
            raise InputError(f"{job.name} needs {name!r}. Add it under [settings] or [grid].")
    threads = entries.get("threads")
    if threads is not None and (type(threads) is not int or threads < 1):
        raise InputError(f"threads takes a whole number from 1, not {threads!r}.")
    seeds = _seeds(entries.get("seeds", 1), first_seed)
    if "seed" not in signature.types and not signature.takes_any_name:
        if len(seeds) > 1:
            raise InputError(f"{job.name} takes no seed, so its runs would not differ. Drop seeds.")
        seeds = ()
    batch = entries.get("batch", True)
    if not isinstance(batch, bool):
        raise InputError(f"batch takes true or false, not {batch!r}.")
    metrics, boundary = _metrics(entries), _boundary(entries.get("boundary"))
    return Spec(
        job, signature, settings, grid, seeds, metrics, threads, folders, boundary, batch, functions
    )


def _as_toml(value: Any, name: str) -> Any:
    """A mapping from Python may hold arrays, ranges and paths where a file has lists and text."""
    if isinstance(value, Mapping):
        return {str(key): _as_toml(item, str(key)) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return _as_toml(value.tolist(), name)
    if isinstance(value, list | tuple | range):
        return [_as_toml(item, name) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(
        f"{name} holds a {type(value).__name__}. Use numbers, text, true or false, and lists."
    )


def _section(entries: dict[str, Any], section: str, job: Job) -> dict[str, Any]:
    table = entries.get(section, {})
    if not isinstance(table, dict):
        raise InputError(f"{section} must be a table: write [{section}] on a line of its own.")
    named: dict[str, Any] = {}
    for written, value in table.items():
        name = written.lstrip("-").replace("-", "_")
        if name in named:
            raise InputError(f"{name} is under [{section}] twice. Keep one.")
        if name in ("seed", "seeds"):
            raise InputError(
                f"{name} cannot be under [{section}]. "
                "Write seeds = 5 or seeds = [0, 1, 2] above the first table."
            )
        if name in ("out", "overwrite") and job.name in COMMANDS:
            raise InputError(f"cells write no folders of their own. Remove {name}.")
        named[name] = value
    return named


def _axis(name: str, values: Any, signature: Signature) -> list[Any]:
    if not isinstance(values, list) or not values:
        if name not in signature.types:
            signature.conform(name, values)
        raise InputError(
            f"{name} under [grid] takes a list of the values to try, not {values!r}. "
            "A single value goes under [settings]."
        )
    return [signature.conform(name, value) for value in values]


def _seeds(seeds: Any, first: int) -> tuple[int, ...]:
    if type(seeds) is int and 0 < seeds <= _MAX_SEEDS:
        return tuple(range(first, first + seeds))
    if isinstance(seeds, list) and seeds and all(type(s) is int and s >= 0 for s in seeds):
        return tuple(seeds)
    raise InputError(
        f"seeds takes a count from 1 to {_MAX_SEEDS:,} or a list of whole numbers from 0, "
        f"not {seeds!r}."
    )


def _boundary(table: Any) -> Boundary | None:
    match table:
        case None:
            return None
        case {"metric": str(metric), "level": int(level) | float(level), **others} if not others:
            return Boundary(metric, level)
    raise InputError(
        f'boundary takes a result and a level, as in {{metric = "gap", level = 0}}, not {table!r}.'
    )


def _metrics(entries: dict[str, Any]) -> tuple[str, ...]:
    metrics = entries.get("metrics", [])
    names = [metrics] if isinstance(metrics, str) else metrics
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f"metrics takes a list of names from the job's result, not {metrics!r}.")
    return tuple(names)
