import numpy as np
import pandas as pd
import pytest

from featrace import InputError
from featrace.data.design import build_design

ROWS = 24
DAYS = pd.Timestamp("2024-01-03") + pd.to_timedelta(np.arange(ROWS) ** 2, unit="D")


def frame(**columns):
    return pd.DataFrame({"x": np.sin(np.arange(ROWS)), "y": np.cos(np.arange(ROWS)), **columns})


def column(design, name):
    return design.matrix[:, design.columns.index(name)]


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("flag", 0.1, "constant"),
        ("site", "north", "constant"),
        ("blank", np.nan, "empty"),
        ("blank", None, "empty"),
        ("n", np.arange(1, ROWS + 1), "row numbers"),
        ("Unnamed: 0", np.arange(ROWS)[::-1] * 3, "ids"),
        ("PatientID", np.arange(ROWS) * 7 + 1000, "ids"),
        ("name", [f"p{i}" for i in range(ROWS)], "ids or free text"),
        ("when", ["01/02/2024", "03/04/2024"] * 12, "day-first or month-first"),
    ],
)
def test_useless_columns_are_left_out_and_named(name, values, reason):
    design = build_design(frame(**{name: values}), "y")
    assert design.columns == ["x"]
    assert reason in design.left_out[0]["reason"]
    assert any(repr(name) in note and reason in note for note in design.notes)


@pytest.mark.parametrize("name", ["acid", "humid", "price", "body mass index"])
def test_distinct_whole_numbers_are_not_ids(name):
    assert name in build_design(frame(**{name: np.arange(ROWS) * 3 + 50}), "y").columns


def test_keep_and_drop():
    design = build_design(frame(id=np.arange(ROWS)), "y", keep=["ID"], drop=["x"])
    assert design.columns == ["id"]


def test_repeating_ids_are_categories():
    design = build_design(frame(store_id=[7, 12] * 12), "y")
    assert design.columns == ["x", "store_id=12", "store_id=7"]


@pytest.mark.parametrize("dtype", [float, "Float64", object])
def test_missing_numbers_get_the_mean_of_the_rows_that_have_a_target(dtype):
    table = frame(a=pd.Series([100, None, 1, 3] + [2] * 20, dtype=dtype))
    table.loc[0, "y"] = np.nan
    design = build_design(table, "y")
    assert column(design, "a")[:3].tolist() == [2, 1, 3]
    assert "Left out 1 row with no value for 'y'." in design.notes
    assert "Missing cells, filled with the column's mean: 'a' (1)." in design.notes


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_is_one_hot_with_a_column_for_missing_cells(dtype):
    design = build_design(frame(sex=pd.Series(["m", "f ", None, "f"] * 6, dtype=dtype)), "y")
    assert design.columns == ["x", "sex=f", "sex=m", "sex (missing)"]
    assert design.matrix[:4, 1:].tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 1], [1, 0, 0]]


def test_one_unit_beside_each_number_is_taken_off_and_mixed_units_are_not():
    table = frame(bill=["39.5 mm", None, "-2.5 mm"] * 8, load=["1 kg", "500 g"] * 12)
    design = build_design(table, "y")
    assert column(design, "bill")[:3].tolist() == [39.5, 18.5, -2.5]
    assert design.columns[2:] == ["load=1 kg", "load=500 g"]


def test_rare_values_share_a_column():
    town = [f"t{i % 150}" for i in range(600)]
    design = build_design(pd.DataFrame({"town": town, "y": np.sin(np.arange(600))}), "y")
    assert design.matrix.shape == (600, 101)
    assert (design.matrix.sum(axis=1) == 1).all()


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y 00:00", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"],
)
def test_dates_become_days_however_written(spelling):
    for dates in (DAYS.strftime(spelling), DAYS, DAYS.date):
        days = column(build_design(frame(when=dates), "y"), "when")
        np.testing.assert_array_equal(days, np.arange(ROWS) ** 2)


@pytest.mark.parametrize(
    "cells",
    [
        ["May", "June"],
        ["10:30", "11:45"],
        ["1st", "2nd"],
        ["1.2.3", "1.4.1"],
        ["3-4", "5-6"],
        ["1,234,567", "2,345,678"],
        ["1 h 30", "2 h 15"],
    ],
)
def test_what_only_a_lenient_parser_takes_for_a_date_stays_text(cells):
    assert f"c={cells[0]}" in build_design(frame(c=cells * 12), "y").columns


def test_a_column_in_both_orders_of_day_and_month_is_left_out():
    assert build_design(frame(c=["13/02/2024", "02/14/2024"] * 12), "y").columns == ["x"]


def test_a_clean_matrix_is_not_copied_and_a_frame_is_not_changed():
    table = frame().rename(columns={"x": 0})
    matrix = table.to_numpy(np.float32)
    assert np.shares_memory(build_design(matrix, table["y"]).matrix, matrix)
    assert build_design(matrix, 1).matrix.dtype == np.float32
    build_design(table, "y")
    assert list(table) == [0, "y"]


@pytest.mark.parametrize(
    ("values", "task", "classes", "first_rows"),
    [
        ([-1, 1], "auto", [-1, 1], [[-1], [1]]),
        (["yes", "no"], "auto", ["no", "yes"], [[1], [0]]),
        ([True, False], "auto", ["False", "True"], [[1], [0]]),
        ([5, 3, 4], "auto", None, [[5], [3]]),
        ([5, 3, 4], "classification", [3, 4, 5], [[0, 0, 1], [1, 0, 0]]),
    ],
)
def test_targets(values, task, classes, first_rows):
    target = build_design(frame(Label=np.resize(values, ROWS)), "label", task=task).target
    assert (target.classes, target.values[:2].tolist()) == (classes, first_rows)


@pytest.mark.parametrize(
    ("table", "target", "message"),
    [
        (frame(strength=1.0), "strenght", "Did you mean 'strength'"),
        (frame(c=1.0), "c", "in every row"),
        (frame(c=np.nan), "c", "3 or more"),
        (frame(c=[f"{i} kg" for i in range(ROWS)]), "c", "too many to be classes"),
        (frame(c=DAYS), "c", "real numbers"),
        (frame(x=1), "y", "no column to predict"),
        (frame(), [1, 2], "one value for each row"),
        (np.zeros((4, 4, 4)), 0, "one row for each sample"),
    ],
)
def test_refusals_name_the_cause(table, target, message):
    with pytest.raises(InputError, match=message):
        build_design(table, target)
