"""Where one run of a log ends and the next begins, and what each tool leaves at the end of one."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from featrace import InputError
from featrace.data.logs import read_log

EPOCHS = np.arange(20)
LOSS = (0.3 + (EPOCHS - 8) ** 2 / 200 + EPOCHS / 1000).round(4)
LOG = pd.DataFrame({"epoch": EPOCHS, "loss": (1 / (EPOCHS + 1)).round(4), "val_loss": LOSS})


def curves(log, **options):
    """Each curve's values by its name. None of them may have diverged."""
    series = read_log(log, **options).series
    assert [one.diverged_at for one in series] == [None] * len(series)
    return {one.name: one.values.round(4).tolist() for one in series}


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (folder / name).write_text(text)
    return folder


def as_csv(rows, header=True):
    return rows.to_csv(index=False, header=header, lineterminator="\n")


def as_lines(rows):
    return rows.to_json(orient="records", lines=True)


def as_list(rows):
    return rows.to_json(orient="records", indent=2)


APPENDED = {
    "no header": lambda old, new: as_csv(old) + as_csv(new, header=False),
    "header again": lambda old, new: as_csv(old) + "\n" + as_csv(new),
    "other order": lambda old, new: as_csv(old) + as_csv(new.iloc[:, ::-1]),
    "one more column": lambda old, new: as_csv(old) + as_csv(new.assign(lr=0.1)),
    "one column less": lambda old, new: as_csv(old) + as_csv(new.drop(columns="loss")),
    "half a line, then a header": lambda old, new: as_csv(old) + "14,0.0" + as_csv(new),
    "half a line, then a row": lambda old, new: as_csv(old) + "14,0.0" + as_csv(new, False),
    "a short line": lambda old, new: as_csv(old) + "14,\n" + as_csv(new, False),
    "NULs": lambda old, new: as_csv(old) + "\0" * 300 + as_csv(new, False),
    "a remark": lambda old, new: as_csv(old) + "Resumed from last.pt\n" + as_csv(new, False),
    "NaN before": lambda old, new: as_csv(old) + "14,nan,nan\n15,nan,nan\n" + as_csv(new),
    "blanks before": lambda old, new: as_csv(old) + "14,,\n15,,\n" + as_csv(new),
    "the metric alone": lambda old, new: as_csv(pd.concat([old, new]).drop(columns="loss")),
    "JSON lines": lambda old, new: as_lines(old) + as_lines(new.drop(columns="loss")),
    "half a JSON line": lambda old, new: as_lines(old) + '{"epoch": 14, "l\n' + as_lines(new),
    "JSON lists": lambda old, new: as_list(old) + as_list(new),
    "JSON histories": lambda *parts: "".join(json.dumps(p.to_dict("list")) for p in parts),
}


@pytest.mark.parametrize("end", [10, 20], ids=["stops sooner", "goes further"])
@pytest.mark.parametrize("form", APPENDED)
def test_a_resumed_log_is_the_clean_one(tmp_path, form, end):
    first_attempt = LOG[:14].assign(val_loss=np.where(EPOCHS < 7, LOSS, 9)[:14])
    save(tmp_path, {"log.txt": APPENDED[form](first_attempt, LOG[6:end])})
    assert curves(tmp_path / "log.txt") == {"val_loss": LOSS[:end].tolist()}


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(2, 9)), min_size=1, max_size=3))
def test_resumes_agree_with_replaying_them(attempts):
    rows, kept = [(step, 5.0 + step) for step in range(20)], [5.0 + step for step in range(20)]
    for number, (start, length) in enumerate(attempts):
        start = min(start, len(kept))
        kept[start:] = [number + step / 100 for step in range(start, start + length)]
        rows += list(enumerate(kept))[start:]
    assert curves(pd.DataFrame(rows, columns=["step", "loss"]))["loss"] == pytest.approx(kept)


def test_a_resume_that_then_diverges_is_reported(tmp_path):
    save(tmp_path, {"log.csv": as_csv(LOG) + as_csv(LOG[6:9]) + "9,nan,nan\n"})
    assert read_log(tmp_path).series[0].diverged_at == 9


def test_a_header_that_fits_no_row_is_still_refused(tmp_path):
    save(tmp_path, {"log.csv": as_csv(LOG) + as_csv(LOG[:3].assign(lr=0.1), header=False)})
    with pytest.raises(InputError, match="line 22: 4 values"):
        read_log(tmp_path)


