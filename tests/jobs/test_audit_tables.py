import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_wine

import featrace
from featrace.errors import InputError


def customers(count=900, seed=0):
    """An honest table: income predicts the outcome well, and the region a little."""
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": generator.normal(size=count),
            "region": generator.choice(["north", "south", "None", "<b>east"], count),
            "visits": generator.poisson(4, count),
            "age": generator.normal(40, 9, count).round(1),
            "rent": np.where(generator.random(count) < 0.2, np.nan, generator.random(count)),
        }
    )
    odds = 2.5 * table["income"] + (table["region"] == "north") + generator.logistic(size=count)
    return table.assign(outcome=np.where(odds > 0, "stays", "leaves"))


def audited(table, **options):
    return featrace.audit(table, label_column="outcome", **options)


def said(run):
    return [(finding["kind"], finding["severity"]) for finding in run["findings"]]


def test_a_strong_honest_column_is_dominant_and_not_accused():
    run = audited(customers())
    assert (run["modality"], run["learner"], said(run)) == ("table", "boosting", [])
    assert [(cue["name"], cue["flagged"]) for cue in run["cues"]] == [("income", False)]
    assert any("“income” is dominant" in note for note in run["notes"])
    assert not run["incomplete"] and run["validation_accuracy"] > 0.75


@pytest.mark.parametrize("how", ["filled", "alone", "together"])
def test_leaking_columns_are_named_and_the_accuracy_without_them_is_given(how):
    table, generator = customers(1500), np.random.default_rng(1)
    honest, left = audited(table)["validation_interval"], table["outcome"] == "leaves"
    noise = generator.normal(size=len(table))
    leaks = {
        "filled": {"exit date": np.where(left & (noise > -0.5), noise, np.nan)},
        "alone": {"status": np.where(left, "closed", "open")},
        "together": {"billed": 9 * noise, "paid": 9 * noise + np.where(left, -2, 2)},
    }[how]
    run = audited(table.assign(**leaks))
    assert said(run) == [("leak", "high")]
    assert [name for name in (*table, *leaks) if f"“{name}”" in run["findings"][0]["title"]] == [
        *leaks
    ]
    assert run["recommended"] == "drop_columns" or how == "filled"
    dropped = next(own for own in run["remedies"] if own["name"] == "drop_columns")
    assert honest[0] - 0.03 < dropped["validation_accuracy"] < honest[1] + 0.03


@pytest.mark.parametrize("how", ["note", "unclear date", "zero", "dates", "total"])
def test_leaks_that_no_tree_is_shown_or_can_follow_are_named(how):
    table, generator = customers(800), np.random.default_rng(1)
    left, (first, second) = table["outcome"] == "leaves", generator.normal(50, 20, (2, 800))
    due = pd.Timestamp("2020-01-01") + pd.to_timedelta(generator.integers(0, 900, 800), "D")
    leaks = {
        "note": {"note": np.where(left, [f"left us over offer no {k}" for k in range(800)], None)},
        "unclear date": {"closed": np.where(left, ["01/02/2021", "03/04/2021"] * 400, None)},
        "zero": {"refund": np.where(left & (first > 45), second, 0)},
        "dates": {"due": due, "paid": due + pd.to_timedelta(np.where(left, 9, -9), "D")},
        "total": {"net": first, "tax": second, "gross": first + second + 3 * left},
    }[how]
    run = audited(table.assign(**leaks), scan_only=True)
    assert said(run) == [("leak", "high")] and not run["incomplete"]
    assert re.findall("“(.*?)”", run["findings"][0]["title"]) == [*leaks]


def test_a_birth_date_is_no_time_and_a_count_of_sessions_no_group():
    table = customers(600)
    born = pd.Timestamp("1980-01-01") + pd.to_timedelta((table.pop("income") * 3000).round(), "D")
    table = table.rename(columns={"visits": "sessions", "region": "user_type"})
    run = audited(table.assign(birth_date=born), scan_only=True)
    assert said(run) == [] and "'user_type', 'sessions'" in run["layout"]


def test_an_easy_table_that_is_sorted_by_class_is_only_low():
    run = featrace.audit(load_wine(as_frame=True).frame.reset_index(), label_column="target")
    assert said(run) == [("shift", "low")] and "sorted" in run["findings"][0]["title"]
    assert "'index'" not in run["layout"]


@pytest.mark.parametrize("spelled", [int, "T-{:04}".format])
def test_an_identifier_that_tells_the_class_is_left_out_and_named(spelled):
    table = customers()
    order = np.random.default_rng(0).permutation(len(table))
    tickets = order + 5000 * (table["outcome"] == "stays")
    run = audited(table.assign(ticket_id=tickets.map(spelled)))
    assert "“ticket_id” predicts" in run["findings"][0]["title"]
    assert run["validation_accuracy"] < 0.9


