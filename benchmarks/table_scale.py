"""An audit of a large table, in fits of its learner and in peak memory.

python benchmarks/table_scale.py [ROWS ...]
"""

import resource
import sys
import time

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import featrace

COLUMNS = 50

for count in sorted(map(int, sys.argv[1:] or (100_000, 1_000_000))):
    generator = np.random.default_rng(0)
    values = generator.normal(size=(count, COLUMNS)).astype(np.float32)
    labels = values[:, :5].sum(axis=1) + generator.logistic(size=count) > 0
    table = pd.DataFrame(values, copy=False).add_prefix("x").assign(label=labels)
    start = time.process_time()
    featrace.audit(table, label_column="label")
    middle = time.process_time()
    # Linux counts in kilobytes. The peak is read first, so that the bare fit is no part of it.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    HistGradientBoostingClassifier(early_stopping=False).fit(values, labels)
    audit, fit = middle - start, time.process_time() - middle
    print(f"{count:>9,} rows: {audit:.0f} s, {audit / fit:.1f} fits, {peak:.1f} GB", flush=True)
