"""Embeddings in which attributes are tied to the class, with the truth beside them."""

import numpy as np


def tied_embeddings(
    sizes, shares=(0.05,), seed=0, subject=4.0, strength=9.0, width=48, n_sides=None
):
    """Features, labels, and for each share a row of sides. A share of None is no tie."""
    generator = np.random.default_rng(seed)
    count, labels = len(sizes), np.repeat(np.arange(len(sizes)), sizes)
    n_sides = n_sides or count
    # The directions are the same for every seed, so that another seed is a test set.
    ways = np.linalg.qr(np.random.default_rng(99).normal(size=(width, width)))[0] / np.sqrt(2)
    features = generator.normal(size=(len(labels), width)) + subject * ways[labels]
    sides = []
    for index, share in enumerate(shares):
        side = generator.integers(n_sides, size=len(labels))
        if share is not None:
            moved = generator.random(len(labels)) < share
            side = (labels + moved * generator.integers(1, n_sides, len(labels))) % n_sides
        features += strength * ways[count + index * n_sides + side]
        sides.append(side)
    return features.astype(np.float32), labels, np.array(sides)


def with_wrong_labels(labels, share, seed=0):
    generator, count = np.random.default_rng(seed), labels.max() + 1
    wrong = generator.random(len(labels)) < share
    return (labels + wrong * generator.integers(1, count, len(labels))) % count
