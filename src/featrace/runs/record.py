"""The record that every job returns and every picture is drawn from."""

import io
import json
import os
import platform
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import safetensors.numpy

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.runs.folder import SUMMARY, PathLike, RunFolder, is_unfinished, read_file
from featrace.runs.migration import migrated_summary, migrated_tables
from featrace.runs.serialise import plain, safe_csv, strict_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 2
RACE_COLUMNS = ("step", "feature", "kind", "strength", "arm", "seed")
REPORT = "report.html"
# The arrays under this prefix are also written as safetensors, for a model to load.
LAST_LAYER = "last_layer"
_ARRAYS = "arrays.npz"
_PACKAGES = ("featrace", "numpy", "scipy", "scikit-learn", "pandas", "pillow", "torch")


@dataclass(eq=False, repr=False)
class Run:
    """A job's settings and findings (`summary`), its tidy tables and its arrays."""

    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)
    path: Path | None = None

    @property
    def kind(self) -> str:
        return str(self.summary["kind"])

    @property
    def race(self) -> pd.DataFrame:
        """Who was learned when: step, feature, kind, strength, arm, seed."""
        return self.tables["race"]

    def __getitem__(self, key: str) -> Any:
        return self.summary[key]

    def __repr__(self) -> str:
        return f"Run(kind={self.kind!r}, tables={sorted(self.tables)}, path={self.path})"

    def _repr_html_(self) -> str:
        return str(_drawing().for_a_notebook(self))

    def figures(self) -> "dict[str, Figure]":
        """The report's plots as Matplotlib figures, by name."""
        return dict(_drawing().figures_of(self))

    def save_figures(self, folder: PathLike, format: str = "svg") -> list[Path]:
        """Write each of the report's plots to `folder`, as "svg" or "png"."""
        return list(_drawing().save_figures(self, folder, format))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Run":
        """Open a run folder, also one that is still being written or whose writer was killed."""
        folder = _folder_of(path)
        # A live writer may commit between two of our reads; a steady summary shows it did not.
        for _ in range(5):
            summary = _read_summary(folder)
            run = cls(summary, path=folder)
            for name in summary["files"]:
                _read_member(run, folder, name)
            if _read_summary(folder) == summary:
                break
        if summary["format_version"] < FORMAT_VERSION:
            run.summary = migrated_summary(summary)
            run.tables = migrated_tables(run.summary, run.tables, run.arrays)
        return run


def read_summary(path: PathLike) -> dict[str, Any]:
    """A run's summary alone. The rest of its folder need not be there."""
    summary = _read_summary(_folder_of(path))
    return migrated_summary(summary) if summary["format_version"] < FORMAT_VERSION else summary


def _folder_of(path: PathLike) -> Path:
    folder = Path(path).expanduser()
    return folder.parent if folder.name in (SUMMARY, REPORT) and folder.is_file() else folder


def _drawing() -> ModuleType:
    # Drawing is a higher layer, and slow to import. These methods are only doors to it.
    return import_module("featrace.reporting.export")


def new_run(
    kind: str,
    *,
    settings: object,
    seed: int | None,
    findings: Mapping[str, object],
    tables: Mapping[str, pd.DataFrame] | None = None,
    arrays: Mapping[str, Array] | None = None,
) -> Run:
    """A run in the current format. `findings["notes"]` lists what the user should be told."""
    summary = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "settings": settings,
        "seed": seed,
        "versions": _versions(),
        "notes": [],
        **findings,
    }
    all_tables = dict(tables or {})
    all_tables["race"] = _complete_race(all_tables.get("race"), seed)
    return Run(plain(summary), all_tables, dict(arrays or {}))


def write_run(
    run: Run, folder: RunFolder, *, html: str | None = None, csv: tuple[str, ...] = ()
) -> None:
    """Save `run` all at once. The tables named in `csv` are also written as NAME.csv."""
    files = {f"{name}.parquet": table.to_parquet(index=False) for name, table in run.tables.items()}
    files |= {f"{name}.csv": safe_csv(run.tables[name]) for name in csv}
    if run.arrays:
        files[_ARRAYS] = _packed(run.arrays)
    if layer := {key: array for key, array in run.arrays.items() if key.startswith(LAST_LAYER)}:
        tensors = {key.partition(".")[2]: np.ascontiguousarray(layer[key]) for key in layer}
        files[f"{LAST_LAYER}.safetensors"] = safetensors.numpy.save(tensors)
    if html is not None:
        files[REPORT] = html.encode("utf-8", errors="backslashreplace")
    run.summary["files"] = sorted(files)
    files[SUMMARY] = (strict_json(run.summary) + "\n").encode()
    folder.commit(files)
    run.path = folder.path


def _packed(arrays: Mapping[str, Any]) -> bytes:
    # Before NumPy 2.2, `allow_pickle` is no option here and would be saved as an array.
    if objects := [name for name, array in arrays.items() if np.asarray(array).dtype.hasobject]:
        raise TypeError(f"the arrays {objects} hold Python objects, which only pickle could save")
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def _complete_race(race: pd.DataFrame | None, seed: int | None) -> pd.DataFrame:
    if race is None or race.empty:
        own = () if race is None else race.columns
        race = pd.DataFrame({column: [] for column in (*RACE_COLUMNS, *own)})
    defaults = {"arm": "main", "seed": seed or 0}
    race = race.assign(**{key: value for key, value in defaults.items() if key not in race})
    types = {"step": float, "feature": str, "kind": str, "strength": float, "arm": str, "seed": int}
    extra = [column for column in race if column not in RACE_COLUMNS]
    return race.astype(types)[[*RACE_COLUMNS, *extra]].reset_index(drop=True)


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {
        name: metadata.version(name) for name in _PACKAGES
    }


def _read_summary(folder: Path) -> dict[str, Any]:
    try:
        summary = json.loads(read_file(folder, SUMMARY))
    except (FileNotFoundError, NotADirectoryError):
        if is_unfinished(folder):
            raise InputError(
                f"{folder} has no result yet: its job is still running, or was interrupted. "
                "Wait for it, or run the same command again to go on."
            ) from None
        cause = f"it has no {SUMMARY}" if folder.is_dir() else "there is no such folder"
        raise InputError(
            f"{folder} is not a run: {cause}. Give the folder that a job wrote with --out."
        ) from None
    except ValueError as error:
        raise InputError(f"{folder / SUMMARY} is damaged ({error}). Run the job again.") from None
    version = summary.get("format_version") if isinstance(summary, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has run format {version}, and this featrace reads formats up to "
            f"{FORMAT_VERSION}. Upgrade featrace to open it."
        )
    if not isinstance(version, int) or not {"kind", "files"} <= summary.keys():
        raise InputError(f"{folder} is not a run: featrace did not write its {SUMMARY}.")
    return dict(summary)


def _read_member(run: Run, folder: Path, name: str) -> None:
    try:
        if name.endswith(".parquet"):
            table = pd.read_parquet(io.BytesIO(read_file(folder, name)))
            run.tables[name.removesuffix(".parquet")] = table
        elif name == _ARRAYS:
            with np.load(io.BytesIO(read_file(folder, name)), allow_pickle=False) as archive:
                run.arrays.update(archive)
            # Release 0.1.0 saved this option as an array, under NumPy 2.0 and 2.1.
            run.arrays.pop("allow_pickle", None)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{folder / name} is missing or damaged ({error}). Restore it, or run the job again."
        ) from None
