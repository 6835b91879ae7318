"""Which texts hold which words."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from featrace.arrays import Array


def word_counts(texts: Iterable[str], least: int) -> tuple[sparse.csr_array, Array]:
    """(texts, words) of 0 and 1, and the words. Each is in at least `least` texts."""
    vectoriser = CountVectorizer(token_pattern=r"[#@]?\w+|^", binary=True, dtype=np.float32)
    counts = sparse.csr_array(vectoriser.fit_transform(texts))
    words = vectoriser.get_feature_names_out()
    kept = np.flatnonzero((counts.sum(axis=0) >= least) & (words != ""))
    return counts[:, kept], words[kept]
