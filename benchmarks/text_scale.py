"""An audit of HatEval's tweets, in passes of its encoder, at two sizes.

    python benchmarks/text_scale.py

The cache starts empty, and the one pass that the audit makes over all texts is the unit.
A first small audit takes the imports out of the figures.
"""

import os
import tempfile
import time
from unittest.mock import patch

from row_sets import hateval

import featrace
from featrace.models.text_encoder import TextEncoder

_WARM_UP = 200

given, embed, passes = hateval(), TextEncoder.embed, []
table = given.pop("images")


def timed(encoder: TextEncoder, texts: list[str]) -> object:
    assert encoder._network is not None
    start = time.process_time()
    found = embed(encoder, texts)
    passes.append(time.process_time() - start)
    return found


for count in (_WARM_UP, 800, 8000):
    with tempfile.TemporaryDirectory() as cache, patch.object(TextEncoder, "embed", timed):
        os.environ["FEATRACE_CACHE"] = cache
        some, start = table.sample(count, random_state=0), time.process_time()
        passes.clear()
        featrace.audit(some, **given)
        whole = time.process_time() - start
    if count > _WARM_UP:
        print(
            f"{len(some):>6,} texts: {whole:.1f} s, {whole / passes[0]:.2f} passes, of which "
            f"{sum(passes[1:]) / passes[0]:.2f} for edited texts",
            flush=True,
        )
