"""Claims as cells of a sweep: one for a theory claim, and one for each training of the others."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from featrace.jobs.reproduce.catalogue import CLAIMS
from featrace.jobs.reproduce.claim import Claim, Scale
from featrace.jobs.reproduce.record import finding_as_data
from featrace.jobs.reproduce.trained import TrainedClaim
from featrace.jobs.sweep.cells import Cell, cell_key
from featrace.jobs.sweep.job import Job

_THEORY = Job("theory", f"{__name__}:run_theory")
_TRAINING = Job("training", "featrace.jobs.reproduce.experiments.bench:run_training")
# A theory cell holds its verdict. Raise this when the rules change, so that none is reused.
_RULES = 2


def run_theory(name: str, scale: Scale, seed: int) -> dict[str, Any]:
    claim = CLAIMS[name]
    assert isinstance(claim, Claim)
    return finding_as_data(claim.test(scale, seed))


def theory_cell(claim: Claim, scale: Scale, seed: int) -> Cell:
    settings = {"name": claim.name, "scale": scale, "seed": seed}
    return Cell(cell_key(f"theory {version('featrace')} {_RULES}", settings), _THEORY, settings)


def training_cells(
    claim: TrainedClaim, scale: Scale, seed: int, data: str | None, digest: str | None, device: str
) -> list[Cell]:
    """Keyed by the data's content, so the cells survive a move of the data or of the machine."""
    common = {"experiment": claim.experiment, "data": data, "device": device}
    return [
        Cell(
            cell_key(claim.experiment, {"training": asdict(training), "data": digest}),
            _TRAINING,
            common | {"training": training},
            # Short trainings would spend more time on checkpoints than a kill could lose.
            wants_scratch=scale == "paper" and claim.cifar_scales != (),
        )
        for training in claim.plan(scale, seed)
    ]
