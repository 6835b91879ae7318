"""The audit's probe against a tuned logistic regression on the same features and held-out images.

    python benchmarks/probe_quality.py [trashnet waterbirds] [--seeds 0 1 2] [--whole OUT]

The sets are found under FEATRACE_DATA. Of Waterbirds only the training split is used. Accuracy is
the mean over classes. The regression's penalty is chosen by cross-validation on the training rows.
The audit is given the features as embeddings, which skips its edits of images. With `--whole` it
runs on the images with default flags, and writes its report under OUT.
"""

import argparse
import os
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import featrace
from featrace.data.images import read_images
from featrace.modalities.images.encoding.embedder import Embedder
from featrace.models.backbone import DEFAULT_BACKBONE, find_backbone

DATA = Path(os.environ.get("FEATRACE_DATA", ""))


def trashnet():
    return DATA / "trashnet"


def waterbirds():
    rows = pd.read_csv(DATA / "waterbirds/metadata.csv").query("split == 0")
    files = [str(DATA / "waterbirds" / name) for name in rows["img_filename"]]
    return pd.DataFrame({"file": files, "label": rows["y"].to_numpy()})


def tuned_regression(features, labels):
    regression = LogisticRegression(class_weight="balanced", max_iter=1000)
    penalties = {"logisticregression__C": np.logspace(-6, 1, 8)}
    model = make_pipeline(StandardScaler(), regression)
    return GridSearchCV(model, penalties, scoring="balanced_accuracy", cv=4).fit(features, labels)


def compare(name, source, seeds, out):
    images = read_images(source, size=16).train
    features = (
        Embedder(find_backbone(DEFAULT_BACKBONE)).represent(images.reader, len(images)).matrix
    )
    files, labels = np.array(images.files), np.array(images.classes)[images.labels]
    for seed in seeds:
        start = time.process_time()
        if out is None:
            table = pd.DataFrame({"file": files, "label": labels})
            run = featrace.audit(embeddings=table.assign(embedding=list(features)), seed=seed)
        else:
            run = featrace.audit(source, seed=seed, out=out / f"{name}-{seed}", overwrite=True)
        seconds = time.process_time() - start
        predictions = run.tables["predictions"]
        held_out = np.isin(files, predictions["file"])
        peer = tuned_regression(features[~held_out], labels[~held_out])
        theirs = balanced_accuracy_score(labels[held_out], peer.predict(features[held_out]))
        ours = balanced_accuracy_score(predictions["label"], predictions["predicted"])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
        print(
            f"{name}, seed {seed}, {held_out.sum()} held out: the probe {100 * ours:.1f} (the "
            f"summary says {100 * run['validation_accuracy']:.1f}), the regression "
            f"{100 * theirs:.1f} at {peer.best_params_}; {seconds:.0f} CPU s, {peak:.0f} MB",
            flush=True,
        )


def main():
    sets = {"trashnet": trashnet, "waterbirds": waterbirds}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", default=list(sets))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--whole", type=Path, metavar="OUT")
    options = parser.parse_args()
    for name in options.sets:
        compare(name, sets[name](), options.seeds, options.whole)


if __name__ == "__main__":
    main()
