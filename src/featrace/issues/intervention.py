"""Ways of making a spurious feature say nothing of the class.

The evaluator measures the accuracy that a model loses under one, and mitigations are made of them.
Where `mitigate` is false, the feature is only measured, and the model may keep it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from featrace.arrays import Array

# From every row's label to its score as a counter-example: above zero for one, NaN if unknown.
CounterExamples = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Exclusion:
    """Leaves out the affected samples."""

    mitigate: bool = True


@dataclass(frozen=True, eq=False)
class Edit:
    """Changes the samples. The transforms are the modality's own, and only its editor runs them.

    shuffle: gives each sample the feature of another, whatever its class. remove: takes it out.
    exact: it leaves no trace of the feature.
    degrades: it harms a sample in itself, so it is compared with a shuffle within each class.
    """

    shuffle: Any
    remove: Any = None
    exact: bool = False
    degrades: bool = False
    mitigate: bool = True


@dataclass(frozen=True, eq=False)
class Reweighting:
    """Gives each class's counter-examples as much weight as its typical samples.

    counter_examples: a rule that is already fitted. It is given the labels only to apply it.
    search_again: repeats the whole search on the labels that are not hidden, for cross-fitting.
        None if no row's own label went into the rule that scores it.
    edit: measures the effect where counter-examples are too few to do so.
    swap: an edit that takes the feature out too, from which a mitigation can be made.
    """

    counter_examples: CounterExamples
    search_again: Callable[[Array], CounterExamples] | None = None
    edit: Edit | None = None
    swap: Edit | None = None
    mitigate: bool = True


Intervention = Exclusion | Edit | Reweighting
