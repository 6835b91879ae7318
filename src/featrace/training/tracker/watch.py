"""When the probe is measured, and how its readings enter the history."""

from collections.abc import Container
from typing import Any

from featrace.errors import InputError
from featrace.training.tracker.history import History
from featrace.training.tracker.probe import Probe, Reading
from featrace.training.tracker.scoring import Scorer

DOUBLING = frozenset(2**power for power in range(40))


class Watch:
    def __init__(
        self, probe: Probe, groups: Any, balanced: bool, steps: Container[int] | None, every: int
    ) -> None:
        if not isinstance(steps, Container | None):
            raise InputError("probe_steps lists steps, such as range(0, 10**9, 100) or [1, 5, 20].")
        self._probe, self._scorer = probe, Scorer(probe.labels, groups, balanced)
        self._steps, self._every = DOUBLING if steps is None else steps, every
        self._readings: dict[int, Reading] = {}
        self.settings = {"probe_size": len(probe.labels), "balanced": balanced}

    def after_step(self, step: int) -> None:
        if step in self._steps:
            self.measure(step)

    def after_epoch(self, epoch: int, step: int) -> None:
        if self._every and epoch % self._every == 0:
            self.measure(step)

    def measure(self, step: int) -> None:
        self._readings[step] = self._probe.read()

    def forget(self) -> None:
        self._readings = {}

    def settle(self, history: History, sigmoid: bool | None) -> None:
        """Fetch the readings from the device. A later one at the same step replaces the earlier.

        `sigmoid` is whether training has shown the model's output to be one probability.
        """
        for step, reading in self._readings.items():
            curve, race = self._scorer.rows(step, self._probe.resolved(reading, sigmoid))
            for rows, new in ((history.probes, [curve]), (history.race, race)):
                while rows and rows[-1]["step"] >= step:
                    rows.pop()
                rows.extend(new)
        self.forget()
