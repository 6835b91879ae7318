"""The claim that is judged on curves which the user gives."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import featrace
from featrace import InputError
from featrace.jobs.reproduce.claims.shape_order import share_out_of_order
from featrace.jobs.reproduce.published import AUTHORS_FILE, read_curves

NAME = "network-decay-map"
KNOTS = {
    "descent": (0.5, 0.3, 0.2, 0.15),
    "u": (0.5, 0.1, 0.25, 0.3),
    "twice": (0.5, 0.1, 0.3, 0.1),
}


def table(shapes):
    """A noisy curve of each shape, from strong decay to weak."""
    generator, epochs = np.random.default_rng(0), np.unique(np.geomspace(1, 800, 90).round())
    curves = []
    for rank, shape in enumerate(shapes):
        error = np.interp(np.log(epochs), np.log([1, 20, 200, 800]), KNOTS[shape])
        error += generator.normal(0, 0.003, len(epochs))
        curves.append(
            pd.DataFrame({"weight_decay": 0.1**rank, "epoch": epochs, "test_error": error})
        )
    return pd.concat(curves)


@pytest.mark.parametrize(
    ("shapes", "verdict"),
    [
        (["descent", "u", "twice"], "holds"),
        (["descent", "twice", "u"], "differs"),
        (["descent", "twice"], "inconclusive"),
    ],
)
def test_the_order_of_shapes_decides(tmp_path, shapes, verdict):
    table(shapes).to_csv(tmp_path / "curves.csv", index=False)
    assert (
        featrace.reproduce(NAME, curves=tmp_path / "curves.csv")["claims"][0]["verdict"] == verdict
    )


def test_the_authors_curves_are_in_order_and_are_found_in_the_data_folder(cli):
    folder = Path(os.environ.get("FEATRACE_DATA", ""))
    if not (folder / "resnet18-curves.csv").is_file():
        pytest.skip("FEATRACE_DATA does not hold resnet18-curves.csv")
    (claim,) = cli("reproduce", NAME, "--data", str(folder), "--json").summary["claims"]
    assert claim["verdict"] == "holds"
    assert "a U at decays of 0.014 to 0.008" in claim["measured"]


def test_without_curves_it_says_how_to_get_them():
    (claim,) = featrace.reproduce(NAME)["claims"]
    assert (claim["verdict"], "--curves" in claim["measured"]) == ("not-run", True)


def test_the_authors_array_is_given_their_epochs_and_decays(tmp_path):
    errors = np.random.default_rng(0).random((5, 92))
    np.save(tmp_path / AUTHORS_FILE, errors)
    curves = read_curves(str(tmp_path / AUTHORS_FILE))
    assert (curves.index.tolist(), curves.columns[0]) == ([1, 2, 3, 4, 5], pytest.approx(1e-8))
    assert (curves.to_numpy() == errors[:, ::-1]).all()


def test_seeds_are_averaged_and_names_are_read_loosely(tmp_path):
    rows = "Weight Decay;Epoch;Test error\n0;1;0,2\n0;1;0,4\n0;2;\n0,1;2;0,5\n"
    (tmp_path / "curves.csv").write_text(rows)
    curves = read_curves(str(tmp_path / "curves.csv")).stack().dropna()
    assert curves.to_dict() == pytest.approx({(1, 0): 0.3, (2, 0.1): 0.5})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch,test_error\n1,0.5\n", "no column 'weight_decay'"),
        ("weight_decay,epoch,test_error\nsmall,1,0.5\nlarge,1,0.4\n", "weight_decay must hold"),
        ("weight_decay,epoch,test_error\n0.1,1,inf\n0.1,2,0.5\n", "test_error must hold"),
    ],
)
def test_a_table_that_cannot_be_judged_is_refused(tmp_path, text, message):
    (tmp_path / "curves.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        featrace.reproduce(NAME, curves=tmp_path / "curves.csv")


def test_one_stray_curve_counts_once_and_an_undetermined_one_not_at_all():
    shapes = ["double-descent", "descent", "undetermined", "descent", "u-shaped", "double-descent"]
    assert share_out_of_order({0.1**rank: shape for rank, shape in enumerate(shapes)}) == 1 / 5
