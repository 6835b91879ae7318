import csv
import io

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from featrace.runs.serialise import safe_csv


@given(st.lists(st.text('a,"\r\n é', max_size=6).map("x".__add__), min_size=1, max_size=4))
def test_any_text_stays_one_whole_cell(cells):
    written = safe_csv(pd.DataFrame({"file": cells, "label": cells})).decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(written, newline="")))[1:] == [[c, c] for c in cells]