@pytest.mark.parametrize("pair", [("a_acc", "b_acc"), ("a_loss", "b_loss"), ("adam", "sgd")])
def test_a_column_that_ends_while_another_goes_on_has_not_diverged(pair):
    log = pd.DataFrame(
        {"epoch": EPOCHS, pair[0]: LOSS, pair[1]: np.where(EPOCHS < 9, LOSS, np.nan)}
    )
    assert curves(log, metric=pair[0]) == {pair[0]: LOSS.tolist()}
    assert curves(log, metric=pair[1]) == {pair[1]: LOSS[:9].tolist()}


@pytest.mark.parametrize("bands", [("",), ("", "__MIN", "__MAX")])
def test_a_chart_exported_from_weights_and_biases(tmp_path, bands):
    runs = {"run-1": LOSS, "lr - high": LOSS[:9] * 2, "run-3": LOSS[::2] * 3}
    export = pd.DataFrame({"Step": EPOCHS})
    for name, values in runs.items():
        index = EPOCHS[::2] if name == "run-3" else None
        for band in bands:
            export[f"{name} - val/loss{band}"] = pd.Series(values, index)
    export["blown - val/loss"] = [*LOSS[:5], "NaN", "NaN", *[""] * 13]
    export.to_csv(path := tmp_path / "export.csv", index=False, quoting=1)
    *whole, blown = read_log(path).series
    assert [(one.name, one.diverged_at) for one in whole] == [(name, None) for name in runs]
    for one in whole:
        assert one.values == pytest.approx(runs[one.name])
    assert (blown.name, blown.diverged_at) == ("blown", 5)
    assert curves(path, metric="run-1 - val/loss") == {"run-1 - val/loss": LOSS.tolist()}


def test_splits_with_a_dash_are_no_export():
    log = {"epoch": EPOCHS, "train - loss": LOSS / 2, "val - loss": LOSS}
    assert curves(log) == {"val - loss": LOSS.tolist()}


def test_the_file_store_of_mlflow(tmp_path):
    def run(place, name, start, scale, stage="active", stepped=True):
        lines = (f"{start + e} {scale * v} {e * stepped}\n" for e, v in enumerate(LOSS))
        return {
            f"mlruns/{place}/meta.yaml": f"lifecycle_stage: {stage}\nrun_name: {name}\n",
            f"mlruns/{place}/metrics/val/loss": "".join(lines) + "17",
            f"mlruns/{place}/metrics/loss": f"{start} 1.0 0\n",
            f"mlruns/{place}/artifacts/metrics.csv": "a,b\n1,2\n",
        }

    files = run("1/ff", "first", 100, 1) | run("1/aa", "second", 200, 2, stepped=False)
    files |= run("1/bb", "gone", 300, 3, "deleted") | run(".trash/cc", "binned", 400, 4)
    save(tmp_path, files | {"mlruns/1/meta.yaml": "name: Default\n"})
    both = [("first", LOSS.tolist()), ("second", (2 * LOSS).tolist())]
    for place in (".", "mlruns", "mlruns/1"):
        assert list(curves(tmp_path / place).items()) == both
    for place in (".", "metrics", "metrics/val/loss"):
        assert curves(tmp_path / "mlruns/1/ff" / place) == {"val/loss": LOSS.tolist()}


def lightning_rows(epochs, steps_an_epoch=10):
    for epoch in epochs:
        place = {"epoch": epoch, "step": steps_an_epoch * (epoch + 1) - 1}
        yield place | {"val_loss": LOSS[epoch]}
        yield place | {"train_loss": 1 / (epoch + 1)}


@pytest.mark.parametrize(
    ("steps_an_epoch", "value"), [(10, LOSS.min()), (10, 0.123), (1, LOSS.min())]
)
def test_an_evaluation_after_training_is_left_out(steps_an_epoch, value):
    closing = {"epoch": 20, "step": 20 * steps_an_epoch, "val_loss": value}
    log = pd.DataFrame([*lightning_rows(EPOCHS, steps_an_epoch), closing])
    assert curves(log) == {"val_loss": LOSS.tolist()}
    assert "after training" in read_log(log).notes[-1]


def test_a_last_epoch_that_ties_the_best_or_comes_early_stays():
    for step, value in ((209, LOSS.min()), (203, 0.5)):
        last = {"epoch": 20, "step": step, "val_loss": value, "train_loss": 0.01}
        assert curves([*lightning_rows(EPOCHS), last]) == {"val_loss": [*LOSS, value]}


