"""The record that every job returns and every picture is drawn from."""

import io
import json
import os
import platform
import zipfile
from collections.abc import Callable, Iterable, Mapping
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
from featrace.runs.embeddings import EMBEDDINGS, HeldEmbeddings, SavedEmbeddings
from featrace.runs.findings import Findings, findings_of
from featrace.runs.folder import SUMMARY, PathLike, RunFolder, is_unfinished, read_file
from featrace.runs.migration import migrated_summary, migrated_tables
from featrace.runs.serialise import plain, safe_csv, strict_json
from featrace.runs.source import SOURCE, Source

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
    """What a job found. Every job returns one, and `Run.load` opens a saved one.

    Attributes:
        summary: The settings and the results, as in summary.json. `run[key]` is short for it.
        tables: The job's tidy tables by name, such as an audit's "manifest".
        arrays: Pictures, maps and editors by name.
        path: The folder that it was saved in, or None.
    """

    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)
    path: Path | None = None
    _embeddings: HeldEmbeddings | SavedEmbeddings | None = None
    _source: Source | None = None

    @property
    def kind(self) -> str:
        """The job that made it, such as "audit"."""
        return str(self.summary["kind"])

    @property
    def race(self) -> pd.DataFrame:
        """Who was learned when: step, feature, kind, strength, arm, seed."""
        return self.tables["race"]

    @property
    def findings(self) -> Findings:
        """An audit's findings as typed objects, the most severe first.

        `run.findings.to_frame()` gives them as a DataFrame, and `run.findings[id]` one of them.
        A run of any other job has none.
        """
        records = self["findings"] if self.kind == "audit" else ()
        return findings_of(records, self.tables.get("finding_samples"))

    @property
    def embeddings(self) -> Array | None:
        """An audit's features (samples, features), with a row for each row of the manifest.

        After `Run.load` they are a read-only memory map of embeddings.npy. They are None if the
        audit had none: for a table, for small images without a `backbone`, and with `scan_only`.
        """
        return None if self._embeddings is None else self._embeddings.read()

    def dataset(
        self,
        split: str = "train",
        *,
        transform: Callable[[Any], Any] | None = None,
        size: int | None = None,
        decisions: Any = None,
        data: Any = None,
        test: Any = None,
    ) -> Any:
        """One split of an audit's data, as `featrace.fix` would write it, for a torch DataLoader.

        Nothing is copied. Each item is `(sample, label)`, and the label indexes `classes`.

        - An image is a float tensor (3, size, size) in 0..1, upright and squashed to a square.
        - A text is a string, and a pair of texts a tuple of two.
        - A table's row is a float tensor, whose entries `columns` names. Numbers and dates are
          standardised by the training split, a missing one is 0, and categories are one-hot.
        - A sample that is known only by its embedding is that, as a float tensor.

        Args:
            split: "train", "validation" or "test". If you gave no validation split, it is the
                audit's own, which no duplicate or group crosses.
            transform: Applied to each sample. An image reaches it as a PIL image, at its own
                size unless `size` is given.
            size: The side of an image in pixels. By default that of the audit's model.
            decisions: A decisions file or DataFrame, as `featrace.fix` takes.
            data: The audited data, if they have moved, or were given in Python to a run that was
                then loaded from its folder.
            test: Likewise for the audit's `test`.

        Returns:
            A `torch.utils.data.Dataset` that works in worker processes. It has the attributes
            `classes`, `files`, `labels`, `weights`, and `rows`, its rows of the manifest.

        Raises:
            InputError: If the split is empty, or the data are gone or have changed. An image is
                checked each time that it is read.
        """
        # Reading data is a higher layer.
        door = import_module("featrace.jobs.fix.dataset").dataset_of
        return door(self, split, transform, size, decisions, data, test)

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


def source_of(run: Run) -> Source | None:
    """None but for an audit of format 2."""
    return run._source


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
    embeddings: HeldEmbeddings | None = None,
    source: Source | None = None,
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
    return Run(plain(summary), all_tables, dict(arrays or {}), None, embeddings, source)


def write_run(
    run: Run, folder: RunFolder, *, html: str | None = None, csv: tuple[str, ...] = ()
) -> None:
    """Save `run` all at once. The tables named in `csv` are also written as NAME.csv."""
    files: dict[str, bytes | Iterable[bytes]] = {}
    files |= {
        f"{name}.parquet": table.to_parquet(index=False) for name, table in run.tables.items()
    }
    files |= {f"{name}.csv": safe_csv(run.tables[name]) for name in csv}
    if run.arrays:
        files[_ARRAYS] = _packed(run.arrays)
    if layer := {key: array for key, array in run.arrays.items() if key.startswith(LAST_LAYER)}:
        tensors = {key.partition(".")[2]: np.ascontiguousarray(layer[key]) for key in layer}
        files[f"{LAST_LAYER}.safetensors"] = safetensors.numpy.save(tensors)
    # The user may have deleted this file for its size, and the rest can still be copied.
    if run._embeddings is not None and run._embeddings.exists:
        files[EMBEDDINGS] = run._embeddings.chunks()
    if run._source is not None:
        files[SOURCE] = (strict_json(run._source.saved) + "\n").encode()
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
        elif name == SOURCE:
            run._source = Source(json.loads(read_file(folder, name)))
        elif name == EMBEDDINGS:
            run._embeddings = SavedEmbeddings(folder)
        elif name == _ARRAYS:
            with np.load(io.BytesIO(read_file(folder, name)), allow_pickle=False) as archive:
                run.arrays.update(archive)
            # Release 0.1.0 saved this option as an array, under NumPy 2.0 and 2.1.
            run.arrays.pop("allow_pickle", None)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{folder / name} is missing or damaged ({error}). Restore it, or run the job again."
        ) from None
