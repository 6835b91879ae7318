"""What a Tracker's tables show, and when they show nothing."""

import math
from typing import Any

import numpy as np
import pandas as pd

from featrace.training.tracker.history import History, Row
from featrace.training.tracker.suspicion import only_seen_early

_FITTED = 0.98
# A class or group is named at this many suspects, this share, and this many times the rest's.
_CROWD_SIZE, _CROWD_SHARE, _CROWD_RATIO = 10, 0.2, 3
_CROWDS_NAMED = 3


def failure(history: History) -> str | None:
    """Why the latest epoch allows no finding, if it does not."""
    if not history.epochs:
        return None
    last = history.epochs[-1]
    if last["n_not_finite"] > last["n_samples"]:
        return "the logits are NaN or infinite"
    if not last["n_samples"]:
        return "no label was in range"
    return "the model predicts one class" if last["one_class"] else None


def above_chance(history: History) -> bool:
    """Whether the latest epoch's accuracy is two standard errors over chance."""
    if not history.epochs or failure(history):
        return False
    last = history.epochs[-1]
    error = math.sqrt(max(last["chance"] * (1 - last["chance"]), 0) / last["n_samples"])
    return bool(last["train_accuracy"] > last["chance"] + 2 * error)


def findings(
    history: History, samples: pd.DataFrame, race: pd.DataFrame, threshold: float | None
) -> dict[str, Any]:
    failed = failure(history)
    epoch = history.epochs[-1] if history.epochs else {}
    probe = history.probes[-1] if history.probes else {}
    reliances = race[race["kind"].isin(["cue", "band"]) & (failed is None)]
    features = [
        feature_finding(rows) for _, rows in reliances.groupby(["kind", "feature"], sort=False)
    ]
    groups = [] if failed else _groups(race)
    notes = [f"Training failed: {failed}."] if failed else []
    # The first epoch's logits come before each sample's step, so a fit shows in the second.
    fitted_at_once = any(row["train_accuracy"] >= _FITTED for row in history.epochs[:2])
    if fitted_at_once and not failed:
        notes.append(
            "Order unresolved among samples: the model fitted nearly all of them in its first "
            "epoch. Lower the learning rate, or follow features step by step with a probe set."
        )
    if threshold is not None:
        notes += _on_suspects(history, samples)
    return {
        "status": "failed" if failed else "ok",
        "failure": failed,
        "epochs": len(history.epochs),
        "steps": history.steps,
        "n_samples": len(samples),
        "n_classes": history.n_classes,
        "train_accuracy": epoch.get("train_accuracy"),
        **{name: probe.get(name) for name in ("probe_accuracy", "shuffled_accuracy", "R", "Q")},
        "order_resolved": not fitted_at_once and not failed,
        "n_unlearned": int(samples["learned_at"].isna().sum()),
        "n_forgotten": int((samples["forgotten"] > 0).sum()),
        "suspicion_threshold": threshold,
        "n_suspects": None if threshold is None else int(samples["suspect"].sum()),
        "features": features,
        "groups": groups,
        "worst_group": _worst(groups),
        "warnings": history.notes,
        "notes": notes + history.notes,
    }


def _on_suspects(history: History, samples: pd.DataFrame) -> list[str]:
    """What to know before acting on the list of suspects."""
    notes = []
    if n_early := int(only_seen_early(history.statistics["weight"]).sum()):
        notes.append(
            f"{n_early:,} samples were seen only in the first batches, before the model had caught "
            "on, so their labels are not judged. One more epoch will judge them."
        )
    if not samples["suspect"].any():
        return notes
    crowds = [f"class {name}: {share}" for (name,), share in _crowds(samples, ["label"])]
    if "group" in samples:
        crowds += [
            f"class {name} in the group {group}: {share}"
            for (name, group), share in _crowds(samples, ["label", "group"])
        ]
    if crowds:
        notes.append(
            f"The suspects crowd together ({'; '.join(crowds)}). These may be rare samples with "
            "the right label, and dropping them would lose that kind. Look at them first."
        )
    return notes


def _crowds(samples: pd.DataFrame, columns: list[str]) -> list[tuple[Any, str]]:
    """The cells of `columns` that hold far more suspects than the other samples do."""
    cells = samples.groupby(columns, as_index=False)["suspect"].agg(["sum", "size", "mean"])
    elsewhere = (samples["suspect"].sum() - cells["sum"]) / (len(samples) - cells["size"])
    crowded = (cells["sum"] >= _CROWD_SIZE) & (cells["mean"] >= _CROWD_SHARE)
    crowded &= cells["mean"] >= _CROWD_RATIO * elsewhere
    return [
        (tuple(cell[column] for column in columns), f"{cell['sum']:,} of {cell['size']:,}")
        for cell in cells[crowded].nlargest(_CROWDS_NAMED, "mean").to_dict("records")
    ]


def feature_finding(rows: pd.DataFrame) -> Row:
    """Learned when its reliance first reaches half its peak, clear of the probe's noise."""
    reliance, last = rows["strength"], rows.iloc[-1]
    clear = reliance > 3 * rows["standard_error"]
    # Twice running, since one of many measurements may stand out by chance.
    clear &= clear.shift(-1, fill_value=True)
    learned = rows[clear & (reliance >= reliance.max() / 2)]
    return {
        "name": last["feature"],
        "kind": last["kind"],
        "reliance": last["strength"],
        "standard_error": last["standard_error"],
        "learned_at_step": learned["step"].iloc[0] if len(learned) else None,
        # If so, it was learned at some time before, and its place in the order is unknown.
        "at_first_measurement": bool(len(learned) and learned.index[0] == rows.index[0]),
    }


def _groups(race: pd.DataFrame) -> list[Row]:
    sets = {"training group": "training", "group": "probe"}
    latest = race[race["kind"].isin(sets)].drop_duplicates(["kind", "feature"], keep="last")
    return [
        {
            "name": row["feature"],
            "set": sets[row["kind"]],
            "size": row["n"],
            "accuracy": row["strength"],
            "interval": wilson(row["strength"], row["n"]),
        }
        for row in latest.to_dict("records")
    ]


def _worst(groups: list[Row]) -> Row | None:
    """The worst held-out group, or without any, the worst in training."""
    chosen = [group for group in groups if group["set"] == "probe"] or groups
    if not chosen:
        return None
    accuracies = [group["accuracy"] for group in chosen]
    sizes = [group["size"] for group in chosen]
    return min(chosen, key=lambda group: group["accuracy"]) | {
        "mean_over_groups": sum(accuracies) / len(chosen),
        "mean_over_samples": np.average(accuracies, weights=sizes),
    }


def wilson(share: float, n: int, z: float = 1.96) -> list[float]:
    centre = share + z**2 / (2 * n)
    half = z * math.sqrt(share * (1 - share) / n + z**2 / (4 * n**2))
    return [min(max((centre + sign * half) / (1 + z**2 / n), 0), 1) for sign in (-1, 1)]
