import io
import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tifffile
from fixing import changed, contents, decided, fixed_ids, flawed_folder, read_back, scan
from hypothesis import given
from hypothesis import strategies as st
from image_files import encoded, noise, save, write
from pathvalidate import is_valid_filepath
from PIL import Image
from pyarrow import parquet

import featrace
from featrace import InputError, Run
from featrace.jobs.fix.names import Names


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    root = flawed_folder(tmp_path_factory.mktemp("fix") / "photos")
    return root, scan(root, out=root.parent / "run")


def test_duplicates_and_leaks_are_fixed_and_the_test_split_stays(audited, cli, tmp_path):
    root, run = audited
    before = contents(root)
    result = cli("fix", run.path, "--out", "fixed")
    assert result.exit_code == 0 and "1 dropped (duplicates)" in result.stdout
    changes = pd.read_csv(tmp_path / "fixed/changes.csv").set_index("file")
    dropped = changes[changes["change"] == "dropped"]
    leak = next(own.id for own in run.findings if own.kind == "leak")
    assert dict(dropped["reason"]) == {
        "train/cat/1 - Copy.png": "duplicates",
        "train/dog/2.png": leak,
    }
    assert "train/cat/1.png" in dropped["details"]["train/cat/1 - Copy.png"]
    assert set(run.tables["manifest"].query("drop")["file"]) == set(dropped.index)

    after = contents(tmp_path / "fixed")
    assert contents(tmp_path / "fixed/test") == contents(root / "test")
    samples = pd.read_csv(tmp_path / "fixed/samples.csv")
    assert set(samples["original"]) == set(before) - set(dropped.index)
    assert all(after[new] == before[old] for new, old in samples[["file", "original"]].to_numpy())
    again = cli("audit", "fixed", "--baseline", run.path, "--scan-only", "--json").summary
    assert {own["id"] for own in again["baseline"]["fixed"]} == {"duplicates", leak}
    assert not again["findings"] and any("test split, which stays" in own for own in again["notes"])

    for name in samples["file"]:
        with (tmp_path / "fixed" / name).open("r+b") as file:
            file.write(b"written in place")
    assert contents(root) == before


def test_decisions_are_applied_alike_by_fix_and_by_the_audit(audited, tmp_path):
    root, run = audited
    decisions = decided(
        ("train/cat/1.png", "drop"),
        ("test/dog/leaked.png", "drop"),
        ("train/cat/5.png", "relabel", "dog"),
    )
    fixed = featrace.fix(run, tmp_path / "a", decisions=decisions)
    # Neither pair loses both of its images.
    assert changed(fixed, "dropped") == dict.fromkeys(decisions["file"][:2], "decision")
    assert fixed.samples.set_index("original")["label"]["train/cat/5.png"] == "dog"

    honoured = scan(root, decisions=decisions)
    manifest = honoured.tables["manifest"]
    assert not honoured.findings and not manifest["drop"].any()
    kept = sorted(map(tuple, manifest[["file", "label"]].to_numpy()))
    for own in (fixed, featrace.fix(honoured, tmp_path / "b", decisions=decisions)):
        assert sorted(map(tuple, own.samples[["original", "label"]].to_numpy())) == kept
    assert any("already applied" in own for own in read_back(fixed, decisions=decisions)["notes"])
    with pytest.raises(InputError, match="was not checked"):
        featrace.fix(honoured, tmp_path / "c", decisions=decided(("train/cat/1.png", "keep")))


def test_an_intended_finding_passes_the_gate_and_is_left_as_it_is(audited, cli, tmp_path):
    root, run = audited
    lines = [f",,intended,,{own.id}" for own in run.findings]
    file = write(tmp_path / "decisions.csv", "file,split,decision,label,finding", *lines)
    gated = ("audit", root, "--scan-only", "--fail-on", "low", "--allow-incomplete", "--json")
    result = cli(*gated, "--decisions", file)
    assert result.exit_code == 0 and [f["accepted"] for f in result.summary["findings"]] == [1, 1]
    assert not Run.load("runs/audit").tables["manifest"]["drop"].any()
    assert not changed(featrace.fix("runs/audit", "a"), "dropped")
    assert not changed(featrace.fix(run, "b", decisions=file), "dropped")


