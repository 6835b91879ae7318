"""`featrace audit`: what is wrong with a dataset, what it costs a model, and what to do."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from featrace.data.cluster import sharding_on
from featrace.data.decisions import read_decisions
from featrace.data.images import Reading
from featrace.jobs.audit.checking import users_checks
from featrace.jobs.audit.costs import Costs
from featrace.jobs.audit.gate import Gate
from featrace.jobs.audit.runner import run_audit
from featrace.jobs.audit.save import CSV_TABLES, to_run
from featrace.jobs.publish import publish
from featrace.modalities.inputs import read_inputs
from featrace.modalities.settings import Plugins, Settings, describe
from featrace.modalities.sources import Sources
from featrace.runs.folder import PathLike, claim
from featrace.runs.record import Run


def audit(
    images: Any = None,
    labels: Any = None,
    *,
    test: Any = None,
    groups: Any = None,
    metadata: Any = None,
    split_by: str | None = None,
    classes: Sequence[object] | None = None,
    pattern: str | None = None,
    labels_from: str | None = None,
    label_column: str | None = None,
    text_column: str | Sequence[str] = (),
    one_label: str | None = None,
    file_column: str | None = None,
    split_column: str | None = None,
    exclude: Sequence[str] = (),
    decisions: Any = None,
    backbone: PathLike | None = None,
    embeddings: Any = None,
    namer: PathLike | None = None,
    words: Sequence[str] = (),
    attributes: Sequence[str] = (),
    size: int | None = None,
    scan_only: bool = False,
    measure_only: bool = False,
    model: PathLike | Callable[..., Any] | None = None,
    weights: PathLike | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    outputs: Sequence[int] | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    remedies: Sequence[str] | None = None,
    augmentations: Plugins = (),
    cues: Plugins = (),
    checks: Sequence[Any] = (),
    device: str = "auto",
    scheduler: Any = None,
    fail_on: str | None = None,
    accept: Sequence[str] = (),
    allow_incomplete: bool = False,
    baseline: Run | PathLike | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Run:
    """Look for shortcuts in labelled data, measure what they cost a model, and try mitigations.

    Images over 64 px are learned by a linear probe on a pretrained backbone, and smaller ones by a
    small network. Any of `model`, `weights`, `mean`, `std`, `epochs`, `learning_rate` and
    `batch_size` asks for a network whatever the size. Texts are learned by a probe on a sentence
    encoder, and tables by gradient boosting.

    Args:
        images: A folder, a table of labels, an archive, a dataset object or an array of images.
            Or texts, in a table or in class folders; or a table of features, with `label_column`.
            A folder that `fix` wrote needs no other argument.
        labels: One label for each image, if `images` is an array or there are only `embeddings`.
        test: More images, in any form that `images` takes or as a pair (images, labels). They are
            only ever scored: nothing is found, tuned or chosen on them.
        groups: Rare views that you know of: a table with the columns file and group, a mapping from
            file to group, one group for each image, or the name of a column of the metadata.
        metadata: A table or DataFrame with a column of files, and others such as site or patient.
            Each is tested against the label, as are the other columns of a table of labels.
        split_by: A column of the metadata. Samples with one value stay on one side of the split.
            A column that is named as a patient or the like is kept so in any case, unless "none".
        classes: The classes to use, in order. By default all of them, sorted.
        pattern: The layout of the folder, such as "{split}/{site}/images/{label}/*". Fields other
            than split and label become metadata.
        labels_from: Where the labels are: "folders", "subfolders", "names", "boxes" or a table.
        label_column: The table's column of labels, or one-hot columns as "a,b,c".
        text_column: The table's column of texts, or two columns for pairs.
        one_label: Audit this label against all the rest. Multi-label data needs it.
        file_column: The table's column that names or holds the images.
        split_column: The table's column of splits. "fold:0=test,1=val" says what its values mean,
            and "none" ignores it.
        exclude: Patterns of files and folders to leave out, such as "aug_*".
        decisions: A decisions file, as the report saves it, or a DataFrame like one. The audit
            leaves out what it drops and uses its labels, the manifest keeps what it keeps, and
            a finding that it calls intended does not fail the gate.
        backbone: A Hugging Face or timm name, a folder, or "none". By default DINOv2 small,
            or for texts all-MiniLM-L6-v2.
        embeddings: Your own features in place of a backbone's: an array (samples, features), or a
            file. With these, `images` may be a table of labels alone, or be left out.
        namer: The SigLIP or CLIP model that names spurious features, or "none". By default
            SigLIP base, which is fetched once there is one to name.
        words: More words that one may be named with, such as "a surgical marker".
        attributes: Two-ended visual attributes of your own to test against the classes, such as
            "with a ruler/without a ruler".
        size: The side in pixels of the learner's input. By default the backbone's or the model's
            own, or else the images' usual shorter side, up to 64.
        scan_only: Run the checks that need no model, and train nothing.
        measure_only: Measure `model` as it is, and train nothing.
        model: The network: "small", "resnet20", "resnet18", "timm:NAME", a Hugging Face name
            or folder, an ONNX file to measure, a module, or a function that builds one.
        weights: A checkpoint for `model`: .safetensors, .pt, .pth or .ckpt. No pickle is run.
        mean: The mean by which `model` expects each channel to be normalised, on a scale of 0 to 1.
        std: The standard deviation, likewise.
        outputs: With `measure_only`, the model's output for each class, if it has others too.
        epochs: Of each training of a network. By default 12 to 16, and up to 40 for few images.
        learning_rate: The peak of the network's one cycle. By default 0.05, or 0.001 for your own.
        batch_size: Images in a step of the network. By default 64.
        remedies: The mitigations to train beside "none", or ["all"]. By default a shortlist.
        augmentations: Your own, to be tried too: functions of an image, "file.py:function" or
            "module:function", in a list or in a mapping by name.
        cues: Features of your own, in the same forms: functions that score a batch, or shuffle it.
        checks: Your own `featrace.checks.Check`s: instances, classes or "file.py:Class".
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        scheduler: A Dask address, cluster or Client, whose workers decode, scan and embed images.
        fail_on: "high", "medium" or "low". `run["gate"]["passed"]` is then false if a finding is
            that severe or worse, or if the audit is incomplete. Nothing is raised.
        accept: The ids of findings that do not fail the gate, unless they grew since `baseline`.
        allow_incomplete: Let the gate pass though a check could not run.
        baseline: An earlier audit or its folder. Findings are then called fixed, new or persisting.
        seed: Fixes the split, the scan and the trainings.
        out: The folder to save the run and its report in. An audit that was interrupted goes on
            from its last finished training there.
        overwrite: Replace the run in `out`.

    Returns:
        The run, with its `findings`, its `embeddings`, and a `dataset` for each split. Its
        tables have the samples behind the findings.

    Raises:
        InputError: If the data or a setting cannot be used. The message names the way out.
    """
    sources = Sources(
        images=images,
        labels=labels,
        test=test,
        groups=groups,
        metadata=metadata,
        split_by=split_by,
        embeddings=embeddings,
        classes=classes,
        text_columns=_several(text_column or ()),
        reading=Reading(
            pattern=pattern,
            labels_from=labels_from,
            label_column=label_column,
            one_label=one_label,
            file_column=file_column,
            split_column=split_column,
            exclude=_several(exclude),
        ),
    )
    settings = Settings(
        size=size,
        scan_only=scan_only,
        measure_only=measure_only,
        backbone=None if backbone is None else os.fspath(backbone),
        namer=None if namer is None else os.fspath(namer),
        words=_several(words),
        attributes=_several(attributes),
        model=model,
        weights=weights,
        mean=mean,
        std=std,
        outputs=outputs,
        epochs=epochs,
        learning_rate=learning_rate,
        batch_size=batch_size,
        remedies=None if remedies is None else _several(remedies),
        augmentations=augmentations,
        cues=cues,
        device=device,
        seed=seed,
    )
    decided = read_decisions(decisions)
    accepted = (*_several(accept), *decided.intended)
    gate = Gate.asked_for(fail_on, accepted, allow_incomplete, baseline)
    own_checks = users_checks(checks)
    with claim(out, overwrite) as folder, ExitStack() as stack:
        if scheduler is not None:
            from featrace.jobs.sweep.scheduler import connect

            stack.enter_context(sharding_on(stack.enter_context(connect(scheduler))))
        costs, work = Costs(), folder.work if folder else None
        with costs.of("reading"):
            inputs = read_inputs(sources, settings, decided, work)
        result = run_audit(inputs, inputs.inventory.origin.split_by, own_checks, costs)
        described = sources.described() | settings.described() | {"decisions": describe(decisions)}
        described["size"], described["checks"] = (
            inputs.modality.facts().size,
            [c.name for c in own_checks],
        )
        run = to_run(result, described, gate, sources, folder.path if folder else None)
        publish(run, folder, csv=tuple(name for name in CSV_TABLES if name in run.tables))
        if folder is not None:
            folder.discard_work()
    return run


def _several(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