@pytest.mark.parametrize("resumed_at", [12, 9, 3])
def test_a_resume_into_the_next_version_is_one_curve(tmp_path, resumed_at):
    spans = (EPOCHS[:15], EPOCHS[:12], EPOCHS[resumed_at:16], EPOCHS[16:])
    files = {
        f"version_{n}/metrics.csv": pd.DataFrame(lightning_rows(s)) for n, s in enumerate(spans)
    }
    assert curves(save(tmp_path, files)) == {
        "version_0": LOSS[:15].tolist(),
        "version_1 + version_2 + version_3": LOSS.tolist(),
    }
    assert len(curves(tmp_path, by="run")) == 4


@pytest.mark.parametrize(
    "files",
    [
        {"run1.csv": LOG[:15], "run2.csv": LOG[3:]},
        {"base.csv": LOG[:15], "fork.csv": LOG[12:]},
        {"run1.csv": LOG[:8], "run2.csv": LOG[12:]},
        {"run1.csv": LOG[:10].assign(seed=1), "run2.csv": LOG[10:].assign(seed=2)},
        {"a.csv": LOG.assign(size=5), "b.csv": LOG.assign(size=7)},
        {"a.csv": LOG.assign(run=5), "b.csv": LOG.assign(run=7)},
        {"a/results.csv": LOG, "b/results.csv": LOG},
    ],
)
def test_other_files_are_runs_named_for_them(tmp_path, files):
    expected = {n.removesuffix("/results.csv"): f["val_loss"].tolist() for n, f in files.items()}
    assert curves(save(tmp_path, files)) == expected


@pytest.mark.parametrize("folders", [("a", "b"), (".", ".")])
def test_event_files_are_told_apart_by_file(tmp_path, folders):
    pytest.importorskip("tensorboard")
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    for number, folder in enumerate(folders, 1):
        (tmp_path / folder).mkdir(exist_ok=True)
        with (tmp_path / folder / f"tfevents.{number}").open("wb") as file:
            for step, value in enumerate(LOSS):
                event = Event(step=step, wall_time=100 * number + step)
                event.summary.value.add(tag="val_loss", simple_value=number * value)
                event.summary.value.add(tag="size", simple_value=number)
                RecordWriter(file).write(event.SerializeToString())
    names = folders if "a" in folders else ("tfevents.1", "tfevents.2")
    assert curves(tmp_path) == {names[0]: LOSS.tolist(), names[1]: (2 * LOSS).tolist()}


@pytest.mark.parametrize(
    "log",
    [
        LOG.assign(phase=["head"] * 5 + ["all"] * 15, epoch=[*range(5), *range(15)]),
        LOG.assign(run=["first"] * 10 + ["second"] * 10),
        pd.concat([LOG[:2].assign(mode="warm-up"), LOG[1:].assign(mode="main")]),
    ],
    ids=["counted anew", "a new id", "overlapping"],
)
def test_a_run_whose_phase_changes_is_one_curve(log):
    assert curves(log) == {"val_loss": LOSS.tolist()}


def test_a_phase_that_is_a_split_gives_a_curve_for_each():
    log = pd.concat([LOG.assign(phase="train"), LOG.assign(phase="val")])
    assert list(curves(log[["epoch", "phase", "loss"]])) == ["train", "val"]


def test_a_stuck_accuracy_is_used_and_said_but_a_constant_setting_is_not():
    log = read_log(LOG.assign(val_accuracy=0.67))
    assert log.columns.metric == "val_accuracy"
    assert "constant at 0.67. A model that predicts one class" in log.notes[-1]
    settings = LOG.assign(val_size=500, grad_acc=4, val_top5=1)
    assert read_log(settings).columns.metric == "val_loss"


def test_ultralytics_top_1_comes_before_top_5_and_the_loss():
    log = LOG.assign(**{"metrics/accuracy_top5": 1 - LOSS / 9, "metrics/accuracy_top1": 1 - LOSS})
    assert read_log(log).columns.metric == "metrics/accuracy_top1"


def test_a_small_json_log_asks_for_little_memory(tmp_path):
    save(tmp_path, {"log.json": as_list(LOG)})
    tracemalloc.start()
    read_log(tmp_path / "log.json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * 2**20
