"""What a claim is: its source, what the paper says, a test fixed beforehand, and a figure."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from numpy.typing import ArrayLike
from scipy.special import stdtrit

Scale = Literal["smoke", "laptop", "paper"]
Axis = Literal["linear", "log"]
Verdict = Literal["holds", "differs", "inconclusive", "not-run"]
# paper: a test of what a paper says. chosen-setting: the same, in a setting that was picked for its
# result. own-theory: a check of featrace's theory. rereading: the authors' own curves, read again.
Evidence = Literal["paper", "chosen-setting", "own-theory", "rereading"]
Outcome = Literal["passes", "fails", "inconclusive"]

# The greatest chance that sampling error alone makes a claim hold, or makes it differ.
_RISK = 0.05


@dataclass(frozen=True)
class Check:
    """One part of a claim's test: that `low <= value <= high`. NaN fails.

    A mean over `seeds` gives its `standard_error`, and must then clear a bound by more than
    sampling error, to pass or to fail. A `premise` is what the claim assumes of the setting: where
    it does not pass, the run says nothing for or against the claim.
    """

    what: str
    value: float
    low: float = -math.inf
    high: float = math.inf
    standard_error: float | None = None
    seeds: int | None = None
    premise: bool = False

    @property
    def passed(self) -> bool:
        if self.seeds is None:
            return bool(self.low <= self.value <= self.high)
        # Strictly, or else a gain of exactly 0 in every seed would count as a gain.
        reach = self._reach(_RISK)
        return bool(self.low + reach < self.value < self.high - reach)

    def outcome(self, among: int = 1) -> Outcome:
        """Any one of a claim's uncertain checks can refute it, so the `among` share the risk.

        Passing needs no such care, because a claim holds only if all of them pass.
        """
        if self.passed:
            return "passes"
        reach = self._reach(_RISK / max(among, 1))
        if self.low - reach <= self.value <= self.high + reach:
            return "inconclusive"
        return "fails"

    def _reach(self, risk: float) -> float:
        """The distance from the value to Student's one-sided bound."""
        if self.standard_error is None or self.seeds is None:
            return 0.0
        return float(stdtrit(self.seeds - 1, 1 - risk)) * self.standard_error


@dataclass(frozen=True, eq=False)
class Series:
    """A line or a set of points. `spread` is drawn as error bars of y +- spread.

    `x` holds numbers, or names for a categorical axis. Series with one `colour` (an index into the
    palette) belong together, as theory and simulation do. An empty label stays out of the legend.
    """

    label: str
    x: ArrayLike
    y: ArrayLike
    spread: ArrayLike | None = None
    style: Literal["line", "dashed", "points", "linked"] = "line"
    colour: int | None = None


@dataclass(frozen=True, eq=False)
class Heatmap:
    """Values `z` (len(y), len(x)) on a grid, drawn behind a panel's series."""

    label: str
    x: ArrayLike
    y: ArrayLike
    z: ArrayLike


@dataclass(frozen=True, eq=False)
class Panel:
    """One plot as data, so that the report can draw it from the run alone."""

    title: str
    xlabel: str
    ylabel: str
    series: Sequence[Series] = ()
    caption: str = ""
    xscale: Axis = "linear"
    yscale: Axis = "linear"
    heatmap: Heatmap | None = None


@dataclass(frozen=True, eq=False)
class Finding:
    """What a test found.

    measured: one or two sentences with the figures that decide it.
    setting: the sizes, seeds and departures from the paper that they were measured with.
    errata: slips in the source that were mended before the claim was judged.
    """

    measured: str
    checks: Sequence[Check]
    panels: Sequence[Panel]
    setting: str = ""
    errata: Sequence[str] = ()

    @property
    def outcomes(self) -> list[Outcome]:
        among = sum(check.seeds is not None and not check.premise for check in self.checks)
        return [check.outcome(among) for check in self.checks]

    @property
    def verdict(self) -> Verdict:
        if all(check.passed for check in self.checks):
            return "holds"
        premises_met = all(check.passed for check in self.checks if check.premise)
        if premises_met and "fails" in self.outcomes:
            return "differs"
        return "inconclusive"


@dataclass(frozen=True)
class Statement:
    """What every kind of claim says of itself.

    expected: the claim, in our words.
    choices: which settings the source leaves open, and how ours were chosen.
    evidence: what its verdict is evidence of.
    """

    name: str
    source: str
    expected: str
    choices: str
    evidence: Evidence = field(default="paper", kw_only=True)


@dataclass(frozen=True)
class Claim(Statement):
    """A claim about one of the papers' own models. `test(scale, seed)` needs no data or torch."""

    test: Callable[[Scale, int], Finding]