def test_odd_names_and_a_tables_cells_come_through(tmp_path, monkeypatch):
    classes = ["a/b", "a:b", "Cat", "cat", "..", "=1+1", "猫"]
    names = ["x.png", "X.png", 'a, "b".png', "кот.png"]
    rows = [
        (f"images/{kind}/{name}", label, f"00{row}", ["1.50", ""][row % 2])
        for kind, label in enumerate(classes)
        for row, name in enumerate(names)
    ]
    table = pd.DataFrame(rows, columns=["file", "label", "code", "dose"])
    for number, file in enumerate(table["file"]):
        save(tmp_path / "data" / file, noise(number))
    table.to_csv(tmp_path / "data/labels.csv", index=False)
    table[["file"]].assign(site="07").to_csv(tmp_path / "sites.csv", index=False)
    monkeypatch.chdir(tmp_path)
    views = dict.fromkeys(table["file"], "day") | {table["file"][0]: "night"}
    scan("data/labels.csv", metadata="sites.csv", groups=views, out="run")
    monkeypatch.chdir("data/images")

    fixed = featrace.fix("../../run", tmp_path / "data/fixed")
    run = read_back(fixed)
    assert sorted(run["classes"]) == sorted(classes) and "column:group" in run.tables["inventory"]
    assert len(set(fixed.samples["file"].str.casefold())) == len(table)
    # Of x.png and X.png one gives way, and Windows allows no quotes.
    renamed = pd.Series(list(changed(fixed, "renamed"))).str.rpartition("/")[2].str.casefold()
    assert set(renamed) == {"x.png", 'a, "b".png'}
    for new, old in fixed.samples[["file", "original"]].to_numpy():
        assert (fixed.path / new).read_bytes() == (tmp_path / "data" / old).read_bytes()
    columns = pd.read_csv(fixed.path / "sample_metadata.csv", dtype=str, keep_default_na=False)
    expected = table.assign(site="07", group=table["file"].map(views)).set_index("file")
    names = ["code", "dose", "site", "group"]
    assert columns[names].equals(
        expected.loc[fixed.samples["original"], names].reset_index(drop=True)
    )
    assert "'=1+1" in (fixed.path / "samples.csv").read_text("utf-8-sig")
    # The copy lies below the table, and is no part of what that names.
    assert not changed(featrace.fix("../../run", tmp_path / "again"), "left out")


@given(st.lists(st.tuples(*[st.text("aAé.: /\\~$_\u0301\n", max_size=4)] * 2), min_size=1))
def test_paths_are_valid_distinct_and_within_their_class(samples):
    files = pd.Series([f"{file}.png" for _, file in samples])
    names = Names(list(dict.fromkeys(label for label, _ in samples)), files)
    paths = [names.path_of("train", own, f"{file}.png", own, ".png") for own, file in samples]
    assert len({path.casefold() for path in paths}) == len(paths)
    for path, (label, _) in zip(paths, samples, strict=True):
        assert is_valid_filepath(path, platform="universal") and "/." not in path
        assert path.split("/")[1] == names.class_folders[label]


def as_zip(folder, images, labels):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        save(folder / f"unpacked/{label}/{number:02}.png", image)
    return shutil.make_archive(folder / "set", "zip", folder / "unpacked")


def as_parquet(folder, images, labels):
    cells = [{"bytes": encoded(image), "path": None} for image in images]
    parquet.write_table(pa.table({"image": cells, "label": labels}), folder / "set.parquet")
    return folder / "set.parquet"


def as_npz(folder, images, labels):
    np.savez(folder / "set.npz", images=images / 255, labels=labels)
    return folder / "set.npz"


def as_frames(folder, images, labels):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        pages = {"save_all": True, "append_images": [Image.fromarray(noise(99))]}
        save(folder / f"set/{label}/{number:02}.tif", image, **pages)
    return folder / "set"


