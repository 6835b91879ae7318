"""`featrace report`: draws one saved run again, or compares several."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from featrace.errors import InputError
from featrace.reporting.render import render_html
from featrace.runs.folder import PathLike, claim, write_atomically
from featrace.runs.record import REPORT, Run, new_run, write_run


def report(*runs: Run | PathLike, out: PathLike | None = None, overwrite: bool = False) -> Run:
    """Draw a run's report again, or compare several runs.

    Args:
        runs: Runs, or their folders. One is redrawn in its own folder, unless `out` is given.
        out: The folder for the comparison, or for a copy of the one run.
        overwrite: Replace the run in `out`.
    """
    if not runs:
        raise InputError("Give at least one run folder.")
    loaded = [run if isinstance(run, Run) else Run.load(run) for run in runs]
    run = loaded[0] if len(loaded) == 1 else _comparison(loaded)
    if run.path is not None and (out is None or Path(out).resolve() == run.path.resolve()):
        # Only the page is written, so a live run's newer tables are safe from us.
        write_atomically(run.path / REPORT, render_html(run).encode(errors="backslashreplace"))
        return run
    with claim(out, overwrite) as folder:
        if folder is not None:
            run = replace(run, summary=dict(run.summary), path=folder.path)
            csv = tuple(
                name for name in run.tables if f"{name}.csv" in run.summary.get("files", ())
            )
            write_run(run, folder, html=render_html(run), csv=csv)
    return run


def _comparison(runs: list[Run]) -> Run:
    paths = [str(run.path or f"{run.kind} {index + 1}") for index, run in enumerate(runs)]
    short = [Path(path).name for path in paths]
    names = (
        short if len(set(short)) == len(runs) else [f"{i + 1}: {p}" for i, p in enumerate(paths)]
    )
    races = [
        run.race.assign(run=name) for name, run in zip(names, runs, strict=True) if len(run.race)
    ]
    return new_run(
        "comparison",
        settings={"runs": paths},
        seed=None,
        findings={
            "runs": [{"name": n, "summary": r.summary} for n, r in zip(names, runs, strict=True)]
        },
        tables={"race": pd.concat(races, ignore_index=True)} if races else None,
    )
