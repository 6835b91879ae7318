"""Fits the weights with which the signs of a content shortcut are weighed.

    python benchmarks/content_fit.py [--write]

Every candidate of the search, in tied and untied sets, is one example. It is a shortcut if its set
is tied and most of its exceptions are true ones. Each source is also scored by weights that were
fitted without it. The seeds are not those of content_quality.py, and Waterbirds' val and test
splits play no part.
"""

import json
import sys
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from content_sets import ANIMALS, STYLES, mislabelled, pool, tied, turned
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from featrace.checks.content import weighing
from featrace.checks.content.search import candidates
from featrace.checks.content.space import space_of
from featrace.data.images import read_images
from featrace.modalities.images.encoding.embedder import Embedder
from featrace.models.backbone import DEFAULT_BACKBONE, find_backbone

FIRST_SEED = 100
SHARES = (0.02, 0.05, 0.1, 0.2, None, None)


@cache
def embedded(source: str) -> pd.DataFrame:
    table = pool(source)
    reader = read_images((list(table["file"]), list(table["label"])), size=16).train.reader
    seen = Embedder(find_backbone(DEFAULT_BACKBONE)).represent(reader, len(table))
    return pd.DataFrame(seen.view("mean"), index=table["file"])


def sets() -> Iterator[tuple[str, pd.DataFrame]]:
    generator = np.random.default_rng(FIRST_SEED)
    faces, pacs = pool("celeba"), pool("pacs")
    designs = [("waterbirds train", ("landbird", "waterbird"), ("land", "water"))] * 5
    designs += [("celeba", ("serious", "smiling"), order) for order in ("mf", "fm") * 2]
    for count in (2, 2, 2, 2, 2, 3, 4):
        drawn = (generator.permutation(names)[:count].tolist() for names in (ANIMALS, STYLES))
        designs.append(("pacs", *drawn))
    seeds = iter(range(FIRST_SEED, sys.maxsize))
    for source, classes, attributes in designs:
        for share in SHARES:
            most = {"pacs": 180, "celeba": 560}.get(source, 700) if share else 340
            most = 112 if share is None and source.startswith("water") else most
            size = int(generator.integers(most // 2, most))
            table = tied(pool(source), classes, attributes, share, size, next(seeds))
            wrong = generator.choice([0, 0, 0.02] if share else [0, 0.05, 0.1])
            yield source, mislabelled(table, wrong, next(seeds))
    for share in (0.05, None) * 2:
        yield "celeba", tied(turned(faces), "mf", ("serious", "smiling"), share, 400, next(seeds))
        yield "pacs", tied(turned(pacs), STYLES[::2], ANIMALS[:2], share, 170, next(seeds))
    for source in ("intel", "neu", "flowers"):
        table = pool(source).assign(exception=False)
        names = table["label"].unique()
        for classes in [names] * 3 + list(combinations(names, 2))[::2]:
            wrong = generator.choice([0, 0.05, 0.1])
            yield source, mislabelled(table[table["label"].isin(classes)], wrong, next(seeds))


def examples() -> pd.DataFrame:
    rows = []
    for number, (source, table) in enumerate(sets()):
        labels, every = pd.factorize(table["label"])[0], np.arange(len(table))
        features = embedded(source).loc[table["file"]].to_numpy()
        truth = table["exception"].to_numpy()
        for found in candidates(space_of(features, labels, every, every, number)):
            about = {"set": number, "source": source, "tied": truth.any(), "judged": False}
            if weighing.can_be_judged(found.signs):
                about |= {"judged": True, "shortcut": truth[found.counter_examples].mean() > 0.5}
            rows.append(about | weighing.terms_of(found.signs))
    return pd.DataFrame(rows)


def fit(table: pd.DataFrame, terms: list[str]) -> pd.Series:
    # In a tied set, a candidate that is mostly wrong may still be the tie, seen dimly.
    table = table[table["judged"] & ((table["shortcut"] == 1) | ~table["tied"])]
    scaler = StandardScaler().fit(table[terms])
    each = 1 / table.groupby("set")["set"].transform("size")
    model = LogisticRegression(C=3).fit(scaler.transform(table[terms]), table["tied"], each)
    slopes = model.coef_[0] / scaler.scale_
    intercept = model.intercept_[0] - slopes @ scaler.mean_
    return pd.Series([intercept, *slopes], ["intercept", *terms])


def main() -> None:
    table = examples()
    terms = list(table.columns.difference(["set", "source", "tied", "judged", "shortcut"]))
    for source, own in table.groupby("source"):
        weights = fit(table[table["source"] != source], terms)
        odds = np.exp(own[terms] @ weights[terms] + weights["intercept"])
        table.loc[own.index, "probability"] = own["judged"] * odds / (1 + odds)
    best = table.groupby(["tied", "source", "set"])["probability"].max()
    counts = best.groupby(["tied", "source"]).agg(
        sets="size",
        flagged=lambda own: (own >= weighing.FLAGGED).sum(),
        shown=lambda own: (own >= weighing.SHOWN).sum(),
    )
    weights = fit(table, terms).round(2)
    print("With each source left out of the fit:", counts, weights, sep="\n")
    if "--write" in sys.argv:
        file = Path(weighing.__file__).with_name("weights.json")
        file.write_text(json.dumps(weights.to_dict(), indent=2) + "\n")


if __name__ == "__main__":
    main()
