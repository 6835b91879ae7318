"""The representations whose columns are each tested against the class."""

from collections.abc import Callable

from featrace.data.dataset import Dataset
from featrace.represent.headers import headers
from featrace.represent.representation import Representation

# Each gives None for a dataset that lacks what it reads.
TESTED: list[Callable[[Dataset], Representation | None]] = [
    headers,
]


def tested_representations(dataset: Dataset) -> list[Representation]:
    made = (represent(dataset) for represent in TESTED)
    return [representation for representation in made if representation is not None]
