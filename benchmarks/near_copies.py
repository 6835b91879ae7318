"""Near-copies: how many edited copies are joined, how many other images, and at what cost.

    python benchmarks/near_copies.py edits SCRATCH [--domains A B] [--seed 1] [--cleanvision]
    python benchmarks/near_copies.py tracks [--classes 11] [--cleanvision]
    python benchmarks/near_copies.py scaling

`edits` writes folders of 400 photographs and 140 copies under SCRATCH (see copy_sets.py). An image
counts as wrongly joined if its cluster holds another file of the source set, even if that is a real
copy. `tracks` takes every fourth class of GTSRB, whose names tell which frames show one sign.
`scaling` times 20,000 and 200,000 embeddings. Times are CPU seconds.
"""

import argparse
import os
import time
from functools import partial
from pathlib import Path

import copy_sets
import cv2
import numpy as np
import pandas as pd

from featrace.data.dataset import Dataset, join_clusters
from featrace.data.duplicates import find_duplicates, with_duplicates
from featrace.data.embeddings import Embeddings
from featrace.data.images import read_images
from featrace.data.split import split_dataset
from featrace.modalities.base import Modality
from featrace.modalities.images.duplicates.in_images import near_images
from featrace.modalities.images.images import dataset_of, images_of


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def among_images(dataset, source):
    images = images_of(source, np.arange(len(dataset)))
    return find_duplicates(dataset, lambda rows: near_images(images, dataset, rows, None, []))


def by_cleanvision(paths):
    from cleanvision import Imagelab

    lab = Imagelab(filepaths=paths, verbose=False)
    kinds = ("exact_duplicates", "near_duplicates")
    lab.find_issues({kind: {} for kind in kinds}, n_jobs=1, verbose=False)
    codes = [{p: k for k, own in enumerate(lab.info[kind]["sets"]) for p in own} for kind in kinds]
    return join_clusters(*(np.array([own.get(path, -1) for path in paths]) for own in codes))


def outcome(clusters, originals):
    """For each image: how many others of its original share its cluster, and if a stranger does."""
    table = pd.DataFrame({"cluster": clusters, "original": originals})
    kin = table.groupby(["cluster", "original"])["cluster"].transform("size") - 1
    strangers = table.groupby("cluster")["original"].transform("nunique") > 1
    return kin.to_numpy(), strangers.to_numpy()


def edits(options):
    rows = []
    for domain in options.domains:
        folder = Path(options.scratch).resolve() / f"{domain}-{options.seed}"
        copy_sets.write_set(domain, folder, 400, 20, options.seed)
        source, reading = timed(read_images, folder)
        dataset = dataset_of(source)
        copies, searching = timed(among_images, dataset, source)
        found = {"featrace": (copies.sets, reading + searching)}
        if options.cleanvision:
            found["CleanVision"] = timed(by_cleanvision, [str(folder / f) for f in dataset.ids])
        originals, edit = copy_sets.truth(dataset.ids)
        for tool, (clusters, seconds) in found.items():
            kin, strangers = outcome(clusters, originals)
            joined = pd.Series(kin > 0)[edit != ""]
            row = {"domain": domain, "tool": tool, "joined": joined.mean()}
            row |= {"wrongly": strangers[edit == ""].mean(), "ms": 1000 * seconds / len(dataset)}
            rows.append(row | joined.groupby(edit[edit != ""]).mean().to_dict())
    table = pd.DataFrame(rows).set_index(["tool", "domain"]).sort_index()
    print(table.round(3).to_string(), table.groupby("tool").mean().round(3).to_string(), sep="\n")


def tracks(options):
    folder = Path(os.environ["FEATRACE_DATA"]) / "gtsrb"
    classes = [f"{number:05}" for number in range(0, 43, 4)][: options.classes]
    dataset = dataset_of(source := read_images(folder, classes=classes))
    track = pd.factorize(pd.Series([name.rpartition("_")[0] for name in dataset.ids]))[0]
    copies = among_images(dataset, source)
    found = {"featrace": copies.sets}
    if options.cleanvision:
        found["CleanVision"] = by_cleanvision([str(folder / name) for name in dataset.ids])
    print(f"{len(dataset):,} frames of {track.max() + 1} tracks")
    for tool, clusters in found.items():
        kin, strangers = outcome(clusters, track)
        pairs = kin.sum() / (np.bincount(track)[track] - 1).sum()
        print(
            f"{tool}: {(kin > 0).mean():.1%} are joined to a frame of their track, {pairs:.1%} of "
            f"such pairs are joined, and {strangers.mean():.1%} share a cluster with another track"
        )
    split = split_dataset(with_duplicates(dataset, copies), "train", seed=0)
    leaking = np.isin(track[split.score], track[split.train]).mean()
    print(f"{leaking:.1%} of the held-out frames still have a frame of their track in training")


def scaling(options):
    generator, seconds = np.random.default_rng(options.seed), []
    for count in (20_000, 200_000):
        centres = generator.standard_normal((1000, 384), np.float32)
        labels = generator.integers(1000, size=count)
        features = generator.standard_normal((count, 384), np.float32)
        features += centres[labels]
        n_copies = count // 10
        noise = generator.standard_normal((n_copies, 384), np.float32)
        features[-n_copies:], labels[-n_copies:] = (
            features[:n_copies] + 0.2 * noise,
            labels[:n_copies],
        )
        rows, names = np.arange(count), tuple(map(str, range(count)))
        dataset = Dataset(names, labels, names[:1000], np.full(count, "train"), rows, rows)
        search = partial(Modality(None, Embeddings(features)).near_duplicates, dataset)
        copies, spent = timed(find_duplicates, dataset, search)
        joined = (copies.sets[:n_copies] == copies.sets[-n_copies:]).mean()
        others = np.isin(rows[n_copies:-n_copies], copies.rows).mean()
        print(f"{count:,}: {spent:.1f} s, {joined:.1%} of copies and {others:.2%} of others joined")
        seconds.append(spent)
    print(f"ratio {seconds[1] / seconds[0]:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["edits", "tracks", "scaling"])
    parser.add_argument("scratch", nargs="?", default=".")
    parser.add_argument("--domains", nargs="+", default=list(copy_sets.DOMAINS))
    parser.add_argument("--classes", type=int, default=11)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cleanvision", action="store_true")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    {"edits": edits, "tracks": tracks, "scaling": scaling}[options.what](options)


if __name__ == "__main__":
    main()
