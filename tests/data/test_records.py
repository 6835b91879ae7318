import csv

import pandas as pd
import pytest

from featrace.data.images.reading import Reading
from featrace.data.records import open_table, read_records
from featrace.data.tables import delimited
from featrace.errors import InputError


@pytest.fixture(params=["line by line", "in bulk"])
def read(request, tmp_path, monkeypatch):
    """Reads tables that are given as columns of text, by both of the CSV reader's paths."""
    if request.param == "in bulk":
        monkeypatch.setattr(delimited, "BULK_BYTES", 0)

    def saved(name, columns):
        pd.DataFrame(columns).to_csv(tmp_path / name, index=False)
        return open_table(tmp_path / name)

    def records(train, test=None, as_written=(), **flags):
        tables = saved("train.csv", train), test and saved("test.csv", test)
        return read_records(*tables, Reading(label_column="label", **flags), None, as_written)

    return records


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["007", "07", "7"], ["007", "07", "7"]),
        (["250.1", "250.10", "401"], ["250.1", "250.10", "401"]),
        (["50%", "100%", "50%"], ["50%", "100%", "50%"]),
        (["1.0", "1", "0E+00"], ["1", "1", "0"]),
        (["1", "NA", "0", "#DIV/0!"], ["1", "0"]),
        (["NA", "EU", "None"], ["NA", "EU", "None"]),
        (["TRUE", "true", "False"], ["True", "True", "False"]),
    ],
)
def test_labels_stay_as_written_unless_they_spell_one_number(read, cells, labels):
    dataset = read({"x": range(2 * len(cells)), "label": cells * 2}).dataset
    assert dataset.class_names(dataset.labels).tolist() == labels * 2


def test_ids_patients_and_texts_keep_their_digits(read):
    patients = [str(10**18 + row // 2) for row in range(4)]
    table = {"id": ["007", "7", "08", "9"], "patient": patients, "hour": ["01", "02"] * 2}
    table |= {"text": ["1.50", "007", "1e3", "2"], "label": ["a", "b"] * 2}
    records = read(table, as_written=["text"], file_column="id")
    assert list(records.dataset.ids) == table["id"]
    wanted = {"patient": patients, "hour": [1, 2, 1, 2], "text": table["text"]}
    assert records.columns.to_dict("list") == wanted


def test_a_test_table_takes_the_kinds_of_the_training_columns(read):
    train = {"code": ["007", "A1", "B2"], "member": ["true", "", "false"], "label": list("aba")}
    test = {"code": ["007", ""], "member": ["TRUE", "FALSE"], "label": list("ab")}
    columns = read(train, test).columns
    assert columns["code"].fillna("").tolist() == ["007", "A1", "B2", "007", ""]
    assert columns["member"].tolist() == [True, pd.NA, False, True, False]


def test_an_unlabelled_test_row_is_not_one_of_the_rest(read):
    train, test = ({"x": range(3), "label": own} for own in (["0", "1", "2"], ["1", "-1", "2"]))
    assert read(train, test, one_label="1").dataset.ids[3:] == ("test#0", "test#2")


def test_a_long_document_and_a_text_in_backticks_are_rows(read):
    texts, limit = ["word " * 40_000 + "end", "```code``` fails", "b", "c"], csv.field_size_limit()
    records = read({"text": texts, "label": ["a", "b"] * 2}, as_written=["text"])
    assert records.columns["text"].tolist() == texts and csv.field_size_limit() == limit


def test_an_empty_file_is_called_empty(tmp_path):
    (tmp_path / "a.jsonl").write_text("")
    with pytest.raises(InputError, match="no rows"):
        open_table(tmp_path / "a.jsonl")
