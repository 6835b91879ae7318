"""Suspect labels of Davidson's offensive tweets against cleanlab's, on the same embeddings.

    python benchmarks/text_labels.py

Needs `pip install cleanlab`. Both see only the majority's label. A tweet counts as doubtful if its
annotators' votes were split. Each seed draws 6,000 of one sample of 8,000 tweets.
"""

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from guard_sets import DATA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import featrace
from featrace.models.text_encoder import DEFAULT_TEXT_ENCODER, TextEncoder

VOTES = ["hate_speech", "offensive_language", "neither"]


def compare(tweets: pd.DataFrame, seed: int) -> dict[str, dict[str, float]]:
    labels, split = tweets["class"].to_numpy(), (tweets[VOTES].max(axis=1) < tweets["count"]).values
    table = pd.DataFrame({"text": tweets["tweet"].str.strip(), "label": labels})
    run = featrace.audit(table, text_column="text", remedies=["none"], seed=seed)

    def rows(files: pd.Series) -> np.ndarray:
        return files.str.removeprefix("#").astype(int).to_numpy()

    ours = rows(run.tables["suspects"]["file"])
    # Only the rows that the probe trained on have a score when they are no suspects.
    samples = run.tables["samples"].dropna(subset="suspicion")
    scored = rows(samples["id"])
    print(f"seed {seed}: {split.mean():.1%} are split", flush=True)
    found = {"featrace": (ours, samples["suspicion"].to_numpy())}
    features = TextEncoder(DEFAULT_TEXT_ENCODER, "cpu").embed(table["text"].tolist())
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    # C=1 is the default, which is a strong penalty for vectors of unit length.
    for strength in (1, 10):
        model = LogisticRegression(C=strength, max_iter=1000)
        chances = cross_val_predict(model, features, labels, cv=folds, method="predict_proba")
        theirs = find_label_issues(
            labels, chances, return_indices_ranked_by="self_confidence", n_jobs=1
        )
        doubt = -get_label_quality_scores(labels, chances)
        found[f"cleanlab, C={strength}"] = theirs, doubt[scored]
    return {
        name: {
            "listed": len(listed),
            "split among them": split[listed].mean(),
            "among the first 100": split[listed[:100]].mean(),
            "AUROC": roc_auc_score(split[scored], doubt),
            "average precision": average_precision_score(split[scored], doubt),
        }
        for name, (listed, doubt) in found.items()
    }


if __name__ == "__main__":
    every = pd.read_csv(DATA / "davidson/data/labeled_data.csv").sample(8000, random_state=0)
    for seed in range(3):
        results = compare(every.sample(6000, random_state=seed), seed)
        print(pd.DataFrame(results).T.round(3).to_string(), flush=True)