@pytest.mark.parametrize("dated", [True, False])
def test_drift_is_severe_only_with_a_date(dated):
    table = customers(1500)
    table.loc[1000:, "income"] *= -1
    days = (pd.Timestamp("2020-01-01") + pd.to_timedelta(table.index, "D")).strftime("%Y-%m-%d")
    table["marker"] = np.arange(1500) / 1500 + np.random.default_rng(0).normal(0, 0.1, 1500)
    run = audited(table.assign(day=days).sample(frac=1, random_state=0) if dated else table)
    assert said(run) == [("shift", "high" if dated else "low")]


def test_duplicates_across_splits_leak_and_chance_agreement_does_not():
    table = customers()
    test = pd.concat([table[:60], customers(140, seed=1)])
    run = audited(table, test=test)
    assert [own["n_leaked"] for own in run["leaks"]] == [60]
    assert run.tables["manifest"]["drop"].sum() == 60
    few = ["region", "visits", "outcome"]
    assert not audited(table[few], test=customers(200, seed=1)[few])["leaks"]


@pytest.mark.parametrize(("noise", "severity"), [(1, "medium"), (0, "low")])
def test_a_small_leak_is_as_severe_as_the_errors_that_it_could_hide(noise, severity):
    table = customers(800)
    odds = table["income"] + table["age"] / 9 - 4.4 + 2 * noise * customers(800, 1)["income"]
    table["outcome"] = np.where(odds > 0, "stays", "leaves")
    test = pd.concat([table[:12], table[600:]])
    leak = next(f for f in audited(table[:600], test=test)["findings"] if "duplicate" in f["title"])
    assert leak["severity"] == severity


def test_a_word_among_the_tests_numbers_changes_no_training():
    test = customers(100, seed=1).astype({"age": object})
    test.loc[0, "age"] = "unknown"
    run = audited(customers(300), test=test)
    assert run["validation_accuracy"] == audited(customers(300))["validation_accuracy"]
    assert any("1 cell with no number" in note for note in run["notes"])


def test_a_column_of_patients_is_no_feature_and_stays_on_one_side():
    table = customers().assign(patient_id=np.arange(900) // 6)
    manifest = audited(table).tables["manifest"]
    assert (manifest["split"].groupby(table["patient_id"]).nunique() == 1).all()


@settings(max_examples=3)
@given(st.integers(0, 1000))
def test_the_order_of_the_rows_and_columns_changes_nothing(seed):
    table = customers(400).assign(status=lambda own: own["outcome"].str[:2])
    runs = audited(table), audited(table.sample(frac=1, random_state=seed).iloc[:, ::-1])
    keys = ("findings", "validation_accuracy", "remedies")
    assert [runs[0][key] for key in keys] == [runs[1][key] for key in keys]


@pytest.mark.parametrize(
    "options",
    [
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"},
        {"sep": "\t", "encoding": "utf-16", "lineterminator": "\r\n"},
    ],
)
def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_result(options, tmp_path):
    table = customers(300).round(3).replace({"outcome": {"stays": "None"}})
    table.to_csv(tmp_path / "plain.csv", index=False)
    table.to_csv(tmp_path / "saved.csv", index=False, **options)
    plain, saved = (audited(tmp_path / name) for name in ("plain.csv", "saved.csv"))
    assert plain["classes"] == saved["classes"] == ["None", "leaves"]
    assert plain["validation_accuracy"] == saved["validation_accuracy"]


def test_the_command_gates_and_the_report_shows_cells_as_text(cli, tmp_path, open_report):
    table = customers(400)
    table.assign(status=table["outcome"].str[:2]).to_csv(tmp_path / "data.csv", index=False)
    result = cli("audit", "data.csv", "--label-column", "outcome", "--fail-on", "high")
    assert result.exit_code == 3 and "400 rows in 2 classes" in result.stdout
    page = tmp_path / "runs/audit/report.html"
    assert "<mark>status: " in page.read_text() and "<b>east" not in page.read_text()
    assert "region: <b>east" in open_report(page)


SENTENCES = [f"this is the review number {row} of the shop" for row in range(300)]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda table: table.assign(outcome=table["income"]), "measurements"),
        (lambda table: table.assign(outcome=np.arange(300) // 2), "a measurement"),
        (lambda table: table[["outcome"]].assign(review=SENTENCES), "--text-column 'review'"),
        (lambda table: table.rename(columns={"outcome": "result"}), "no column 'outcome'"),
    ],
)
def test_bad_input_names_the_cause(change, words):
    with pytest.raises(InputError, match=words):
        audited(change(customers(300)))


def test_prose_missing_labels_and_a_class_of_one_row_are_each_told():
    table = customers(300).assign(review=SENTENCES)
    table.loc[:4, "outcome"], table.loc[5, "outcome"] = None, "odd"
    run = audited(table)
    notes = " ".join(run["notes"])
    assert "Left out 'review', which holds prose" in notes and "Left out 5 rows" in notes
    assert "“odd”" in run["incomplete"][0]["reason"]


def test_without_a_flag_the_message_offers_the_one_that_fits():
    with pytest.raises(InputError, match="--label-column"):
        featrace.audit(customers(100))
    with pytest.raises(InputError, match="--text-column 'review'"):
        featrace.audit(customers(300).assign(review=SENTENCES))
