"""Whether a group of training samples was learned, or only memorised.

Both look the same in training, so the verdict rests on the probe's group of the same name.
"""

import math
from dataclasses import dataclass

import pandas as pd

from featrace.training.tracker.findings import wilson
from featrace.training.tracker.history import History, Row

_FITTED = 0.9
# Half of what training shows must carry over to new samples: of the lead over chance in accuracy,
# and of the margin.
_CARRIED = 0.5
_Z = 1.96


@dataclass(frozen=True)
class GroupVerdict:
    """`verdict` is learned, partly learned, memorised, not learned or undetermined.

    `margin_share` is the mean held-out margin over the mean training margin.
    """

    name: str
    size: int
    training_accuracy: float
    held_out_accuracy: float | None
    margin_share: float | None
    verdict: str
    reason: str


@dataclass(frozen=True)
class _Group:
    name: str
    size: int
    accuracy: float
    margin: float
    probe: Row | None

    def margin_share(self, errors: float = 0) -> float:
        """The estimate, moved by so many standard errors. NaN if there is none."""
        if self.probe is None or "margin" not in self.probe or not self.margin > 0:
            return math.nan
        return float((self.probe["margin"] + errors * self.probe["margin_error"]) / self.margin)


def group_verdicts(history: History, samples: pd.DataFrame) -> list[GroupVerdict]:
    """One for each of the training groups, at the end of the latest epoch."""
    if "group" not in samples or not history.epochs:
        return []
    began = history.epochs[-2]["step"] if len(history.epochs) > 1 else 0
    probed = {
        row["feature"]: row
        for row in history.race
        if row["kind"] == "group" and row["step"] > began
    }
    latest = pd.DataFrame(
        {
            "right": history.statistics["right_since"] > 0,
            "margin": history.statistics["last_margin"],
        }
    ).groupby(samples["group"].to_numpy())
    means, sizes = latest.mean(), latest.size()
    groups = [
        _Group(name, int(size), float(right), float(margin), probed.get(name))
        for (name, right, margin), size in zip(means.itertuples(), sizes, strict=True)
    ]
    # A network that has fitted its data has larger margins there in every group.
    shares = [group.margin_share() for group in groups]
    usual = min(max((share for share in shares if share > 0), default=1), 1)
    line = 1 - (1 - _CARRIED) * (1 - 1 / history.n_classes)
    return [
        GroupVerdict(
            group.name,
            group.size,
            group.accuracy,
            group.probe["strength"] if group.probe else None,
            group.margin_share(),
            *_judge(group, line, usual),
        )
        for group in groups
    ]


def _judge(group: _Group, line: float, usual_share: float) -> tuple[str, str]:
    """The verdict and its reason. `line` is the accuracy halfway from chance to perfect."""
    if group.probe is None:
        return "undetermined", (
            "No held-out samples of it were measured in the latest epoch. Give a probe whose "
            "probe_groups have this name."
        )
    accuracy, size = group.probe["strength"], group.probe["n"]
    low, high = wilson(accuracy, size, _Z)
    figures = f"{group.accuracy:.0%} right in training, and {accuracy:.0%} of {size:,} held out."
    if high < line:
        return "memorised" if group.accuracy >= _FITTED else "not learned", figures
    if low <= line:
        return "undetermined", f"{figures} More held-out samples would tell that from {line:.0%}."
    if group.margin_share(_Z) < _CARRIED * usual_share:
        return "partly learned", (
            f"{figures} But new samples get only {group.margin_share():.0%} of the training "
            "margin, so most of that is memorised."
        )
    return "learned", figures
