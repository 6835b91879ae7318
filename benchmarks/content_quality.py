"""Does the audit find, price and cure shortcuts made of content, and leave other sets alone?

    python benchmarks/content_quality.py [waterbirds] [ties] [bar] [untied] [--seeds 3] [--quick]

No audit is given group labels or a balanced split. With --quick it is given the default backbone's
features as embeddings, and no images: no name and no background then helps it.
"""

import argparse
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd
from content_sets import ANIMALS, STYLES, mislabelled, pool, rest, tied

import featrace
from featrace.data.images import read_images
from featrace.modalities.images.encoding.embedder import Embedder
from featrace.models.backbone import DEFAULT_BACKBONE, find_backbone
from featrace.training.probe import Examples, fit_probe

FACES = ("serious", "smiling"), ("m", "f")
TIES = {
    "PACS, 2 classes": ("pacs", ANIMALS[:2], STYLES[:2], 260),
    "PACS, 4 classes": ("pacs", ANIMALS, STYLES, 165),
    "CelebA": ("celeba", *FACES, 450),
}


@cache
def embedder() -> Embedder:
    return Embedder(find_backbone(DEFAULT_BACKBONE))


def features(table: pd.DataFrame) -> np.ndarray:
    reader = read_images((list(table["file"]), list(table["label"])), size=16).train.reader
    return embedder().represent(reader, len(table)).matrix


def audited(train: pd.DataFrame, test: pd.DataFrame, seed: int, quick: bool) -> featrace.Run:
    if quick:
        both = pd.concat([train.assign(split="train"), test.assign(split="test")])
        table = both[["file", "label", "split"]].reset_index(drop=True)
        table = table.assign(file=table["file"] + "#")
        return featrace.audit(table, embeddings=features(both), seed=seed)
    given = list(test["file"]), list(test["label"])
    return featrace.audit(list(train["file"]), list(train["label"]), test=given, seed=seed)


def by_group(test: pd.DataFrame, predicted: np.ndarray) -> pd.Series:
    return (test["label"] == predicted).groupby([test["label"], test["attribute"]]).mean()


def outcome(train: pd.DataFrame, test: pd.DataFrame, seed: int, quick: bool) -> dict[str, object]:
    run = audited(train, test, seed, quick)
    answers = run.tables["predictions"].query("split == 'test'")
    assert list(answers["label"]) == list(test["label"])
    plain, cured = (
        by_group(test, answers[column].to_numpy())
        for column in ("predicted", "predicted_with_remedy")
    )
    shortcuts = [finding for finding in run["findings"] if finding["kind"] == "shortcut"]
    low, high = run["estimated_clean_accuracy"]
    found = {
        "severity": shortcuts[0]["severity"] if shortcuts else "",
        "cue": next((cue["name"] for cue in run["cues"] if cue["flagged"]), ""),
        "remedy": run["recommended"],
        "low": low,
        "high": high,
        "mean": plain.mean(),
        "mean cured": cured.mean(),
    }
    if "exception" in train and train["exception"].any():
        true = by_group(test, with_true_groups(train, test, seed))
        strongest = run.tables["exceptions"].groupby("label").head(10)
        truth = strongest["file"].str.rstrip("#").isin(train["file"][train["exception"]])
        found |= {"mean true": true.mean(), "worst": plain.min(), "worst cured": cured.min()}
        found |= {
            "worst true": true.min(),
            "true of 10": truth.groupby(strongest["label"]).sum().min(),
        }
    return found


def with_true_groups(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> np.ndarray:
    """The answers of the same head, with every true group weighed equally."""
    labels, classes = pd.factorize(train["label"])
    weights = 1 / train.groupby(["label", "attribute"])["file"].transform("size").to_numpy()
    examples = Examples(
        features(train), np.eye(len(classes))[labels], weights, np.arange(len(train))
    )
    return classes[fit_probe(examples, seed).logits(features(test)).argmax(axis=1)].to_numpy()


Case = tuple[str, pd.DataFrame, pd.DataFrame]


def waterbirds(seed: int) -> Iterator[Case]:
    train = pool("waterbirds train")
    exception = (train["label"] == "waterbird") != (train["attribute"] == "water")
    yield "Waterbirds", train.assign(exception=exception), pool("waterbirds test")


def bar(seed: int) -> Iterator[Case]:
    yield "BAR", pool("bar train"), pool("bar test")


def ties(seed: int, shares: tuple[float, ...] = (0.05, 0.01, 0.2)) -> Iterator[Case]:
    for share in shares:
        for name, (source, classes, attributes, size) in TIES.items():
            train = tied(pool(source), classes, attributes, share, size, seed)
            yield f"{name}, {share:.0%}", train, rest(pool(source), train)


def untied(seed: int) -> Iterator[Case]:
    sources = {
        "Waterbirds val": pool("waterbirds val"),
        "PACS, 2 classes": tied(pool("pacs"), ANIMALS[:2], STYLES[:2], None, 340, seed),
        "PACS, 4 classes": tied(pool("pacs"), ANIMALS, STYLES, None, 300, seed),
        "CelebA": tied(pool("celeba"), *FACES, None, 600, seed),
        "Intel": pool("intel"),
        "NEU": pool("neu"),
    }
    for name, table in sources.items():
        table = table.sample(frac=1, random_state=seed).reset_index(drop=True)
        test, train = table[: len(table) // 4], table[len(table) // 4 :]
        yield name, train, test
        if name not in ("Intel", "NEU"):
            yield f"{name}, 10% wrong", mislabelled(train, 0.1, seed), test


def main() -> None:
    families = {family.__name__: family for family in (waterbirds, ties, bar, untied)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(families))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", default="", help="Only the sets whose name holds this text.")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    rows = []
    for family in options.families:
        for seed in range(options.seeds):
            for name, train, test in families[family](seed):
                if options.only in name:
                    rows.append({"set": name, **outcome(train, test, seed, options.quick)})
                    print(seed, rows[-1], flush=True)
    print(pd.DataFrame(rows).sort_values("set", kind="stable").round(3).to_string(index=False))


if __name__ == "__main__":
    main()
