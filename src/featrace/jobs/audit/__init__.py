"""`featrace audit`: which cues are in the images, which the model learns, and what to do."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from featrace.cues.scan import scan
from featrace.data.images import read_images
from featrace.errors import InputError
from featrace.jobs.audit.record import Record
from featrace.jobs.audit.settings import Plugins, Settings, describe
from featrace.jobs.audit.split import Data, prepare
from featrace.jobs.publish import publish
from featrace.runs.folder import PathLike, RunFolder, claim
from featrace.runs.record import Run, new_run

_LEAST_SIZE = 16
CSV_TABLES = ("carriers", "suspects")


def audit(
    images: Any,
    labels: Any = None,
    *,
    test: Any = None,
    groups: Any = None,
    classes: Sequence[object] | None = None,
    size: int | None = None,
    scan_only: bool = False,
    measure_only: bool = False,
    model: str | Callable[..., Any] = "small",
    weights: PathLike | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    outputs: Sequence[int] | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    batch_size: int = 64,
    remedies: Sequence[str] | None = None,
    augmentations: Plugins = (),
    cues: Plugins = (),
    device: str = "auto",
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Run:
    """Audit a folder of images, or arrays of `images` and `labels`. docs/audit.md has the options.

    `test` is only ever scored: nothing is found, tuned or chosen on it. With `out`, an audit that
    was interrupted goes on from its last finished training.
    """
    remedies = [remedies] if isinstance(remedies, str) else remedies
    settings = Settings(
        *(scan_only, measure_only, model, weights, mean, std, outputs, epochs, learning_rate),
        *(batch_size, remedies, augmentations, cues, device, seed),
    )
    source = images if labels is None else (images, labels)
    inputs = {"images": source, "test": test, "groups": groups}
    described = {
        name: describe(value)
        if isinstance(value, str | None) or hasattr(value, "__fspath__")
        else "given in Python"
        for name, value in inputs.items()
    }
    if size is not None and size < _LEAST_SIZE:
        raise InputError(f"The size must be at least {_LEAST_SIZE} px, not {size}.")
    with claim(out, overwrite) as folder:
        if size is None and not scan_only and model != "small":
            size = import_module("featrace.training.user_models").input_size(model)
        cache = folder.work if folder else None
        read = read_images(source, test=test, size=size, classes=classes, cache=cache)
        data, skipped = prepare(read, groups, seed, hold_out_all=measure_only), read.skipped
        del read  # A validation split was copied in beside the training images.
        record = _investigate(data, settings, folder)
        run = new_run(
            "audit",
            settings=described | {"size": data.images.pixels.shape[2]} | settings.described(),
            seed=seed,
            findings=_counts(data) | {"skipped": skipped} | record.findings,
            tables=record.tables,
            arrays=record.arrays,
        )
        run.summary["notes"] = data.notes + record.notes
        publish(run, folder, csv=tuple(name for name in CSV_TABLES if name in run.tables))
        if folder is not None:
            folder.discard_work()
    return run


def _investigate(data: Data, settings: Settings, folder: RunFolder | None) -> Record:
    record = Record(data)
    if not settings.scan_only:
        # A scan alone does without torch, which takes seconds to import.
        from featrace.jobs.audit.study import Study

        study = Study(data, settings, folder.work if folder else None)
        study.run(scan(data.images, settings.seed, data.scanned), record)
        return record
    cues = []
    if settings.cues:
        from featrace.jobs.audit.study import scan_only_cues

        cues = scan_only_cues(data, settings)
    cues += scan(data.images, settings.seed, data.scanned)
    for cue in cues:
        record.add_cue(cue)
    record.add_carriers(cues)
    return record


def _counts(data: Data) -> dict[str, object]:
    images = data.images
    sizes = np.bincount(images.labels, minlength=len(images.classes))
    return {
        "classes": images.classes,
        "n_images": len(images),
        "class_sizes": dict(zip(images.classes, sizes, strict=True)),
        "n_held_out": len(data.held_out),
        "n_test": len(data.test) if data.test else 0,
        "resized": images.resized,
        "from_files": images.headers is not None,
    }
