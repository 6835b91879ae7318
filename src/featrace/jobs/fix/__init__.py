"""`featrace fix`: from an audit and a person's decisions to a dataset that is ready to train on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.data import fixed_layout as layout
from featrace.data.dataset import PARTS
from featrace.data.decisions import read_decisions
from featrace.data.wording import counted
from featrace.jobs.fix.audited import Audited, open_audit
from featrace.jobs.fix.fixed import FixedDataset
from featrace.jobs.fix.folders import write_images, write_text_files
from featrace.jobs.fix.plan import ADDED_SINCE, Plan, changes_of, left_out, plan_for
from featrace.jobs.fix.rows import write_rows
from featrace.jobs.fix.staging import check_apart, staged
from featrace.jobs.fix.written import Written
from featrace.modalities.inventory import COLUMN
from featrace.runs.folder import PathLike
from featrace.runs.record import Run
from featrace.runs.serialise import csv_text, safe_csv, strict_json


def fix(
    run: Run | PathLike,
    out: PathLike,
    *,
    decisions: Any = None,
    data: Any = None,
    test: Any = None,
    overwrite: bool = False,
) -> FixedDataset:
    """Write a copy of an audited dataset without its duplicates and leaks.

    Unasked, it does only what is certain. It keeps one of each set of confirmed duplicates, drops
    the earlier samples of a duplicate or a group that crosses your splits, and holds out a
    validation split that nothing crosses if you gave none. The test split changes only by your
    decisions, and no sample moves towards training.

    Images and text files are copied to `out/SPLIT/CLASS/`, and the rows of a table to one table
    with a column of splits. `audit(out)` reads the result with no other argument. The originals
    are never changed or linked to, and the folder appears whole or not at all.

    Args:
        run: An audit, or its folder.
        out: A new or empty folder, outside the audited data.
        decisions: A decisions file, as the report saves it, or a DataFrame like one. It keeps,
            drops or relabels samples, and a finding that it calls intended is left as it is.
            Those that the audit was given are applied too.
        data: The audited data, if they have moved, or were given in Python to a run that was then
            loaded from its folder. Arrays are given as a pair (images, labels).
        test: Likewise for the audit's `test`.
        overwrite: Replace the dataset that an earlier fix wrote to `out`, if nothing else is there.

    Returns:
        The new dataset, with a table of every change and its reason.

    Raises:
        InputError: If the data have changed since the audit, a decision names no sample or no
            class, or `out` cannot be used. Nothing has then been written.
    """
    audited, place = open_audit(run, data, test), Path(out).expanduser().resolve()
    plan = plan_for(audited, read_decisions(decisions))
    check_apart(place, audited.paths)
    with staged(place, overwrite) as folder:
        written = _WRITERS[audited.origin.form](audited, plan, folder, place)
        samples, changes = _samples(plan, written), _changes(audited, plan, written)
        (folder / layout.SAMPLES).write_bytes(safe_csv(samples))
        (folder / layout.CHANGES).write_bytes(safe_csv(changes))
        _write_metadata(plan, written, folder)
        if audited.origin.has_own_embeddings:
            _write_embeddings(audited.run, plan, written, folder)
        description = replace(
            written.description,
            classes=None if audited.origin.classes is None else plan.classes,
            split_by=audited.origin.split_by,
            groups=audited.origin.groups,
            decisions=plan.decisions,
        )
        (folder / layout.DESCRIPTION).write_text(strict_json(description) + "\n")
    notes = list(written.notes)
    if added := int((changes["details"] == ADDED_SINCE).sum()):
        notes.append(f"Left out {counted(added, 'file')} that the data gained after the audit.")
    sizes = {part: size for part in PARTS if (size := int((samples["split"] == part).sum()))}
    return FixedDataset(place, sizes, samples, changes, (*notes, *plan.notes))


def _only_named(audited: Audited, plan: Plan, folder: Path, out: Path) -> Written:
    """Samples that are known by their embeddings alone keep their names."""
    return Written(layout.Description(modality="embeddings"), plan.samples["file"].iloc[plan.kept])


_WRITERS = {
    "images": write_images,
    "text files": write_text_files,
    "texts": write_rows,
    "features": write_rows,
    "embeddings": _only_named,
}


def _samples(plan: Plan, written: Written) -> pd.DataFrame:
    own = plan.samples.loc[written.files.index]
    table = own[["label", "split", "weight"]].assign(original=own["file"])
    table.insert(0, "file", written.files)
    if written.photographs is not None:
        table[layout.PHOTOGRAPH] = written.photographs
    return table.reset_index(drop=True)


def _changes(audited: Audited, plan: Plan, written: Written) -> pd.DataFrame:
    skipped = audited.run["skipped"]
    why = [own["reason"][:1].upper() + own["reason"][1:] for own in skipped]
    unread = left_out([own["file"] for own in skipped], [""] * len(skipped), why)
    parts = [changes_of(plan, audited.run), *written.changes, unread]
    return pd.concat(parts, ignore_index=True).astype(str)


def _write_metadata(plan: Plan, written: Written, folder: Path) -> None:
    saved = {n.removeprefix(COLUMN): own for n, own in plan.samples.items() if n.startswith(COLUMN)}
    columns = written.columns.reindex(plan.samples.index).assign(**saved).loc[written.files.index]
    if not columns.columns.empty:
        # The names come first whatever they are called, and the user's columns keep theirs.
        columns.insert(0, "file in this dataset" if "file" in columns else "file", written.files)
        content = csv_text(columns).encode(errors="backslashreplace")
        (folder / layout.METADATA).write_bytes(content)


def _write_embeddings(run: Run, plan: Plan, written: Written, folder: Path) -> None:
    own, matrix = plan.samples.loc[written.files.index], run.embeddings
    assert matrix is not None
    named = {"files": written.files, "labels": own["label"], "split": own["split"]}
    columns: dict[str, Any] = {name: np.array(cells.tolist(), str) for name, cells in named.items()}
    np.savez(folder / layout.EMBEDDINGS, embeddings=matrix[own["row"].to_numpy()], **columns)
