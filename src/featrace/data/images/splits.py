"""Which names mean train, validation and test."""

import re
from functools import lru_cache

SPLITS = ("train", "validation", "test")
_WORDS = {
    "train": "train|training|trainval",
    "validation": "val|valid|validation|dev|eval|evaluation",
    "test": "test|testing|holdout",
}
_FILLER = r"set|data|dataset|images?|imgs?|list\d*|\d+"
_QUALIFIER = "public|private|final"
_DIVIDING = re.compile(r"(?i)(list_)?((eval_)?partition|(data_|train_?(val_?)?test_)?split)s?")
_VARIANT = re.compile(r"(?i)(^|[_\- ])(id|ood|iid|extra|aug\w*|old)([_\-. ]|$)")


@lru_cache(maxsize=4096)
def split_named(name: str) -> str | None:
    """The split that a name such as Train, seg_test, val2017 or x_train may stand for."""
    for split, words in _WORDS.items():
        if re.fullmatch(rf"(?i)(.*[_\- ]|{_QUALIFIER})?({words})({_FILLER}|[_\- ].*)?", name):
            return split
    return None


def plain_split(name: str) -> str | None:
    """The split of a name that can mean nothing else: test_images, but not "test tube"."""
    for split, words in _WORDS.items():
        before, after = rf"(({_FILLER}|{_QUALIFIER})[_\- ]?)?", rf"([_\- ]?({_FILLER}))?"
        if re.fullmatch(rf"(?i){before}({words}){after}", name):
            return split
    return None


def split_of_file(name: str) -> str | None:
    """The split that a file's own name speaks of, as train.csv or val-00001.parquet does."""
    return None if gives_every_split(name) else split_named(_stem(name))


def is_variant(name: str) -> bool:
    """True for ood_val or train_extra: a set of its own, and no part of the split it names."""
    return bool(_VARIANT.search(name))


def gives_every_split(name: str) -> bool:
    """True for a file such as list_eval_partition.txt or train_test_split.csv."""
    return bool(_DIVIDING.fullmatch(_stem(name)))


def _stem(name: str) -> str:
    return name.rpartition("/")[2].partition(".")[0]


def spoken(split: str) -> str:
    return split.replace("train", "training")
