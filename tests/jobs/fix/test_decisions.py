import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featrace import InputError
from featrace.data.choices import Choices, match_decisions, reasons_to_drop
from featrace.data.dataset import PARTS
from featrace.data.decisions import COLUMNS, read_decisions
from featrace.runs.serialise import safe_csv

SAMPLES = pd.DataFrame(
    [
        ("cat/1.png", "train", "cat"),
        ("dog/1.png", "train", "dog"),
        ("=é, x.png", "train", "dog"),
        ("#17", "train", "cat"),
        ("#17", "test", "cat"),
        ("007", "train", "cat"),
        ("#3", "train", "cat"),
    ],
    columns=["file", "given_split", "label"],
)
HEADER = ",".join(COLUMNS)


def outcome(tmp_path, content, samples=SAMPLES, classes=("cat", "dog", "-1")):
    path = tmp_path / "decisions.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    decisions = read_decisions(path)
    choices = match_decisions(decisions.samples, samples, classes)
    pairs = enumerate(zip(choices.decision, choices.labels, strict=True))
    return {row: own for row, own in pairs if own[0]}, decisions.intended


@pytest.mark.parametrize(
    "content",
    [
        f"\ufeff{HEADER}\n\"'=é, x.png\",train,relabel,'-1,\n"
        "#17,test,drop,,\n007,,keep,,\n,,intended,,leak-1\n",
        "sep=;\r\nFile;Split;Decision;Label;Finding;\r\n"
        "=é, x.png;;Relabel ;-1.0\r\n17;Testing;DROP\r\n"
        "7;;keep\r\n;;;;\r\ncat/1.png;;;dog\r\n;;intended;;leak-1".encode("cp1252"),
        "My decisions\n\ndecision\tfile\tlabel\tsplit\n# the first\nrelabel\t=e\u0301, x.png\t-1\n"
        "drop\t#17\tcat\ttest\nkeep\t007\nkeep\t007\nintended\tleak-1\n".encode("utf-16"),
    ],
    ids=["the report", "a spreadsheet", "by hand"],
)
def test_however_it_was_saved(tmp_path, content):
    expected = {2: ("relabel", "-1"), 4: ("drop", "cat"), 5: ("keep", "cat")}
    assert outcome(tmp_path, content) == (expected, ("leak-1",))


def test_a_file_with_no_decision_and_one_with_short_rows(tmp_path):
    assert outcome(tmp_path, HEADER) == ({}, ())
    found = outcome(tmp_path, f"{HEADER}\n#3,,drop\nC:\\data\\dog\\1.png,validation,drop")[0]
    assert found == {6: ("drop", "cat"), 1: ("drop", "dog")}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("cat/2.png,,drop", r"line 2: there is no sample 'cat/2\.png'\. Did you mean 'cat/1\.png'"),
        ("1.png,,drop", "could be 'cat/1.png', 'dog/1.png'"),
        ("#17,,drop", "in each of 'train', 'test'"),
        ("#3,test,drop", "is in 'train', not in 'test'"),
        ("#3,,dorp", "Did you mean 'drop'"),
        ("#3,drop", "not in the column 'decision'"),
        ("#3,,relabel", "needs the new class"),
        ("#3,,relabel,dgo", "no class 'dgo'"),
        (",,drop", "needs a sample's name"),
        (",,intended", "needs a finding's id"),
        ("#3,,drop\n\n3,,keep", "line 4: '3' has another decision in .*line 2"),
        ('"#3,,drop\n007,,drop', "line 2: a quote opens"),
        ("a,b,c,d,e,f", "Put quotes"),
    ],
)
def test_a_row_that_cannot_be_followed_is_named(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        outcome(tmp_path, f"{HEADER}\n{rows}\n")


@given(st.lists(st.text("ab=-'\",;# \né", min_size=1).filter(str.strip), min_size=1, unique=True))
def test_any_name_survives_the_reports_way_of_writing(tmp_path, names):
    # An apostrophe before a formula cannot be told from the one that defuses it.
    names = [name for name in names if f"'{name}" not in names]
    samples = pd.DataFrame({"file": names, "given_split": "train", "label": "cat"})
    table = pd.DataFrame({"file": names, "split": "train", "decision": "drop"})
    found = outcome(tmp_path, safe_csv(table.reindex(columns=COLUMNS)), samples)[0]
    assert list(found) == list(range(len(names)))


ROW = st.tuples(
    st.sampled_from(PARTS),
    st.integers(0, 3),
    st.sampled_from("ab"),
    st.sampled_from(["", "", "", "keep", "drop"]),
)


@settings(max_examples=60)
@given(st.lists(ROW, min_size=1, max_size=12))
def test_drops_agree_with_a_look_at_every_pair(drawn):
    parts, sets, labels, decided = (np.array(own, object) for own in zip(*drawn, strict=True))
    rows, level = range(len(drawn)), [PARTS.index(part) for part in parts]

    def leaks(row, among):
        return any(sets[other] == sets[row] and level[other] > level[row] for other in among)

    asked = [row for row in rows if leaks(row, rows)]
    drops = pd.DataFrame({"row": np.array(asked, int), "finding": "leak-1", "kind": "leak"})
    codes = sets.astype(int)
    table = pd.DataFrame({"given_split": parts, "cluster": codes, "repeats": codes, "rank": rows})
    reasons = reasons_to_drop(table, drops, Choices(decided, labels), ())

    wanted = [row for row in rows if decided[row] != "drop"]
    for row in rows:
        twins = [k for k in wanted if k != row and drawn[k][:3] == drawn[row][:3]]
        if decided[row]:
            expected = "decision" if decided[row] == "drop" else ""
        elif leaks(row, wanted):
            expected = "leak-1"
        elif parts[row] != "test" and any(k < row or decided[k] for k in twins):
            expected = "duplicates"
        else:
            expected = ""
        assert reasons[row] == expected
