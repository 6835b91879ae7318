"""Figure 2: moving a spurious row by two pixels makes it harder to learn."""

from itertools import product

import pandas as pd

from featrace.jobs.reproduce.claim import Finding, Panel, Scale
from featrace.jobs.reproduce.claims.networks.shared import (
    mean_series,
    over_seeds,
    paper_sgd,
    points,
)
from featrace.jobs.reproduce.trained import TrainedClaim, Training

_APART, _OVERLAPPING = ((9, 22), (12, 19)), (15, 16)
_PAIRS = (*_APART, _OVERLAPPING)
_ARMS = {"none": "no augmentation", "crop": "random crop", "jitter": "row jitter"}
# "About the same": within three points of the accuracy with no row at all.
_SAME = 0.03
# "Almost all values of p": up to this one. The largest of them is checked.
_ALMOST_ALL = 0.9

# Model, training and test images, recipe, values of p besides 0, and seeds.
_SCALES = {
    "smoke": ("pooled", 64, 64, {"epochs": 1}, (0.5, 0.9), 2),
    "laptop": ("pooled", 10_000, 2_000, {"epochs": 4, "batch_size": 64}, (0.5, 0.8), 14),
    "paper": (
        "resnet20",
        10_000,
        2_000,
        paper_sgd(120, (40, 80), 0.005),
        (0.2, 0.4, 0.6, 0.8, 0.9, 0.95),
        5,
    ),
}
_SETTINGS = {
    "laptop": "Four convolutions and an average over positions in place of ResNet20, and 4 "
    "one-cycle epochs in place of 120; all cats and dogs; p = 0, 0.5 and 0.8. The 14 seeds were "
    "fixed beforehand: they detect a gain of 0.7 standard deviations four times in five.",
    "paper": "As published, with 5 seeds.",
}


def _plan(scale: Scale, seed: int) -> list[Training]:
    model, n_train, n_test, recipe, shares, n_seeds = _SCALES[scale]
    # With no row in any image, the pairs do not differ and jitter does nothing.
    arms = [(_PAIRS[0], 0.0, "none"), (_PAIRS[0], 0.0, "crop"), *product(_PAIRS, shares, _ARMS)]
    return [
        Training(
            model, 28, n_train, n_test, recipe, run, {"rows": rows, "p": p, "augmentation": arm}
        )
        for run, (rows, p, arm) in product(range(seed, seed + n_seeds), arms)
    ]


def _judge(runs: pd.DataFrame, scale: Scale) -> Finding:
    def table(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.pivot(index=["p", "seed"], columns="augmentation", values="accuracy")

    clean = table(runs[runs["p"] == 0]).assign(jitter=lambda clean: clean["none"])
    marked = {pair: table(rows) for pair, rows in runs[runs["p"] > 0].groupby("rows")}
    apart = pd.concat([marked[pair] for pair in _APART])
    harm = clean["none"].droplevel("p") - apart["none"].groupby("seed").mean()
    checks = [over_seeds("accuracy lost to the row with no augmentation", harm, 0, premise=True)]
    sentences = [f"With the rows apart and no augmentation, they cost {points(harm)} points."]
    for pair in _APART:
        gain = marked[pair].sub(marked[pair]["none"], axis=0)
        checks += [
            over_seeds(f"gain from {_ARMS[arm]} at {pair}", gain[arm], low=0)
            for arm in ("jitter", "crop")
        ]
        sentences.append(
            f"At {pair} row jitter gains {points(gain['jitter'])} "
            f"and random crop {points(gain['crop'])}."
        )
    lead = apart["crop"] - apart["jitter"]
    checks.append(over_seeds("lead of random crop over row jitter, rows apart", lead, low=0))
    hardest = runs.loc[runs["p"] <= _ALMOST_ALL, "p"].max()
    lost = clean.droplevel("p") - marked[_OVERLAPPING].xs(hardest)
    checks += [
        over_seeds(f"accuracy lost with {_ARMS[arm]} at {_OVERLAPPING}", lost[arm], high=_SAME)
        for arm in ("jitter", "crop")
    ]
    sentences.append(
        f"At {_OVERLAPPING} and p = {hardest:g}, the row costs {points(lost['jitter'])} with "
        f"jitter and {points(lost['crop'])} with crop, against {points(lost['none'])} with neither."
    )
    panels = [_panel(pair, pd.concat([clean, marked[pair]])) for pair in _PAIRS]
    return Finding(" ".join(sentences), checks, panels, _SETTINGS.get(scale, ""))


def _panel(pair: tuple[int, int], accuracy: pd.DataFrame) -> Panel:
    return Panel(
        f"Cat row {pair[0]}, dog row {pair[1]}",
        "share p of images with the row",
        "accuracy on clean test images",
        [mean_series(label, accuracy[arm], "p") for arm, label in _ARMS.items()],
        "Means, with one standard deviation over seeds.",
    )


CLAIM = TrainedClaim(
    name="spurious-row",
    source="Shen et al. 2022, section 5.1 and Figure 2",
    expected="With a spurious row in cats and dogs, row jitter raises test accuracy even where the "
    "classes' rows stay apart, and random crop raises it more. Where they overlap, accuracy with "
    "either stays about the same for almost all p.",
    choices="The text gives no batch size (128 here, and 64 at laptop scale) or values of p, and "
    'does not say whether pixels are clipped to 0..255, as they are here. "About the same" is '
    'read as within three points, and "almost all p" as up to 0.9.',
    experiment="spurious_row",
    plan=_plan,
    judge=_judge,
    cifar_scales=("smoke", "laptop", "paper"),
)
