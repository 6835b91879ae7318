"""Finds and seeds the random generators that a user's transform keeps for itself.

The transforms of MONAI and Albumentations do not draw from the global generators. Every DataLoader
worker starts from the same copy of their state, so unseeded they repeat their draws in each worker
and in each epoch.
"""

import inspect
import random
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice

import numpy as np
import torch

OwnGenerator = random.Random | np.random.RandomState | np.random.Generator | torch.Generator

# A transform may refer to a whole dataset, so the search is bounded. It takes the nearest first.
_MOST_OBJECTS = 5000
_MOST_ITEMS = 200
_LEAVES = str | bytes | int | float | np.ndarray | torch.Tensor | type | None


def own_generators(function: object) -> list[OwnGenerator]:
    """The generators among the attributes, closures and globals that `function` can reach."""
    found: list[OwnGenerator] = []
    visited: dict[int, object] = {}
    waiting = deque([function])
    while waiting and len(visited) < _MOST_OBJECTS:
        item = waiting.popleft()
        if id(item) in visited or isinstance(item, _LEAVES) or inspect.ismodule(item):
            continue
        visited[id(item)] = item
        if isinstance(item, random.SystemRandom):  # It has no state, and never repeats.
            continue
        if isinstance(item, OwnGenerator):
            found.append(item)
        else:
            waiting.extend(islice(_parts(item), _MOST_ITEMS))
    return found


@contextmanager
def seeded_own(generators: Sequence[OwnGenerator], seed: int) -> Iterator[None]:
    """Give each generator a seed of its own, and put its state back afterwards."""
    with ExitStack() as stack:
        for place, generator in enumerate(generators):
            own_seed = np.random.SeedSequence([seed, place]).generate_state(1)[0]
            stack.callback(_reseed(generator, int(own_seed)))
        yield


def _parts(item: object) -> Iterator[object]:
    if isinstance(item, dict):
        yield from item.values()
    elif isinstance(item, list | tuple):
        yield from item
    elif isinstance(item, partial):
        yield from (item.func, item.args, item.keywords)
    elif inspect.ismethod(item):
        yield from (item.__self__, item.__func__)
    elif inspect.isfunction(item):
        yield from (item.__defaults__, item.__kwdefaults__)
        yield from (item.__globals__.get(name) for name in item.__code__.co_names)
        for cell in item.__closure__ or ():
            try:
                yield cell.cell_contents
            except ValueError:  # The variable has no value yet.
                continue
    else:
        yield from getattr(item, "__dict__", {}).values()
        # MONAI keeps its generator on a base class.
        for kind in type(item).__mro__:
            yield from (value for value in vars(kind).values() if isinstance(value, OwnGenerator))
        yield inspect.getattr_static(item, "forward", None)
        yield inspect.getattr_static(item, "__call__", None)


def _reseed(generator: OwnGenerator, seed: int) -> Callable[[], object]:
    """Seed `generator` in place, and return what undoes that."""
    undo: Callable[[], object]
    if isinstance(generator, random.Random):
        undo = partial(generator.setstate, generator.getstate())
        generator.seed(seed)
    elif isinstance(generator, torch.Generator):
        undo = partial(generator.set_state, generator.get_state())
        generator.manual_seed(seed)
    elif isinstance(generator, np.random.RandomState):
        undo = partial(generator.set_state, generator.get_state())
        generator.seed(seed)
    else:
        bits = generator.bit_generator
        undo = partial(setattr, bits, "state", bits.state)
        bits.state = type(bits)(seed).state
    return undo
