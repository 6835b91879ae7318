"""Takes words out of a text, and puts them into another."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MASK, SHUFFLE = NAMES = "mask_words", "shuffle_words"
# The share of the texts of every class into which the shuffle puts the words.
INSERTED = 0.1


def phrase_pattern(phrases: Sequence[str]) -> str:
    """Matches each as a whole, in any case and spacing."""
    longest_first = sorted(phrases, key=lambda own: (-len(own), own))
    options = [r"\s+".join(map(re.escape, own.split())) for own in longest_first]
    return rf"(?i:(?<!\w)(?:{'|'.join(options)})(?!\w))"


@dataclass(frozen=True)
class Words:
    """What a regular expression matches."""

    pattern: str

    def masked(self, text: str) -> str:
        return re.sub(rf"[ ]?(?:{self.pattern})", "", text).strip()

    def moved(self, text: str, donor: str) -> str:
        """`text` with the donor's matches in place of its own, about as far into it."""
        text, found = self.masked(text), list(re.finditer(self.pattern, donor))
        if not found:
            return text
        words = text.split(" ")
        before, after = donor[: found[0].start()].count(" "), donor[found[-1].end() :].count(" ")
        place = min(before, len(words)) if before <= after else max(len(words) - after, 0)
        return " ".join([*words[:place], *(own[0] for own in found), *words[place:]]).strip()


@dataclass(frozen=True)
class Masking:
    """A mitigation. Each text loses its matches, and at the rate `inserted` gains a donor's."""

    words: tuple[Words, ...]
    inserted: float = 0.0

    def __call__(self, text: str, donors: Sequence[Sequence[str]], rng: np.random.Generator) -> str:
        """`donors` has, for each of `words`, texts in which it occurs."""
        for own, examples in zip(self.words, donors, strict=True):
            gains = len(examples) and rng.random() < self.inserted
            text = own.moved(text, examples[int(rng.integers(len(examples)))] if gains else "")
        return text
