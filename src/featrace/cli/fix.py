"""The `fix` command."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from featrace.cli.shared import echo, reporting_failures

if TYPE_CHECKING:
    from featrace.jobs.fix.fixed import FixedDataset


def command(
    run: Annotated[Path, Argument(help="The folder of an audit.", show_default=False)],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, outside the audited data.")],
    decisions: Annotated[
        Path | None,
        Option(metavar="CSV", help="Samples to keep, drop or relabel; intended findings."),
    ] = None,
    data: Annotated[
        str | None, Option(metavar="PATH", help="The audited data, if they have moved.")
    ] = None,
    test: Annotated[
        str | None, Option(metavar="PATH", help="The audit's --test, if it has moved.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the dataset that an earlier fix left in --out.")
    ] = False,
    json: Annotated[bool, Option("--json", help="Print the outcome as JSON.")] = False,
) -> None:
    """Write a copy of an audited dataset without its duplicates and leaks, ready for training.

    Unasked, it does only what is certain, and leaves the test split as it is. The originals are
    never changed, and changes.csv lists every change with its reason.
    """
    from featrace.jobs.fix import fix
    from featrace.runs.serialise import strict_json

    with reporting_failures(kept="Nothing was written"):
        fixed = fix(run, out, decisions=decisions, data=data, test=test, overwrite=overwrite)
    if json:
        counts = fixed.changes["change"].value_counts(sort=False).to_dict()
        keys = {"path": fixed.path, "sizes": fixed.sizes, "changes": counts, "notes": fixed.notes}
        echo(strict_json(keys))
    else:
        echo(_text(fixed, run, out))


def _text(fixed: "FixedDataset", run: Path, out: Path) -> str:
    from featrace.data.fixed_layout import CHANGES
    from featrace.data.images.splits import spoken

    sizes = ", ".join(f"{size:,} {spoken(split)}" for split, size in fixed.sizes.items())
    counts = fixed.changes.groupby(["change", "reason"], sort=False).size()
    lines = [f"Wrote {out}: {sizes} samples.", ""]
    lines += [f"{count:>9,} {change} ({reason})" for (change, reason), count in counts.items()]
    lines += [] if len(counts) else ["Nothing had to change."]
    lines += ["", *fixed.notes] if fixed.notes else []
    check = shlex.join(["featrace", "audit", str(out), "--baseline", str(run)])
    return "\n".join([*lines, "", f"Changes: {out / CHANGES}", f"Check it: {check}"])
