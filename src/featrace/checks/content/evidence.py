"""The words for a spurious feature that is part of the samples' content."""

from dataclasses import asdict, dataclass

import numpy as np

from featrace.arrays import Array
from featrace.checks.content.background import BackgroundBaseline
from featrace.checks.content.candidate import Origin
from featrace.checks.content.naming import Naming
from featrace.checks.content.sides import Rule, Sides
from featrace.checks.content.signs import Signs
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.issues.feature import Feature
from featrace.issues.issue import Gallery, Issue, Statement, spread
from featrace.issues.words import class_list, joined, percent, quoted

# A class needs so many counter-examples before reweighting has enough to learn from, and is advised
# to have the larger of this share and that number.
_ENOUGH = 12
_ADVISED_SHARE, _ADVISED = 0.05, 30
_CLASSES_SHOWN = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Content(Feature):
    """It counts as present on the side of the class `target`.

    signs: None unless the search found it.
    """

    origin: Origin
    rule: Rule
    classes: Array
    target: int
    signs: Signs | None
    background: BackgroundBaseline | None
    naming: Naming | None

    def presence(self, issue: Issue | None, labels: Array) -> Array:
        sides = self.rule(labels)
        return np.asarray(np.where(sides.side == self.target, 1, -1) * np.abs(sides.against))

    def counter_examples(self, labels: Array) -> Array:
        return self.rule(labels).against

    def particulars(self, dataset: Dataset) -> dict[str, object]:
        naming = None
        if self.naming:
            words = {dataset.classes[label]: word for label, word in self.naming.words.items()}
            naming = asdict(self.naming) | {"words": words}
        about = {
            "classes": dataset.class_names(self.classes),
            "in_background": self.in_background,
            "signs": self.signs,
            "background": self.background,
            "naming": naming,
        }
        return {"content": about}

    def explain(self, issue: Issue, dataset: Dataset) -> Statement:
        known = dataset.with_labels_of(dataset.rows_of(TRAIN, VALIDATION)).labels
        sides = self.rule(known)
        rows = np.flatnonzero(sides.odd)
        rows = rows[np.argsort(-sides.against[rows], kind="stable")]
        # The title and the galleries take first the classes that the action names, and then those
        # with the most counter-examples.
        counts = np.bincount(known[rows], minlength=len(dataset.classes))[self.classes]
        wanted = self._to_collect(sides, dataset)
        unnamed = [quoted(dataset.classes[label]) not in wanted for label in self.classes]
        order = self.classes[np.lexsort(np.array([-counts, unnamed]))].tolist()
        shown = order[:_CLASSES_SHOWN]
        return Statement(
            title=self._title(order, dataset),
            details=self._details(len(rows), len(sides.examined), dataset),
            action=f"Collect {wanted or f'more {dataset.noun}s like the counter-examples'}.",
            step="recollect" if wanted else "rebalance",
            certainty=self.certainty,
            cost="A model that relies on this fails where it does not hold.",
            rows=rows,
            galleries=tuple(g for k in shown for g in self._galleries(k, sides, rows, dataset)),
        )

    def _title(self, order: list[int], dataset: Dataset) -> str:
        names = f": {self.name.rpartition(': ')[2]}" if self.naming else ""
        if self.in_background:
            return f"The background gives the class away{names}"
        if self.naming:
            return f"Something beside the subject gives the class away{names}"
        tells = "tells" if self.certainty == "confirmed" else "may tell"
        return f"Something beside the subject {tells} {class_list(order, dataset)} apart"

    def _details(self, n_against: int, n_examined: int, dataset: Dataset) -> str:
        said = []
        if self.naming:
            words = self.naming.words.items()
            pairs = [f"{quoted(dataset.classes[label])} with {word}" for label, word in words]
            said.append(f"More often than the other classes, the data show {joined(pairs, 6)}.")
        said.append(
            f"{n_against:,} of {n_examined:,} {dataset.noun}s ({percent(n_against / n_examined)}) "
            "are counter-examples."
        )
        if self.origin == "attribute":
            said.append("A vision-language model scored a sample, and a linear probe the rest.")
        if self.signs:
            said.append(
                "They look like another class to a model that has only begun to learn, yet their "
                "own class can be learned, so their labels are not at fault."
            )
        if self.background and self.in_background:
            right, chance = percent(self.background.accuracy), percent(self.background.chance)
            said.append(
                f"From the background alone, the class is guessed {right} of the time, against "
                f"{chance} by chance."
            )
        return " ".join(said)

    def _to_collect(self, sides: Sides, dataset: Dataset) -> str:
        """What the classes with too few counter-examples need, or "" if none has too few."""
        rows = dataset.rows_of(TRAIN)
        sizes = np.bincount(dataset.labels[rows], minlength=len(dataset.classes))
        # A background probe's mistakes are mostly backgrounds that say nothing, not other ones.
        have = np.bincount(
            dataset.labels[rows], sides.odd[rows] & (self.origin != "background"), len(sizes)
        )
        if not (short := [label for label in self.classes.tolist() if have[label] < _ENOUGH]):
            return ""
        lacking = np.maximum(_ADVISED, _ADVISED_SHARE * sizes[short]) - have[short]
        classes = class_list(short, dataset)
        if len(short) > 1:
            classes = "each class" if len(short) == len(dataset.classes) else f"each of {classes}"
        how = "against other backgrounds" if self.in_background else "like the counter-examples"
        count = int(10 * np.ceil(lacking.mean() / 10))
        return f"about {count} more {dataset.noun}s of {classes}, {how}"

    def _galleries(self, label: int, sides: Sides, odd: Array, dataset: Dataset) -> list[Gallery]:
        name, own = quoted(dataset.classes[label]), dataset.labels == label
        words = self.naming.words if self.naming else {}
        usual = f"{name}, with {words[label]}" if label in words else f"{name}, as it mostly is"
        galleries = [
            Gallery(usual, spread(np.flatnonzero(own & (sides.side == label)))),
            Gallery(f"Counter-examples: {name}", odd[own[odd]]),
        ]
        return [gallery for gallery in galleries if len(gallery.rows)]
