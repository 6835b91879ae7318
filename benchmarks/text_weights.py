"""Balanced test accuracy under each mitigation of words, where the test split breaks their link.

    python benchmarks/text_weights.py [hateval] [imdb]

The figure for word_weights is the finding's: each half of the test split is scored with the words
that the other half gave.
"""

import sys

from row_sets import hateval, imdb_revised

import featrace

SETS = {"hateval": hateval, "imdb": imdb_revised}

for name in sys.argv[1:] or SETS:
    for seed in range(3):
        run = featrace.audit(**SETS[name](), seed=seed)
        tested = {own["name"]: own["test_accuracy"] for own in run["remedies"]}
        shifts = [own for own in run["findings"] if own["title"].endswith("in the test split")]
        if shifts and shifts[0]["step"] == "rebalance":
            tested["word_weights"] = tested["none"] + shifts[0]["accuracy_cost"]
        figures = ", ".join(f"{key} {value:.1%}" for key, value in sorted(tested.items()))
        print(f"{name}, seed {seed}: {figures}", flush=True)
        print("".join(f"  {own['title']}. {own['cost']}\n" for own in shifts), end="")
