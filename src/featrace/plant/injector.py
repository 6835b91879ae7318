"""Cue injectors: `(images, generator) -> images`, on float (N, 3, H, W) in 0..255.

The caller rounds and clips. What all affected images share is drawn once a call.
"""

from collections.abc import Callable

from numpy.random import Generator

from featrace.arrays import Array

Injector = Callable[[Array, Generator], Array]
