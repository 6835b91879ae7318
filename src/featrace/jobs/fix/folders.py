"""Images and text files, copied to SPLIT/CLASS/."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from featrace.data import checksums
from featrace.data.fixed_layout import Description
from featrace.data.images.content import Picture
from featrace.data.images.originals import Changed
from featrace.data.images.trees.tree import base_of
from featrace.data.records import Records
from featrace.jobs.fix.audited import Audited, changed
from featrace.jobs.fix.images import find_images
from featrace.jobs.fix.names import Names
from featrace.jobs.fix.plan import ADDED_SINCE, RENAMED, Plan, change, left_out
from featrace.jobs.fix.staging import check_apart
from featrace.jobs.fix.written import Written
from featrace.modalities.inventory import text_files
from featrace.modalities.text.read import read_texts
from featrace.progress import stage

# Gives a sample's bytes and its extension, or raises `Changed`.
Load = Callable[[], tuple[bytes, str]]


def write_images(audited: Audited, plan: Plan, folder: Path, out: Path) -> Written:
    found = find_images(audited, plan, folder.parent)
    originals = found.originals
    # A table or a link can name images that lie anywhere.
    homes = {Path(own.path).parent for own in originals.values() if own.path}
    check_apart(out, {home.resolve() for home in homes})
    loads = {row: own.as_file for row, own in originals.items()}
    checks = {row: own.check for row, own in originals.items()}
    written = _copied("images", plan, plan.samples["file"], loads, checks, folder)
    has_crops, notes = bool(found.photographs.fillna("").ne("").any()), []
    if any(isinstance(own.source, Picture) and own.source.region for own in originals.values()):
        notes.append(
            "Each box was saved as a PNG file of 8 bits. The annotations were not rewritten."
        )
    return replace(
        written,
        description=replace(written.description, has_crops=has_crops),
        columns=found.columns,
        photographs=found.photographs if has_crops else None,
        changes=[*written.changes, found.others],
        notes=notes,
    )


def write_text_files(audited: Audited, plan: Plan, folder: Path, out: Path) -> Written:
    records = texts_of(audited)
    loads, names = text_loads(audited, plan, records)
    written = _copied("text", plan, names, loads, loads, folder)
    dataset = records.dataset
    now = pd.DataFrame({"file": dataset.ids, "split": dataset.parts})
    places = audited.places_in(dataset.parts, dataset.ids)
    rest = now.drop(index=places[places >= 0])
    others = left_out(rest["file"], rest["split"], ADDED_SINCE)
    return replace(written, changes=[*written.changes, others])


def texts_of(audited: Audited) -> Records:
    origin = audited.origin
    return read_texts(
        audited.data, audited.test, origin.text_columns, audited.reading, origin.classes
    )


def text_loads(audited: Audited, plan: Plan, records: Records) -> tuple[dict[int, Load], pd.Series]:
    """For each file that the plan rests on. The names are the files' own, also in a test folder."""
    dataset, samples, rows = records.dataset, plan.samples, plan.to_check
    places = audited.places_in(dataset.parts, dataset.ids)
    if (gone := places[rows] < 0).any():
        raise changed(samples["file"].iloc[rows[gone]].tolist(), "went missing")
    paths = text_files(dataset, audited.data, audited.test, audited.reading.patterns)
    names, sums = samples["file"].tolist(), samples["checksum"].tolist()
    loads: dict[int, Load] = {}
    for row in rows.tolist():
        loads[row] = partial(_text_file, paths[places[row]], sums[row])
        if names[row].startswith("test#"):
            names[row] = paths[places[row]].name
    return loads, pd.Series(names)


def _text_file(path: Path, checksum: int) -> tuple[bytes, str]:
    content = path.read_bytes()
    if checksums.of_bytes(content) != checksum:
        raise Changed
    return content, path.suffix


def _copied(
    modality: str,
    plan: Plan,
    files: pd.Series,
    loads: Mapping[int, Load],
    checks: Mapping[int, Callable[[], object]],
    folder: Path,
) -> Written:
    """A sample that is dropped is checked too: it may no longer be the duplicate that it was."""
    samples = plan.samples.assign(name=files)
    names, paths, altered = Names(plan.classes, files), dict[int, str](), list[str]()
    made: set[Path] = set()
    needed = samples.loc[list(loads), ["file", "name", "split", "label", "given_label", "reason"]]
    with stage("Copying", len(needed)) as advance:
        for own in needed.itertuples():
            advance(1)
            try:
                if own.reason or altered:
                    checks[own.Index]()
                    continue
                content, extension = loads[own.Index]()
            except Changed:
                altered.append(own.file)
                continue
            path = names.path_of(own.split, own.label, own.name, own.given_label, extension)
            if (parent := (folder / path).parent) not in made:
                parent.mkdir(parents=True, exist_ok=True)
                made.add(parent)
            with (folder / path).open("xb") as file:
                file.write(content)
            paths[own.Index] = path
    if altered:
        raise changed(altered)
    new = pd.Series(paths, dtype=object)
    was = files[new.index].map(base_of)
    # A row or a box had no name to keep.
    renamed = new[(was != new.map(base_of)) & ~was.str.contains(r"#\d+$")]
    why = "Its name was taken, had no extension, or is not allowed on every system"
    changes = change(samples.loc[renamed.index], RENAMED, "name", why)
    folders = {own: name for name, own in names.class_folders.items() if own != name}
    description = Description(modality=modality, folders=folders)
    return Written(description, new, changes=[changes.assign(old=changes["file"], new=renamed)])