def as_boxes(folder, images, labels):
    photos = [{"id": n, "file_name": f"{n}.png"} for n in range(len(images) // 2)]
    for own in photos:
        save(folder / "set" / own["file_name"], np.hstack(images[2 * own["id"] :][:2]))
    boxes = [
        {
            "id": n,
            "image_id": n // 2,
            "category_id": int(label == "b"),
            "bbox": [n % 2 * 16, 0, 16, 16],
        }
        for n, label in enumerate(labels)
    ]
    kinds = [{"id": 0, "name": "a"}, {"id": 1, "name": "b"}]
    coco = {"images": photos, "annotations": boxes, "categories": kinds}
    write(folder / "set/annotations.json", json.dumps(coco))
    return folder / "set"


@pytest.mark.parametrize("saved", [as_zip, as_parquet, as_npz, as_frames, as_boxes])
def test_every_form_gives_the_same_images(saved, tmp_path):
    images, labels = np.array([noise(n) for n in [*range(15), 1]]), ["a", "b"] * 8
    run = scan(saved(tmp_path, images, labels))
    fixed = featrace.fix(run, tmp_path / "fixed")
    written = [
        np.asarray(Image.open(fixed.path / file)).tobytes() for file in fixed.samples["file"]
    ]
    expected = zip(map(np.ndarray.tobytes, images[:15]), labels, strict=False)
    assert sorted(zip(written, fixed.samples["label"], strict=True)) == sorted(expected)
    again = read_back(fixed, baseline=run)
    assert fixed_ids(again) == {"duplicates"}
    if saved is as_frames:
        assert Image.open(fixed.path / fixed.samples["file"][0]).n_frames == 2
    if saved is as_boxes:
        assert again.tables["manifest"]["cluster"].nunique() == 8


def test_deep_arrays_from_python_need_their_data_and_lose_nothing(tmp_path):
    images = np.random.default_rng(0).integers(0, 4000, (12, 16, 16), np.uint16)
    labels, features = [0, 1] * 6, np.random.default_rng(1).normal(size=(12, 6))
    scan(images, labels=labels, embeddings=features, out=tmp_path / "run")
    with pytest.raises(InputError, match=r"data=\(images, labels\)"):
        featrace.fix(tmp_path / "run", tmp_path / "fixed")
    with pytest.raises(InputError, match="changed since the audit"):
        featrace.fix(tmp_path / "run", tmp_path / "fixed", data=(images + 1, labels))
    with pytest.raises(InputError, match="another label"):
        featrace.fix(tmp_path / "run", tmp_path / "fixed", data=(images, labels[::-1]))
    fixed = featrace.fix(tmp_path / "run", tmp_path / "fixed", data=(images, labels))
    rows = fixed.samples.set_index("file")["original"].str[1:].astype(int)
    for file, row in rows.items():
        assert (tifffile.imread(io.BytesIO((fixed.path / file).read_bytes())) == images[row]).all()
    again = read_back(fixed)
    assert np.allclose(again.embeddings, features[rows[again.tables["manifest"]["file"]]])


def test_dicom_files_get_an_extension_and_keep_their_patients_apart(tmp_path):
    pydicom = pytest.importorskip("pydicom")
    for number in range(24):
        record = pydicom.Dataset()
        record.set_pixel_data(noise(number)[..., 0].astype(np.uint16) * 9, "MONOCHROME2", 12)
        record.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
        record.PatientID = f"secret{number // 2}"
        (folder := tmp_path / "scans" / "ab"[number // 12]).mkdir(parents=True, exist_ok=True)
        record.save_as(folder / f"IM{number}", enforce_file_format=True)
    run = scan(tmp_path / "scans")
    fixed = featrace.fix(run, tmp_path / "fixed")
    patient = fixed.samples["file"].str.extract(r"IM(\d+)\.dcm$")[0].astype(int) // 2
    assert (fixed.samples.groupby(patient)["split"].nunique() == 1).all() and len(fixed.sizes) == 2
    assert not read_back(fixed)["leaks"]
    assert 0.5 < run.dataset("train")[0][0].max() <= 255 * 9 / 4095 + 0.01
