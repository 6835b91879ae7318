"""Suspect labels of Davidson's offensive tweets against cleanlab's, on the same embeddings.

    python benchmarks/text_labels.py

Needs `pip install cleanlab`. Both see only the majority's label, and are scored by whether the
annotators' votes were split. Each seed draws 6,000 of one sample of 8,000 tweets.
"""

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from guard_sets import DATA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from featrace.checks.labels.judge import judge_labels
from featrace.models.text_encoder import DEFAULT_TEXT_ENCODER, TextEncoder

VOTES = ["hate_speech", "offensive_language", "neither"]


def by_featrace(features, labels):
    judgement = judge_labels(features, labels, np.arange(len(labels)))
    return judgement.suspect, judgement.wrong


def by_cleanlab(features, labels):
    chances = cross_val_predict(LogisticRegression(), features, labels, method="predict_proba")
    return find_label_issues(labels, chances, n_jobs=1), -get_label_quality_scores(labels, chances)


def trials(tweets):
    features = TextEncoder(DEFAULT_TEXT_ENCODER, "cpu").embed(tweets["tweet"].str.strip().tolist())
    split = (tweets[VOTES].max(axis=1) < tweets["count"]).to_numpy()
    for method in (by_featrace, by_cleanlab):
        listed, doubt = method(features, tweets["class"].to_numpy())
        yield {
            "method": method.__name__[3:],
            "listed": listed.sum(),
            "split among them": split[listed].mean(),
            "among the first 100": split[np.argsort(-doubt)[:100]].mean(),
            "among all": split.mean(),
            "AUROC": roc_auc_score(split, doubt),
        }


def main():
    every = pd.read_csv(DATA / "davidson/data/labeled_data.csv").sample(8000, random_state=0)
    rows = [row for seed in range(3) for row in trials(every.sample(6000, random_state=seed))]
    print(pd.DataFrame(rows).groupby("method").agg(["min", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
