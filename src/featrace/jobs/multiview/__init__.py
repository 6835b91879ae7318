"""`featrace simulate multiview`."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import pandas as pd

from featrace.jobs.multiview import arms, findings, tables
from featrace.jobs.multiview.request import read_request
from featrace.jobs.publish import publish
from featrace.runs.folder import PathLike, claim
from featrace.runs.record import Run, new_run


def simulate_multiview(
    *,
    preset: Literal["tiny", "small", "paper"] = "tiny",
    d: float | None = None,
    n: int | None = None,
    rho: Sequence[float] | None = None,
    rare: float | None = None,
    views: int | None = None,
    sigma_xi: float | None = None,
    patches: float | None = None,
    alpha: float | None = None,
    random_alpha: bool = False,
    sigma_zeta: float | None = None,
    spurious: Sequence[float] | None = None,
    exact_counts: bool = False,
    augment: bool = False,
    copies: Sequence[int] | None = None,
    channels: int | None = None,
    q: float | None = None,
    sigma_0: float | None = None,
    eta: float | None = None,
    weight_decay: float | None = None,
    margin: float | None = None,
    steps: int | None = None,
    stop: bool | None = None,
    batch_size: int | None = None,
    momentum: float = 0.0,
    permute: bool = False,
    mixup: float = 0.0,
    cutout: float = 0.0,
    cutmix: float = 0.0,
    block_mask: float = 0.0,
    smooth: Sequence[float] | None = None,
    smooth_chance: float = 1.0,
    inject: float = 0.0,
    random_positions: bool = False,
    extra_views: Sequence[float] | None = None,
    noise_patches: int = 1,
    noise_spread: float = 0.0,
    label_noise: float = 0.0,
    classes: int = 2,
    blocks: int | None = None,
    view_energy: Sequence[float] | None = None,
    noise_spectrum: Sequence[float] | None = None,
    transform: str | Callable[..., Any] | None = None,
    activation: str | Callable[..., Any] | None = None,
    optimizer: str | Callable[..., Any] | None = None,
    engine: Literal["auto", "gram", "dense"] = "auto",
    compare: bool | None = None,
    versus: str | Sequence[str] | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Run:
    """Train the multi-view model. A setting left at None comes from the preset.

    The summary's top level describes the training set asked for. `compare` also trains on the
    others (no augmentation, augmentation, K times more independent samples): always if True, never
    if False, and by default on those that take no more than a few seconds. `versus` names methods
    to train side by side over the same steps, as in "mixup,cutout=0.3" or "all".

    `transform`, `activation` and `optimizer` each take a name, "file.py:function" or a callable, as
    docs/own-method.md describes. Every other argument is the flag of the same name, and
    `featrace.multiview.Settings` describes them.
    """
    request = read_request(locals())
    with claim(out, overwrite) as folder:
        results, records = [], []
        for plan in request.plans:
            with arms.fitting_threads(plan):
                arm = arms.run(plan, request.seed)
                if plan is request.plans[0]:
                    analysis = findings.analyse(arm, request)
                results.append(findings.describe(arm))
                records.append(tables.record(arm))
            del arm  # Its Gram matrix would otherwise stay in memory beside the next one.
        run = new_run(
            "multiview",
            settings=request.recorded,
            seed=request.seed,
            findings=findings.summarise(request, results, analysis),
            tables={
                name: pd.concat([record[name] for record in records], ignore_index=True)
                for name in records[0]
            },
        )
        return publish(run, folder)
