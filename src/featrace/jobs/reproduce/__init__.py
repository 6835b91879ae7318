"""`featrace reproduce`: test each claim of the two papers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import pandas as pd

from featrace.errors import InputError, nearest_names
from featrace.jobs.publish import publish
from featrace.jobs.reproduce.catalogue import AnyClaim, select
from featrace.jobs.reproduce.cells import theory_cell, training_cells
from featrace.jobs.reproduce.cifar import find_cifar, load_cifar
from featrace.jobs.reproduce.claim import Claim, Evidence, Scale, Verdict
from featrace.jobs.reproduce.cost import estimated_hours
from featrace.jobs.reproduce.judge import judge, trainings
from featrace.jobs.reproduce.published import AUTHORS_FILE, PublishedClaim, find_curves, read_curves
from featrace.jobs.reproduce.record import figures_table, finding_as_data, not_run
from featrace.jobs.reproduce.trained import TrainedClaim
from featrace.jobs.sweep.cells import Cell, Outcome
from featrace.jobs.sweep.engine import Execution, run_cells
from featrace.jobs.sweep.journal import open_work
from featrace.progress import announce
from featrace.runs.folder import PathLike
from featrace.runs.folder import claim as claim_folder
from featrace.runs.record import Run, new_run

_NO_DATA = "It needs CIFAR-10. Pass --data with a copy, or --download to fetch it (170 MB)."
_NO_CURVES = (
    f"It needs the authors' published curves. Pass --curves with {AUTHORS_FILE} from their "
    "repository, or with a table of weight_decay, epoch and test_error."
)


@dataclass
class _Plan:
    """By claim: its cells, or else its finding, and what to say of the data that it uses."""

    cells: dict[str, list[Cell]] = field(default_factory=dict)
    settled: dict[str, dict[str, Any]] = field(default_factory=dict)
    data_notes: dict[str, tuple[str, ...]] = field(default_factory=dict)


def reproduce(
    claims: str | Sequence[str] = (),
    *,
    scale: Scale = "laptop",
    data: PathLike | None = None,
    curves: PathLike | None = None,
    download: bool = False,
    estimate: bool = False,
    device: str = "auto",
    workers: int | None = None,
    scheduler: Any = None,
    seed: int = 0,
    fresh: bool = False,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Run:
    """Test the two papers' claims, and give each a verdict.

    Args:
        claims: Their names, or the groups "theory" and "networks". By default, all of them.
        scale: "smoke" only proves that the code runs, "laptop" gives verdicts from small networks,
            and "paper" uses the published settings.
        data: CIFAR-10, as a folder or the official archive.
        curves: The file of ResNet18 curves that Pezeshki et al. published.
        download: Fetch CIFAR-10 if it is needed. Nothing is fetched otherwise.
        estimate: Give the paper scale's cost, and run nothing.
        device: Where networks train: "auto", "cpu", "cuda", "cuda:N" or "mps".
        workers: The number of processes that run the tests. With 0 they run in this one.
        scheduler: A Dask address, cluster or Client to run them on instead.
        seed: The first seed.
        fresh: Run again the work that is already finished in `out`.
        out: The folder to save the run and its report in. An interrupted run goes on from there.
        overwrite: Replace the run in `out`.
    """
    chosen = select([claims] if isinstance(claims, str) else claims)
    if scale not in get_args(Scale):
        raise InputError(f"There is no scale {scale!r}. {nearest_names(scale, get_args(Scale))}")
    if estimate and scale != "paper":
        raise InputError("--estimate prices the paper scale. Add --scale paper.")
    execution = _execution(chosen, scale, device, workers, scheduler)
    with claim_folder(out, overwrite) as folder:
        path = find_cifar(data, download and any(_needs_cifar(claim, scale) for claim in chosen))
        published = find_curves(curves, path)
        plan = _plan(chosen, scale, seed, path, published, device, estimate)
        work, earlier = open_work(folder, fresh)
        hours = _announce_cost(plan, earlier, device) if scale == "paper" else {}
        if estimate:
            plan.settled = {each.name: not_run("Only its cost was estimated.") for each in chosen}
            plan.cells.clear()
        cells = [cell for group in plan.cells.values() for cell in group]
        outcomes = run_cells(cells, earlier, work, execution)
        findings, tables = _findings(chosen, scale, plan, outcomes)
        reused = len(outcomes.keys() & earlier.keys())
        findings |= {"estimated_hours": hours, "reused": reused}
        if reused:
            findings["notes"].append(
                f"{reused:,} of {len(cells):,} cells came from an earlier run in this folder. "
                "Pass --fresh to run them again."
            )
        settings = {
            "claims": [c.name for c in chosen],
            "scale": scale,
            "data": path,
            "curves": published,
            "device": device,
        }
        run = new_run("reproduce", settings=settings, seed=seed, findings=findings, tables=tables)
        return publish(run, folder)


def _needs_cifar(claim: AnyClaim, scale: Scale) -> bool:
    return isinstance(claim, TrainedClaim) and scale in claim.cifar_scales


def _execution(
    chosen: Sequence[AnyClaim], scale: Scale, device: str, workers: int | None, scheduler: Any
) -> Execution:
    on_gpu = False
    if scheduler is None and any(isinstance(claim, TrainedClaim) for claim in chosen):
        from featrace.training.batches import choose_device

        on_gpu = choose_device(device).type != "cpu"
    if workers is None and scheduler is None:
        # Starting workers takes longer than a smoke run, and one GPU is best left to one process.
        workers = 0 if scale == "smoke" else 1 if on_gpu else None
    # One thread a cell, so that verdicts do not depend on the number of workers.
    return Execution(workers, scheduler, threads=1)


def _plan(
    chosen: Sequence[AnyClaim],
    scale: Scale,
    seed: int,
    path: str | None,
    published: str | None,
    device: str,
    estimate: bool,
) -> _Plan:
    plan = _Plan()
    for claim in chosen:
        if isinstance(claim, Claim):
            plan.cells[claim.name] = [theory_cell(claim, scale, seed)]
            continue
        if isinstance(claim, PublishedClaim):
            plan.settled[claim.name] = _read_and_judge(claim, published)
            continue
        digest = None
        if _needs_cifar(claim, scale):
            cifar = load_cifar(path)
            if scale != "smoke" and not estimate and (shortfall := cifar.shortfall()):
                partial = f"It needs all of CIFAR-10, and --data has {shortfall}."
                plan.settled[claim.name] = not_run(partial if path else _NO_DATA)
                continue
            digest, plan.data_notes[claim.name] = cifar.digest, cifar.notes
        plan.cells[claim.name] = training_cells(claim, scale, seed, path, digest, device)
    return plan


def _read_and_judge(claim: PublishedClaim, curves: str | None) -> dict[str, Any]:
    if curves is None:
        return not_run(_NO_CURVES)
    return finding_as_data(claim.judge(read_curves(curves)))


def _announce_cost(plan: _Plan, earlier: Mapping[str, Outcome], device: str) -> dict[str, float]:
    hours = {}
    for name, cells in plan.cells.items():
        waiting = [cell for cell in cells if cell.key not in earlier]
        if cost := estimated_hours(waiting, device):
            hours[name] = cost
            announce(f"{name}: {len(waiting):,} trainings, about {cost:,.1f} hours.")
    total = f"about {sum(hours.values()):,.1f} hours" if hours else "minutes"
    announce(f"Estimated cost: {total} on one worker like this process. Ctrl-C loses little.")
    return hours


def _count_verdicts(entries: Sequence[Mapping[str, Any]]) -> dict[str, int]:
    counts = Counter(entry["verdict"] for entry in entries)
    return {verdict: counts[verdict] for verdict in get_args(Verdict)}


def _findings(
    chosen: Sequence[AnyClaim], scale: Scale, plan: _Plan, outcomes: Mapping[str, Outcome]
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    found, entries, tables = {}, [], {}
    for claim in chosen:
        cells = plan.cells.get(claim.name, [])
        if isinstance(claim, PublishedClaim) or not cells:
            finding = plan.settled[claim.name]
        else:
            finding = judge(claim, scale, cells, outcomes)
        found[claim.name] = finding
        notes = plan.data_notes.get(claim.name, ()) if finding["checks"] else ()
        entries.append(
            {"name": claim.name, "source": claim.source, "expected": claim.expected}
            | {"choices": claim.choices, "evidence": claim.evidence}
            | {key: value for key, value in finding.items() if key != "points"}
            | {"setting": " ".join([finding["setting"], *notes])}
            | {"seconds": sum(outcomes[cell.key].seconds for cell in cells)}
        )
        if len(runs := trainings(cells, outcomes)):
            tables[claim.name] = runs
    kinds = {kind: [e for e in entries if e["evidence"] == kind] for kind in get_args(Evidence)}
    findings = {
        "claims": entries,
        "verdicts": _count_verdicts(entries),
        "verdicts_by_evidence": {kind: _count_verdicts(own) for kind, own in kinds.items() if own},
        "failed": sum(outcome.failure is not None for outcome in outcomes.values()),
        "notes": list(dict.fromkeys(note for notes in plan.data_notes.values() for note in notes)),
    }
    return findings, tables | {"figures": figures_table(found)}
