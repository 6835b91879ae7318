"""What becomes of each sample. Nothing here reads or writes the data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.choices import (
    DECIDED,
    REPEATS,
    Choices,
    classes_left,
    match_decisions,
    reasons_to_drop,
)
from featrace.data.dataset import TRAIN, VALIDATION
from featrace.data.decisions import DROP, KEEP, RELABEL, Decisions
from featrace.data.wording import counted, listed
from featrace.errors import InputError
from featrace.jobs.fix.audited import Audited
from featrace.runs.record import Run

# The checks whose findings a validation split of the audit's own is enough for.
_SPLIT_MENDS = {"duplicates", "groups"}
_MOST_TRIED = 20
ADDED_SINCE = "It was added after the audit"
CHANGE_COLUMNS = ["file", "split", "change", "old", "new", "reason", "details"]
DROPPED, RELABELLED, HELD_OUT, RENAMED, LEFT_OUT = CHANGES = (
    *("dropped", "relabelled", "held out", "renamed", "left out"),
)


@dataclass(frozen=True, eq=False)
class Plan:
    """`samples` is the inventory, with each one's new label and split, and any `reason` to drop it.

    Its `row` is that of the manifest, and `weight` is the manifest's.
    decisions: the keys of all that were applied, by the audit or now.
    """

    samples: pd.DataFrame
    classes: tuple[str, ...]
    decisions: list[tuple[str, str, str]]
    notes: list[str]

    @property
    def kept(self) -> Array:
        return np.flatnonzero(self.samples["reason"] == "")

    @property
    def to_check(self) -> Array:
        """All that the plan rests on. What the user dropped may as well be damaged or gone."""
        return np.flatnonzero(self.samples["reason"] != DECIDED)


def plan_for(audited: Audited, decisions: Decisions) -> Plan:
    run, samples = audited.run, audited.samples
    choices = _with_the_audits(decisions, samples, run)
    intended = {*audited.origin.intended, *decisions.intended}
    reasons = reasons_to_drop(samples, run.tables["drops"], choices, intended)
    stays, splits = reasons == "", samples["split"].to_numpy(object).copy()
    if not (samples["given_split"] == VALIDATION).any():
        own = stays & (samples["given_split"] == TRAIN).to_numpy()
        clusters = samples["cluster"].to_numpy()[own]
        held_out = _held_out(splits[own] == VALIDATION, choices.labels[own], clusters)
        splits[own] = np.where(held_out, VALIDATION, TRAIN)
    classes = classes_left(run["classes"], choices.labels[stays], splits[stays], "The fix")

    audited_rows = (samples["decision"] != DROP).to_numpy()
    rows = np.where(audited_rows, np.cumsum(audited_rows) - 1, -1)
    planned = samples.assign(
        label=choices.labels,
        decision=choices.decision,
        split=splits,
        reason=reasons,
        row=rows,
        weight=run.tables["manifest"]["weight"].to_numpy()[rows],
    )
    earlier = list(run.tables["decisions"].itertuples(index=False, name=None))
    keys = list(dict.fromkeys([*earlier, *(own.key for own in decisions.samples)]))
    return Plan(planned, classes, keys, list(_notes(planned, run, decisions, intended, classes)))


def changes_of(plan: Plan, run: Run) -> pd.DataFrame:
    """Those that the plan makes. A sample may be both relabelled and held out."""
    samples = plan.samples
    stay, titles = samples[samples["reason"] == ""], {f["id"]: f["title"] for f in run["findings"]}
    gone = samples[samples["reason"] != ""]
    details = gone["reason"].map(titles | {DECIDED: "The decisions say so"}).astype(object)
    set_of = ["repeats", "given_split", "label"]
    originals = stay.sort_values("rank").drop_duplicates(set_of).set_index(set_of)["file"]
    again = gone[gone["reason"] == REPEATS]
    names = originals.reindex(pd.MultiIndex.from_frame(again[set_of]))
    details[again.index] = [f"It duplicates {name}, which stays" for name in names]
    relabelled = stay[stay["label"] != stay["given_label"]]
    held_out = stay[stay["split"] != stay["given_split"]]
    own_split = "The data had no validation split. No duplicate or group crosses this one"
    parts = [
        change(gone, DROPPED, gone["reason"], details),
        change(relabelled, RELABELLED, DECIDED, "The decisions say so").assign(
            old=relabelled["given_label"], new=relabelled["label"]
        ),
        change(held_out, HELD_OUT, "split", own_split).assign(old=TRAIN, new=VALIDATION),
    ]
    return pd.concat(parts, ignore_index=True)


def change(samples: pd.DataFrame, name: str, reason: object, details: object) -> pd.DataFrame:
    cells = (samples["file"], samples["given_split"], name, "", "", reason, details)
    return pd.DataFrame(dict(zip(CHANGE_COLUMNS, cells, strict=True)), samples.index, dtype=object)


def left_out(files: Sequence[str], splits: Sequence[str], details: object) -> pd.DataFrame:
    """For what is in the data, and was no part of the audit."""
    samples = pd.DataFrame({"file": list(files), "given_split": list(splits)})
    return change(samples, LEFT_OUT, "not audited", details)


def _held_out(by_the_audit: Array, labels: Array, clusters: Array) -> Array:
    """The audit split before anything was dropped, so a class may now be missing on either side.

    Whole clusters are moved to mend that. Training comes first.
    """
    codes, held = pd.factorize(labels)[0], by_the_audit.copy()
    held &= ~np.isin(clusters, clusters[~np.isin(codes, codes[~held])])
    for code in np.setdiff1d(codes, codes[held]):
        candidates = pd.unique(clusters[codes == code])[:_MOST_TRIED]
        for cluster in () if held[codes == code].any() else candidates:
            more = held | (clusters == cluster)
            if np.isin(codes[more], codes[~more]).all():
                held = more
                break
    # One class alone measures nothing, and readers take it for a placeholder.
    return held if len(np.unique(codes[held])) > 1 else np.zeros_like(held)


def _with_the_audits(decisions: Decisions, samples: pd.DataFrame, run: Run) -> Choices:
    """The decisions that the audit was given stand, unless there is a new one."""
    classes = list(dict.fromkeys([*run["classes"], *samples["given_label"].unique()]))
    new, old = match_decisions(decisions.samples, samples, classes), samples["decision"].to_numpy()
    if (revived := (old == DROP) & np.isin(new.decision, [KEEP, RELABEL])).any():
        raise InputError(
            f"The audit's own decisions dropped {listed(samples['file'][revived], 3)}, so it was "
            "not checked. To keep it, audit again with the new decisions."
        )
    if unknown := set(new.labels[new.decision == RELABEL]) - set(run["classes"]):
        raise InputError(f"The audit's own decisions emptied {listed(unknown)}. Audit again.")
    return Choices(np.where(new.decision == "", old, new.decision), new.labels)


def _notes(
    samples: pd.DataFrame,
    run: Run,
    decisions: Decisions,
    intended: set[str],
    classes: Sequence[str],
) -> Iterator[str]:
    ids = [finding["id"] for finding in run["findings"]]
    if unknown := [own for own in decisions.intended if own not in ids]:
        yield f"No finding has the intended id {listed(unknown)}."
    drops = run.tables["drops"]
    leaking = drops["row"][(drops["kind"] == "leak") & ~drops["finding"].isin(intended)].unique()
    if count := int((samples["decision"].iloc[leaking] == KEEP).sum()):
        yield f"The decisions keep {counted(count, 'sample')} that leaked into a held-out split."
    if emptied := [name for name in run["classes"] if name not in classes]:
        yield f"No sample is left of {listed(emptied)}."
    has_own_split = ((samples["split"] == VALIDATION) & (samples["given_split"] == TRAIN)).any()
    done = {*samples["reason"], *drops["finding"], *intended}
    for finding in run["findings"]:
        needs_a_split = finding["step"] == "split again" and {*finding["needs"]} <= _SPLIT_MENDS
        if finding["id"] not in done and not (needs_a_split and has_own_split):
            yield f"Left to you: {finding['title']} [{finding['id']}]"
