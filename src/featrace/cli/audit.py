"""The `audit` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from featrace.cli.shared import Json, Out, Overwrite, Seed, execute, numbers

if TYPE_CHECKING:
    from featrace.runs.record import Run

_OWN = "module:function or file.py:function"
_DATA, _LEARNER, _NETWORK, _TRIED = "Data", "Learner", "Network", "What is tried"
_GATE = "Gate for CI"
_GATE_FAILED = 3


def _flag(panel: str, metavar: str, meaning: str) -> Any:
    return Option(metavar=metavar, help=meaning, rich_help_panel=panel, show_default=False)


def _switch(panel: str, name: str, meaning: str) -> Any:
    return Option(name, help=meaning, rich_help_panel=panel)


def command(
    images: Annotated[
        str | None,
        Argument(help="A folder, a table or an archive.", show_default=False),
    ] = None,
    test: Annotated[str | None, _flag(_DATA, "PATH", "Samples that are only ever scored.")] = None,
    groups: Annotated[
        str | None,
        _flag(_DATA, "CSV|COLUMN", "Rare views: a table of file and group, or a column's name."),
    ] = None,
    metadata: Annotated[
        Path | None, _flag(_DATA, "TABLE", "More columns for each file, such as site or patient.")
    ] = None,
    split_by: Annotated[
        str | None, _flag(_DATA, "COLUMN", "Keep each value on one side, as for patients; or none.")
    ] = None,
    classes: Annotated[str | None, _flag(_DATA, "A,B", "The classes to use, in order.")] = None,
    pattern: Annotated[
        str | None, _flag(_DATA, "PATTERN", "The layout, as '{split}/{site}/images/{label}/*'.")
    ] = None,
    labels_from: Annotated[
        str | None,
        _flag(_DATA, "WHERE", "folders, subfolders, names, boxes, or the path of a table."),
    ] = None,
    label_column: Annotated[
        str | None, _flag(_DATA, "NAME", "The table's labels, or one-hot columns as a,b,c.")
    ] = None,
    text_column: Annotated[
        list[str] | None, _flag(_DATA, "NAME", "The table's texts. Give it twice for pairs.")
    ] = None,
    one_label: Annotated[
        str | None, _flag(_DATA, "LABEL", "Audit this label against the rest, as in multi-label.")
    ] = None,
    file_column: Annotated[
        str | None, _flag(_DATA, "NAME", "The table's column that names or holds the images.")
    ] = None,
    split_column: Annotated[
        str | None, _flag(_DATA, "NAME", "The table's splits, as fold:0=test,1=val; or none.")
    ] = None,
    exclude: Annotated[
        list[str] | None, _flag(_DATA, "PATTERN", "Leave out files or folders, as 'aug_*'.")
    ] = None,
    decisions: Annotated[
        Path | None, _flag(_DATA, "CSV", "Samples to keep, drop or relabel; intended findings.")
    ] = None,
    backbone: Annotated[
        str | None,
        _flag(
            _LEARNER,
            "NAME",
            "A Hugging Face or timm name, a folder, or none. "
            "Default: facebook/dinov2-small for images over 64 px, and all-MiniLM-L6-v2 for texts.",
        ),
    ] = None,
    embeddings: Annotated[
        Path | None, _flag(_LEARNER, "FILE", "Your own features: .npy, .npz, Parquet or CSV.")
    ] = None,
    namer: Annotated[
        str | None,
        _flag(
            _LEARNER,
            "NAME",
            "The SigLIP or CLIP model that names spurious features, or none. "
            "Default: google/siglip-base-patch16-224, fetched once there is one to name.",
        ),
    ] = None,
    word: Annotated[
        list[str] | None, _flag(_LEARNER, "TEXT", "One more word to name them with, as 'a ruler'.")
    ] = None,
    attribute: Annotated[
        list[str] | None,
        _flag(
            _LEARNER,
            "A/B",
            "A two-ended visual attribute of your own to test against the classes, such as "
            "'with a ruler/without a ruler'.",
        ),
    ] = None,
    size: Annotated[
        int | None,
        _flag(_LEARNER, "N", "The input's side. Default: the model's own, or 16 to 64."),
    ] = None,
    scan_only: Annotated[bool, _switch(_LEARNER, "--scan-only", "Train no model.")] = False,
    device: Annotated[
        str, _flag(_LEARNER, "D", "auto (the default), cpu, cuda, cuda:N or mps.")
    ] = "auto",
    scheduler: Annotated[
        str | None, _flag(_LEARNER, "ADDRESS", "Decode, scan and embed on this Dask scheduler.")
    ] = None,
    model: Annotated[
        str | None,
        _flag(
            _NETWORK,
            "SPEC",
            f"small, resnet20, resnet18, timm:NAME, a Hugging Face name or folder, "
            f"FILE.onnx, {_OWN}.",
        ),
    ] = None,
    weights: Annotated[
        Path | None, _flag(_NETWORK, "FILE", ".safetensors, .pt, .pth or .ckpt. No pickle is run.")
    ] = None,
    measure_only: Annotated[
        bool, _switch(_NETWORK, "--measure-only", "Measure a trained model; train nothing.")
    ] = False,
    mean: Annotated[str | None, _flag(_NETWORK, "R,G,B", "Your model's normalisation.")] = None,
    std: Annotated[str | None, _flag(_NETWORK, "R,G,B", "Your model's normalisation.")] = None,
    outputs: Annotated[
        str | None,
        _flag(_NETWORK, "I,J", "Its output for each class. Default: by name, or in order."),
    ] = None,
    epochs: Annotated[
        int | None, _flag(_NETWORK, "N", "Default: 16; 12 for many images, up to 40 for few.")
    ] = None,
    learning_rate: Annotated[
        float | None, _flag(_NETWORK, "X", "The peak. Default: 0.05; 0.001 for your own model.")
    ] = None,
    batch_size: Annotated[int | None, _flag(_NETWORK, "N", "Images a step. Default: 64.")] = None,
    remedies: Annotated[
        str | None, _flag(_TRIED, "A,B", "Train these, or all. Default: a shortlist.")
    ] = None,
    augmentation: Annotated[
        list[str] | None, _flag(_TRIED, "SPEC", f"One more to try: {_OWN}.")
    ] = None,
    cue: Annotated[
        list[str] | None, _flag(_TRIED, "SPEC", f"A feature of your own to measure: {_OWN}.")
    ] = None,
    check: Annotated[
        list[str] | None, _flag(_TRIED, "SPEC", "One more check: module:Class or file.py:Class.")
    ] = None,
    fail_on: Annotated[
        str | None,
        _flag(_GATE, "LEVEL", "high, medium or low: exit 3 if a finding is that severe or worse."),
    ] = None,
    accept: Annotated[
        list[str] | None, _flag(_GATE, "ID", "A finding that does not fail the gate.")
    ] = None,
    allow_incomplete: Annotated[
        bool, _switch(_GATE, "--allow-incomplete", "Pass the gate though a check could not run.")
    ] = False,
    baseline: Annotated[
        Path | None, _flag(_GATE, "RUN", "An earlier audit: say what is fixed, new or persisting.")
    ] = None,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Find shortcuts, leaks and wrong labels in images, texts or a table, and say what to do.

    Images over 64 px are learned by a linear probe on a pretrained backbone. Smaller ones are
    learned by a small network, which any flag under Network also asks for.
    """

    def job(folder: Path) -> "Run":
        from featrace.jobs.audit import audit

        return audit(
            images,
            test=test,
            groups=groups,
            metadata=metadata,
            split_by=split_by,
            classes=_names(classes),
            pattern=pattern,
            labels_from=labels_from,
            label_column=label_column,
            text_column=text_column or (),
            one_label=one_label,
            file_column=file_column,
            split_column=split_column,
            exclude=exclude or (),
            decisions=decisions,
            backbone=backbone,
            embeddings=embeddings,
            namer=namer,
            words=word or (),
            attributes=attribute or (),
            size=size,
            scan_only=scan_only,
            measure_only=measure_only,
            model=model,
            weights=weights,
            mean=None if mean is None else numbers(mean, "--mean"),
            std=None if std is None else numbers(std, "--std"),
            outputs=None if outputs is None else [int(n) for n in numbers(outputs, "--outputs")],
            epochs=epochs,
            learning_rate=learning_rate,
            batch_size=batch_size,
            remedies=_names(remedies),
            augmentations=augmentation or (),
            cues=cue or (),
            checks=check or (),
            device=device,
            scheduler=scheduler,
            fail_on=fail_on,
            accept=accept or (),
            allow_incomplete=allow_incomplete,
            baseline=baseline,
            seed=seed,
            out=folder,
            overwrite=overwrite,
        )

    gate = execute(job, "audit", out, json)["gate"]
    if gate and not gate["passed"]:
        raise Exit(_GATE_FAILED)


def _names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",")]
