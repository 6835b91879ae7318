import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from fixing import changed, contents, decided, fixed_ids, patients, read_back, scan
from image_files import write
from pyarrow import parquet

import featrace
from featrace import InputError


def as_written(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


def sentences(count, seed=0):
    words = np.random.default_rng(seed).choice([f"w{n}" for n in range(500)], (count, 12))
    return [" ".join(own) for own in words]


def test_a_tables_cells_come_through_and_no_patient_crosses_a_split(tmp_path):
    train, test = patients(), patients(40, seed=1)
    train.loc[121] = train.loc[50]
    test.loc[:3, "patient"] = "007"
    train.to_csv(tmp_path / "train.csv", index=False)
    test.assign(outcome=test["outcome"].str.upper()).to_csv(tmp_path / "test.csv", index=False)
    run = scan(tmp_path / "train.csv", test=tmp_path / "test.csv", label_column="outcome")
    other = {"ill": "well", "well": "ill"}[train["outcome"][0]]
    fixed = featrace.fix(run, tmp_path / "fixed", decisions=decided(("0", "relabel", other)))

    assert set(changed(fixed, "dropped")) == {"#28", "#29", "#30", "#31", "#120"}
    table = as_written(fixed.path / "data.csv")
    train.loc[0, "outcome"] = other
    expected = pd.concat([train.drop(index=[28, 29, 30, 31, 121]), test], ignore_index=True)
    assert table.drop(columns="split").equals(expected)
    assert (table.groupby("patient")["split"].nunique() == 1).all()
    assert (table["split"] == "test").tolist() == [False] * 116 + [True] * 40
    leaks = {own.id for own in run.findings if own.kind in ("leak", "duplicates")}
    assert len(leaks) == 2 and fixed_ids(read_back(fixed, baseline=run)) >= leaks

    with (tmp_path / "test.csv").open("a") as file:
        file.write("099,1,1,1,,NA,ill\n")
    with pytest.raises(InputError, match=r"test\.csv' changed since the audit"):
        featrace.fix(run, tmp_path / "again")


def test_one_hot_labels_folds_and_decimal_commas(tmp_path):
    table = patients(60)[["dose", "weight"]].map(lambda cell: cell.replace(".", ","))
    table = table.assign(fold=["0", "1", "2"] * 20, a=["1", "0"] * 30, b=["0", "1"] * 30)
    table.to_csv(tmp_path / "table.csv", index=False, sep=";")
    sites = pd.DataFrame({"site": [f"s{row // 6}" for row in range(60)]})
    run = scan(
        tmp_path / "table.csv",
        label_column="a,b",
        split_column="fold:0=val",
        metadata=sites.assign(file=range(60)),
        decisions=decided(("#1", "relabel", "a"), ("#2", "drop")),
    )
    fixed = featrace.fix(run, tmp_path / "fixed")
    table.loc[1, ["a", "b"]] = "1", "0"
    table["split"] = np.where(table.pop("fold") == "0", "validation", "train")
    assert as_written(fixed.path / "data.csv", sep=";").equals(table.drop(2).reset_index(drop=True))
    inventory = read_back(fixed).tables["inventory"].set_index("file")
    assert (
        inventory["column:site"][fixed.samples["file"]].tolist() == sites["site"].drop(2).tolist()
    )


def test_parquet_keeps_its_types(tmp_path):
    table = pa.table(
        {
            "id": [f"r{row}" for row in range(40)],
            "count": pa.array([2**60 + row if row % 3 else None for row in range(40)]),
            "day": pa.array(range(40), pa.int32()).cast(pa.date32()),
            "size": pa.array(np.random.default_rng(0).normal(size=40), pa.float32()),
            "kind": pa.array([0, 1] * 20, pa.int8()),
        }
    )
    parquet.write_table(table, tmp_path / "table.parquet")
    run = scan(tmp_path / "table.parquet", label_column="kind", file_column="id")
    fixed = featrace.fix(run, tmp_path / "fixed", decisions=decided(("r0", "drop")))
    assert parquet.read_table(fixed.path / "data.parquet").drop_columns("split").equals(table[1:])
    read_back(fixed)


@pytest.mark.parametrize("form", ["jsonl", "DataFrame"])
def test_pairs_of_texts(form, tmp_path):
    rows = [
        {"first": first, "second": f'"{second}",\r\n猫', "gold": row % 2, "votes": row % 5 or None}
        for row, (first, second) in enumerate(zip(sentences(30), sentences(30, 1), strict=True))
    ]
    rows.append(rows[4] | {"first": rows[4]["first"].upper()})
    source = pd.DataFrame(rows)
    if form == "jsonl":
        source = write(tmp_path / "texts.jsonl", *map(json.dumps, rows))
    run = scan(source, text_column=["first", "second"], label_column="gold")
    fixed = featrace.fix(run, tmp_path / "fixed")
    (dropped,) = changed(fixed, "dropped")
    assert dropped in ("#4", "#30") and "duplicates" in fixed_ids(read_back(fixed, baseline=run))
    del rows[int(dropped[1:])]
    if form == "jsonl":
        lines = (fixed.path / "data.jsonl").read_text("utf-8").splitlines()
        assert [line.rpartition(', "split"')[0] for line in lines] == [
            json.dumps(row, ensure_ascii=False)[:-1] for row in rows
        ]
        return
    assert (
        pd.read_parquet(fixed.path / "data.parquet")
        .drop(columns="split")
        .equals(pd.DataFrame(rows))
    )
    source.loc[0, "votes"] = 9
    with pytest.raises(InputError, match="changed since the audit"):
        featrace.fix(run, tmp_path / "again")


def test_folders_of_texts_are_copied_byte_for_byte(tmp_path):
    for number, text in enumerate(sentences(28)):
        folder = tmp_path / ("train" if number < 24 else "apart") / ("yes?", "no")[number % 2]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").write_bytes(f"{text}\r\n".encode("utf-16"))
    (tmp_path / "apart/no/copy.txt").write_bytes((tmp_path / "train/no/1.txt").read_bytes())
    run = scan(tmp_path / "train", test=tmp_path / "apart")
    fixed = featrace.fix(run, tmp_path / "fixed")
    assert list(changed(fixed, "dropped")) == ["no/1.txt"]
    assert contents(fixed.path / "test/yes_") == contents(tmp_path / "apart/yes?")
    again = read_back(fixed, baseline=run)
    assert len(fixed_ids(again)) == 1 and not again.findings
    write(tmp_path / "train/no/3.txt", "edited")
    with pytest.raises(InputError, match=r"'no/3\.txt' changed"):
        featrace.fix(run, tmp_path / "again")


def test_embeddings_alone_and_a_fix_of_a_fix(tmp_path):
    features = np.random.default_rng(0).normal(size=(120, 8)).astype(np.float32)
    features[119] = features[117]
    table = patients()[["patient"]].assign(
        file=[f"clip{n}" for n in range(120)], label=[*"ab"] * 60
    )
    table.to_csv(tmp_path / "labels.csv", index=False)
    run = scan(tmp_path / "labels.csv", embeddings=features)
    first = featrace.fix(run, tmp_path / "first")
    again = read_back(first, baseline=run)
    assert "duplicates" in fixed_ids(again)
    second = featrace.fix(again, tmp_path / "second", decisions=decided(("clip0", "drop")))
    saved, rows = (
        np.load(second.path / "embeddings.npz"),
        second.samples["file"].str[4:].astype(int),
    )
    assert len(rows) == 118 and (saved["embeddings"] == features[rows]).all()
    columns = as_written(second.path / "sample_metadata.csv")
    assert columns["patient"].tolist() == table["patient"][rows].tolist()


def test_groups_that_the_names_gave_are_remembered_so_their_leak_can_be_called_fixed(tmp_path):
    generator, patient = np.random.default_rng(0), np.repeat(np.arange(24), 6)
    features = generator.normal(size=(144, 48)) + 2 * generator.normal(size=(24, 48))[patient]
    table = pd.DataFrame({"file": [f"P{own}_{row}.wav" for row, own in enumerate(patient)]})
    tested = (patient < 12) & (np.arange(144) % 6 < 2)
    table = table.assign(label=patient % 2, split=np.where(tested, "test", "train"))
    run = scan(table, embeddings=features)
    fixed = featrace.fix(run, tmp_path / "fixed")
    assert set(changed(fixed, "dropped")) == set(table["file"][(patient < 12) & ~tested])
    assert fixed.samples.groupby("split")["label"].nunique().tolist() == [2, 2, 2]
    # The twelve patients that are left would be too few to find again.
    again = read_back(fixed, baseline=run)
    leaks = {own.id for own in run.findings if own.kind == "leak"}
    assert fixed_ids(again) == leaks and not again["leaks"]


def test_an_audit_with_decisions_is_that_of_the_table_edited_by_hand():
    table = patients().astype({"dose": float, "weight": float, "height": float})
    table = table.assign(id=[f"r{row}" for row in range(120)])
    table["outcome"] = np.where(table["dose"] > 0, "ill", "well")
    flags = {"label_column": "outcome", "file_column": "id", "remedies": ["none"]}
    rows = [(f"r{row}", "drop") for row in range(0, 120, 7)]
    edited = table.drop(index=range(0, 120, 7))
    edited.loc[1:3, "outcome"] = "ill"
    rows += [(f"r{row}", "relabel", "ill") for row in (1, 2, 3)]
    run = featrace.audit(table, decisions=decided(*rows), **flags)
    by_hand = featrace.audit(edited, **flags)
    for name in ("manifest", "predictions", "finding_samples"):
        assert run.tables[name].equals(by_hand.tables[name]), name
