"""Fits the scan's flag, and writes it to src/featrace/cues/flag/weights.json.

A class is judged by its likeliest candidate, so the fit is too (multiple-instance learning). The
candidates that match a planted cue are a positive bag. Those of a class with nothing planted are a
negative one. The line for the flag is drawn on scores from fits that left each draw out. Scores
from fits that left each domain out are printed too. They do not set the line, since some domains
are the only one of their kind: a fit without the steel has seen no texture, and ours has.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
import scan_evidence
from scipy import optimize, special

from featrace.modalities.images.scan.flag import model

# Terms whose direction is known are held to it, which keeps the model readable.
FOR = ("gap", "class falls", "excess", "only", "effect", "sameness", "crispness")
AGAINST = ("rest unlike", "broadly", "other pictures", "aligned")
LOCATED_BY = {
    **dict.fromkeys(("row", "patch", "faint_patch", "watermark", "frame"), "pattern"),
    **dict.fromkeys(("grating", "drifting_grating"), "frequency"),
    **dict.fromkeys(("logo", "faint_logo", "credit"), "stamp"),
}
LOCATING = ("pattern", "frequency", "stamp", "mark")
RIDGE = 0.25
SOFTNESS = 0.25
FALSE_ALARMS = 0.05
LINES = np.arange(0.5, 0.96, 0.05).round(2)


def bags(table: pd.DataFrame) -> pd.DataFrame:
    """The rows whose truth is known, with their `bag` and its `truth`."""
    table = table[table["excess"] > 0]
    clean = table["kind"] == ""
    # On a whole class, a natural difference matches the carriers too, but was there before.
    table = table.assign(search=table["family"].where(table["family"].isin(LOCATING), "statistic"))
    keys = ["draw", "target", "search"]
    natural = table[clean].groupby(keys)["effect"].max().rename("natural")
    new = table["effect"] > table.join(natural, on=keys)["natural"].fillna(0) + 1
    caused = np.where(table["planted_share"] < 1, table["agreement"] > 0.35, new)
    truth = ~clean & (table["f1"] >= 0.7) & caused
    # A wave is reported only if it also proves to be a narrow peak, which a texture is not.
    checked = table["family"] == "frequency"
    known = table.assign(truth=truth)[(clean & ~checked) | truth]
    # The family that can locate a cue must flag it by itself, so it has a bag of its own too.
    locating = known[known["family"] == known["kind"].map(LOCATED_BY)]
    known = pd.concat([known.assign(alone=False), locating.assign(alone=True)], ignore_index=True)
    bag = known.groupby(["draw", "kind", "planted_share", "target", "alone"]).ngroup()
    return known.assign(bag=bag).sort_values("bag", kind="stable")


def fit(rows: pd.DataFrame) -> dict[str, float]:
    terms = model.terms(_arrays(rows))
    design, offset = np.column_stack(list(terms.values())), -np.log(rows["rivals"].to_numpy() / 2)
    _, starts, bag = np.unique(rows["bag"], return_index=True, return_inverse=True)
    truth = rows["truth"].to_numpy()[starts]
    # As if half of all pairs of classes had a cue.
    weight = np.where(truth, 1, 2 * truth.sum() / (~truth).sum())
    ridge = RIDGE * (np.array(list(terms)) != "constant")

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (design @ weights + offset) / SOFTNESS
        highest = np.logaddexp.reduceat(scores, starts)
        share, odds = np.exp(scores - highest[bag]), SOFTNESS * highest
        value = weight @ (np.logaddexp(0, odds) - truth * odds) + ridge @ weights**2
        slope = design.T @ (share * (weight * (special.expit(odds) - truth))[bag])
        return value, slope + 2 * ridge * weights

    found = optimize.minimize(
        loss, np.zeros(len(terms)), jac=True, method="L-BFGS-B", bounds=list(map(_sign, terms))
    )
    return dict(zip(terms, found.x.round(2).tolist(), strict=True))


def _sign(term: str) -> tuple[float | None, float | None]:
    if any(word in term for word in AGAINST):
        return None, 0
    return (0, None) if any(word in term for word in FOR) else (None, None)


def _arrays(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    return {name: column.to_numpy() for name, column in rows.items()}


def left_out(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """For each line, the cues found and the false alarms, by fits without each value of `by`."""
    parts = [
        pd.Series(model.log_odds(_arrays(own), fit(rows[rows[by] != value])), own.index)
        for value, own in rows.groupby(by)
    ]
    rows = rows.assign(probability=special.expit(pd.concat(parts)))
    alarms = rows[~rows["truth"]].groupby("draw")["probability"].max()
    found = rows[rows["truth"] & ~rows["alone"]].groupby("bag")["probability"].max()
    counts = [((found >= line).sum(), (alarms >= line).sum()) for line in LINES]
    return pd.DataFrame(counts, LINES, ["found", "alarms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the tables of evidence between runs")
    parser.add_argument("--draws", type=int, default=48, help="of classes, about 15 s each")
    options = parser.parse_args()
    table = scan_evidence.collect(options.folder, options.draws)
    rows = bags(table)
    planted = table[table["kind"] != ""].groupby(["draw", "kind", "planted_share"]).ngroups
    unplanted = table["draw"].nunique()
    counts = pd.concat({by: left_out(rows, by) for by in ("draw", "domain")}, axis=1)
    print(f"Of {planted} planted sets and {unplanted} unplanted, leaving out each:\n{counts}")
    line = min(LINES[counts["draw", "alarms"] <= FALSE_ALARMS * unplanted], default=LINES[-1])
    text = json.dumps({"flagged_from": float(line), "weights": fit(rows)}, indent=2)
    Path(model.__file__).with_name("weights.json").write_text(text + "\n", encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
