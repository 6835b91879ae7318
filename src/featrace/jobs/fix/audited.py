"""A saved audit, and the way back to the data that it read."""

import os
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.images import Reading
from featrace.data.source_path import check_source
from featrace.data.wording import listed
from featrace.errors import InputError
from featrace.modalities.sources import IN_PYTHON, Origin, absolute, checksum_of, is_path
from featrace.runs.folder import PathLike
from featrace.runs.record import Run, source_of


@dataclass(frozen=True, eq=False)
class Audited:
    """`data` and `test` are as `audit` takes them. `samples` is the table `inventory`."""

    run: Run
    origin: Origin
    samples: pd.DataFrame
    data: Any
    test: Any

    @property
    def reading(self) -> Reading:
        return Reading(**self.origin.reading)

    @property
    def paths(self) -> list[Path]:
        """The folders and files that the samples are read from."""
        given = [own for own in (self.data, self.test) if is_path(own)]
        return [path.resolve() for own in given for path in check_source(own).paths]

    def places_in(self, parts: Iterable[str], files: Iterable[str]) -> Array:
        """For each sample, its place among those that were read just now, or -1."""
        places: dict[tuple[str, str], deque[int]] = defaultdict(deque)
        for place, key in enumerate(zip(parts, files, strict=True)):
            places[key].append(place)
        keys = zip(self.samples["given_split"], self.samples["file"], strict=True)
        return np.array([places[key].popleft() if places[key] else -1 for key in keys], np.int64)


def open_audit(run: Run | PathLike, data: Any, test: Any) -> Audited:
    """`data` and `test` stand in for the audit's own. A table that has changed is refused."""
    run = run if isinstance(run, Run) else Run.load(run)
    name = str(run.path or "This run")
    if run.kind != "audit":
        raise InputError(f"{name} is a {run.kind} run. Give the folder that an audit wrote.")
    if (source := source_of(run)) is None:
        raise InputError(
            f"{name} was saved by an earlier featrace, which kept no checksums, so nothing could "
            "tell whether the data have changed since. Audit them again, and use that run."
        )
    origin = Origin(**source.saved)
    if origin.form == "embeddings":
        if data is not None or test is not None:
            raise InputError(f"{name} knows its samples by their embeddings alone. Give no data.")
        return Audited(run, origin, run.tables["inventory"], None, None)
    if test is not None and "test" not in origin.paths:
        raise InputError(f"{name} was given no test set apart from its data. Give none here.")
    given = {"data": data, "test": test}
    for role, path in origin.paths.items():
        if role in ("data", "test") and given[role] is None:
            given[role] = _found_again(role, run, origin, source.given)
        elif role not in given and Path(path).is_file():
            # The run has its own copy of these columns, so their file need not be there.
            given[role] = path
    for role, checksum in origin.checksums.items():
        if role in given and checksum_of(given[role]) != checksum:
            raise changed([os.fspath(given[role]) if is_path(given[role]) else f"the {role}"])
    return Audited(run, origin, run.tables["inventory"], given["data"], given["test"])


def changed(names: Sequence[str], how: str = "changed") -> InputError:
    return InputError(
        f"{listed(names, 3)} {how} since the audit, so its findings may no longer hold. Audit "
        "again, or restore what was audited."
    )


def _found_again(role: str, run: Run, origin: Origin, in_python: Mapping[str, Any]) -> Any:
    path = origin.paths[role]
    if path == IN_PYTHON:
        if role not in in_python:
            raise InputError(
                f"The audit was given its {role} in Python, and the run holds no copy. Give the "
                f"same again in Python, as {role}=..., or as {role}=(images, labels) for arrays."
            )
        return in_python[role]
    for place in (path, *_beside_the_run(path, run, origin)):
        try:
            check_source(place)
        except InputError:
            continue
        return place
    raise InputError(f"The audit read {path}, which is gone. Give its new place with --{role}.")


def _beside_the_run(path: str, run: Run, origin: Origin) -> list[str]:
    """Where the data are if they moved together with the run, as in a copy of a project."""
    if run.path is None or origin.run is None or Path(path).anchor != Path(origin.run).anchor:
        return []
    return [os.path.normpath(Path(absolute(run.path), os.path.relpath(path, origin.run)))]
