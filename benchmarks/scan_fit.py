"""Fits one of the two models of the scan's flag, and writes it to the flag's weights.json.

A class is judged by its likeliest candidate, so the fit is too (multiple-instance learning). The
candidates that match a planted artefact are a positive bag. Those of a class with nothing planted
are a negative one. The constant is then moved so that at most 5% of the unplanted sets are
flagged by fits that left their domain out.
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
FOR = ("gap", "fall", "distance", "excess", "only", "effect", "sameness", "crispness")
AGAINST = ("rest unlike", "broadly", "other pictures", "aligned")
LOCATED_BY = {
    **dict.fromkeys(("row", "patch", "faint_patch", "watermark", "frame"), "pattern"),
    **dict.fromkeys(("grating", "drifting_grating"), "frequency"),
    **dict.fromkeys(("logo", "faint_logo", "credit"), "stamp"),
}
LOCATING = ("pattern", "frequency", "stamp", "mark")
SET = ["draw", "set", "kind", "planted_share"]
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
    keys = ["draw", "set", "target", "search"]
    natural = table[clean].groupby(keys)["effect"].max().rename("natural")
    new = table["effect"] > table.join(natural, on=keys)["natural"].fillna(0) + 1
    caused = np.where(table["planted_share"] < 1, table["agreement"] > 0.35, new)
    truth = ~clean & (table["f1"] >= 0.7) & caused
    # A wave is reported only if it also proves to be a narrow peak, which a texture is not.
    checked = table["family"] == "frequency"
    known = table.assign(truth=truth)[(clean & ~checked) | truth]
    # The family that can locate an artefact must flag it by itself, so it has a bag of its own too.
    locating = known[known["family"] == known["kind"].map(LOCATED_BY)]
    known = pd.concat([known.assign(alone=False), locating.assign(alone=True)], ignore_index=True)
    bag = known.groupby([*SET, "target", "alone"]).ngroup()
    return known.assign(bag=bag).sort_values("bag", kind="stable")


def fit(rows: pd.DataFrame, name: str) -> dict[str, float]:
    terms = model.TERMS[name](_arrays(rows))
    design, offset = np.column_stack(list(terms.values())), -np.log(rows["rivals"].to_numpy() / 2)
    _, starts, bag = np.unique(rows["bag"], return_index=True, return_inverse=True)
    truth = rows["truth"].to_numpy()[starts]
    # As if half of all pairs of classes had an artefact.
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


def left_out(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """For each line, the artefacts found and the false alarms, by fits without their domain."""
    parts = []
    for domain, own in rows.groupby("domain"):
        weights = fit(rows[rows["domain"] != domain], name)
        parts.append(pd.Series(model.log_odds(_arrays(own), name, weights), own.index))
    rows = rows.assign(probability=special.expit(pd.concat(parts)))
    alarms = rows[~rows["truth"]].groupby(SET)["probability"].max()
    found = rows[rows["truth"] & ~rows["alone"]].groupby("bag")["probability"].max()
    counts = [((found >= line).sum(), (alarms >= line).sum()) for line in LINES]
    return pd.DataFrame(counts, LINES, ["found", "alarms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the tables of evidence between runs")
    parser.add_argument("--model", choices=model.TERMS, default="statistics")
    parser.add_argument("--draws", type=int, default=len(scan_evidence.DRAWS), help="of classes")
    options = parser.parse_args()
    placed = options.model == "placed"
    table = scan_evidence.collect(options.folder, options.draws, with_marks=placed)
    rows = bags(table[table["family"].isin(model.PLACED) == placed])
    sets = table.drop_duplicates(SET)["kind"] == ""
    print(f"Of {(~sets).sum()} planted sets and {sets.sum()} unplanted:")
    print(counts := left_out(rows, options.model))
    line = min(LINES[counts["alarms"] <= FALSE_ALARMS * sets.sum()], default=LINES[-1])
    weights = fit(rows, options.model)
    shift = special.logit(line) - special.logit(model.FLAGGED)
    weights["constant"] = round(float(weights["constant"] - shift), 2)
    file = Path(model.__file__).with_name("weights.json")
    fitted = json.loads(file.read_text("utf-8")) | {options.model: weights}
    file.write_text(json.dumps(fitted, indent=2) + "\n", encoding="utf-8")
    print(f"The line {line} is moved to {model.FLAGGED}:", json.dumps(weights, indent=2))


if __name__ == "__main__":
    main()
