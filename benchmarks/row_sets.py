"""The guard's texts and tables, with nothing planted. Their pages in docs/ credit them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from guard_sets import DATA
from sklearn.datasets import load_breast_cancer, load_wine

Arguments = dict[str, Any]


def _lines(path: str) -> list[str]:
    return (DATA / path).read_bytes().decode(errors="replace").removesuffix("\n").split("\n")


def _texts(table: pd.DataFrame, *columns: str, label: str = "label") -> Arguments:
    return {"images": table, "text_column": columns or "text", "label_column": label}


def isot() -> Arguments:
    parts = [
        pd.read_csv(DATA / f"isot/{name}_sample.csv", index_col=0).assign(label=name.lower())
        for name in ("True", "Fake")
    ]
    return _texts(pd.concat(parts))


def hateval() -> Arguments:
    def part(split: str) -> pd.DataFrame:
        text, label = (_lines(f"hateval/datasets/hate/{split}_{n}.txt") for n in ("text", "labels"))
        names = [("not-hate", "hate")[int(own)] for own in label]
        return pd.DataFrame({"text": text, "label": names, "split": split})

    return _texts(pd.concat(map(part, ("train", "val", "test"))))


def snli() -> Arguments:
    table = pd.read_csv(DATA / "snli/PVI/bert-base-cased_snli_hypothesis_test.csv")
    names = table["label"].map({0: "entailment", 1: "neutral", 2: "contradiction"})
    return _texts(table[["premise", "hypothesis"]].assign(label=names), "premise", "hypothesis")


def imdb_pairs() -> Arguments:
    table = pd.read_csv(DATA / "imdb/sentiment/combined/paired/test_paired.tsv", sep="\t")
    return _texts(table[["Sentiment", "Text"]], "Text", label="Sentiment")


def imdb_revised() -> Arguments:
    """The original reviews, tested on others that were edited to the opposite sentiment."""
    train, test = (DATA / f"imdb/sentiment/{name}.tsv" for name in ("orig/train", "new/test"))
    return {"images": train, "test": test, "text_column": "Text", "label_column": "Sentiment"}


def sentences(train: str, test: str) -> Arguments:
    rows = [
        (*line.split(" ", 1), split)
        for split, name in (("train", train), ("test", test))
        for line in _lines(f"sentences/data/{name}")
    ]
    return _texts(pd.DataFrame(rows, columns=["label", "text", "split"]))


def banking77() -> Arguments:
    train, test = (DATA / f"banking77/banking_data/{name}.csv" for name in ("train", "test"))
    return {"images": train, "test": test, "text_column": "text", "label_column": "category"}


def titanic(*without: str) -> Arguments:
    table = pd.read_csv(DATA / "titanic/titanic3.csv", decimal=",").drop(columns=list(without))
    return {"images": table, "label_column": "survived"}


def bank_dated() -> Arguments:
    """The tenth is shuffled and has no year, but the national count of employees gives it."""
    table = pd.read_csv(DATA / "bank/bank-additional.csv", sep=";")
    employed = table["nr.employed"]
    years = np.select([employed > 5150, employed > 5010], ["2008", "2009"], "2010")
    return _table(table.assign(date=pd.to_datetime(years + table["month"], format="%Y%b")), "y")


def _table(source: Any, label: str) -> Arguments:
    return {"images": source, "label_column": label}


# Each set's arguments, and the words that the titles of its first three findings must hold.
# With no words the set is ordinary.
ROW_SETS: dict[str, tuple[str, Callable[[], Arguments], tuple[str, ...]]] = {
    "isot": ("text", isot, ("(Reuters)", "subject")),
    "hateval": ("text", hateval, ("#buildthatwall",)),
    "snli": ("text", snli, ("hypothesis",)),
    "imdb-pairs": ("text", imdb_pairs, ("with and without an edit",)),
    "trec": ("text", lambda: sentences("TREC.train.all", "TREC.test.all"), ()),
    "sst2": ("text", lambda: sentences("stsa.binary.train", "stsa.binary.test"), ()),
    "banking77": ("text", banking77, ()),
    "titanic": ("table", titanic, ("boat", "body")),
    "titanic-fixed": ("table", lambda: titanic("boat", "body"), ()),
    "bank": ("table", lambda: _table(DATA / "bank/bank-additional.csv", "y"), ()),
    "bank-dated": ("table", bank_dated, ("drift",)),
    "penguins": ("table", lambda: _table(DATA / "penguins.csv", "species"), ()),
    "wine": ("table", lambda: _table(load_wine(as_frame=True).frame, "target"), ()),
    "cancer": ("table", lambda: _table(load_breast_cancer(as_frame=True).frame, "target"), ()),
}
