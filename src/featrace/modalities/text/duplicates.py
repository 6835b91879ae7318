"""Texts that are equal but for case and punctuation, or that share most of their word pairs."""

import re
import unicodedata
from itertools import pairwise

import numpy as np
import pandas as pd
from datasketch import MinHash, MinHashLSH

from featrace.arrays import Array
from featrace.data.duplicates import NearDuplicates
from featrace.data.links import Links

# Jaccard similarities. One word can turn a short text's meaning, so more is asked of those.
_SHORT, _LONG, _CONFIRMED = 0.85, 0.5, 0.95
_LEAST_WORDS, _LONG_WORDS = 8, 30
_PERMUTATIONS, _BANDS = 96, (32, 3)
_MOST_COMPARED, _BATCH = 20, 2000


def normalised(text: str) -> list[str]:
    """Its words. Symbols such as emoji count too, since they can be all that a text says."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return [own for own in re.findall(r"\w+|\S", folded) if unicodedata.category(own[0])[0] != "P"]


def near_texts(texts: pd.DataFrame, rows: Array) -> NearDuplicates:
    """A pair of texts repeats another only if each field does."""
    words = [[normalised(text) for text in fields] for fields in texts.iloc[rows].to_numpy()]
    firsts: dict[str, int] = {}
    links, distinct = [], []
    for place, fields in enumerate(words):
        key = "\n".join(" ".join(own) for own in fields)
        if (first := firsts.setdefault(key, place)) != place and key.strip():
            links.append((place, first, 1.0))
        elif sum(map(len, fields)) >= _LEAST_WORDS:
            distinct.append(place)
    index = MinHashLSH(num_perm=_PERMUTATIONS, params=_BANDS)
    for start in range(0, len(distinct), _BATCH):
        places = distinct[start : start + _BATCH]
        shingles = [[s.encode() for own in words[p] for s in _shingles(own)] for p in places]
        for place, signature in zip(
            places, MinHash.bulk(shingles, num_perm=_PERMUTATIONS), strict=True
        ):
            for other in sorted(index.query(signature))[-_MOST_COMPARED:]:
                if similarity := _similarity(words[place], words[other]):
                    links.append((place, other, similarity))
            index.insert(place, signature)
    first_ends, second_ends, similarities = np.reshape(links, (-1, 3)).T
    found = Links(first_ends.astype(int), second_ends.astype(int), similarities)
    return NearDuplicates(found.among(rows), _CONFIRMED)


def _shingles(words: list[str]) -> set[str]:
    return {f"{first} {second}" for first, second in pairwise(["", *words, ""])}


def _similarity(first: list[list[str]], second: list[list[str]]) -> float:
    """The least of the fields', or 0 if any falls short."""
    least = 1.0
    for one, other in zip(first, second, strict=True):
        own, theirs = _shingles(one), _shingles(other)
        least = min(least, similarity := len(own & theirs) / len(own | theirs))
        if similarity < (_LONG if min(len(one), len(other)) >= _LONG_WORDS else _SHORT):
            return 0.0
    return least
