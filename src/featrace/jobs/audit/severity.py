"""How severe a finding is. This is the only place that decides it."""

from typing import TYPE_CHECKING, Literal, get_args

from featrace.issues.issue import NEVER, Scale

if TYPE_CHECKING:
    from featrace.evaluate.effects import Effect

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

# The balanced accuracy that a finding must cost, or overstate.
COST = Scale(medium=0.01, high=0.05)


def severity_of(
    effect: "Effect | None", extent: float, scale: Scale, accuracy_cost: float | None
) -> Severity:
    """By the measured `effect` on the model. Without one, by the worse of extent and cost."""
    if effect is None or effect.loss is None:
        return min(_rated(extent, scale), _rated(accuracy_cost or 0, COST), key=SEVERITIES.index)
    if effect.used == "yes":
        return _rated(effect.loss.value, COST)
    if effect.used == "no":
        return "low"
    return _rated(effect.loss.interval[1], Scale(medium=COST.high, high=NEVER))


def is_worse(severity: str, than: str) -> bool:
    return get_args(Severity).index(severity) < get_args(Severity).index(than)


def _rated(value: float, scale: Scale) -> Severity:
    if value >= scale.high:
        return "high"
    return "medium" if value >= scale.medium else "low"
