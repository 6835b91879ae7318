"""The manifest: what to do with each file in the next training. The files are never touched."""

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.choices import REPEATS, Choices, ranks_to_keep, reasons_to_drop
from featrace.data.columns import FOUND_GROUPS
from featrace.data.dataset import PARTS, VALIDATION, join_clusters
from featrace.data.links import Links
from featrace.data.metadata import as_codes, as_text
from featrace.data.split import split_dataset
from featrace.evaluate.mitigations import REBALANCE, REFIT
from featrace.jobs.audit.runner import Audit
from featrace.modalities.inventory import COLUMN


def manifest(audit: Audit, weights: Array) -> pd.DataFrame:
    """One row for each sample. `weights` (N,) undo the spurious features of the content."""
    dataset, inventory = audit.dataset, audit.inputs.inventory
    decided = inventory.samples["decision"].to_numpy()[_inventory_rows(audit)]
    choices, intended = Choices(decided, dataset.labels), inventory.decisions.intended
    rows = _duplicates(audit).assign(given_split=dataset.parts, cluster=np.arange(len(dataset)))
    reasons = reasons_to_drop(rows, _drops(audit), choices, intended)
    dropped = reasons != ""
    clusters = _clusters(audit, dropped & (reasons != REPEATS))
    # Weighing can also do harm, so it is advised only where it proved itself.
    weighs = audit.study is not None and audit.study.ranking.recommended in (REBALANCE, REFIT)
    return pd.DataFrame(
        {
            "file": dataset.ids,
            "label": dataset.class_names(dataset.labels),
            "cluster": clusters,
            "given_split": dataset.parts,
            "split": splits_of(_parts(audit), clusters, dropped),
            "weight": weights if weighs else 1.0,
            "drop": dropped,
            "reason": reasons.astype(str),
        }
    )


def tables_for_fix(audit: Audit, manifest: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """With these, `fix` works out the drops again under any decisions. `manifest` is unsorted."""
    rows, samples = _inventory_rows(audit), audit.inputs.inventory.samples
    known = _duplicates(audit).assign(split=_parts(audit), cluster=manifest["cluster"].to_numpy())
    # A column that was added to a table would be taken for a feature by whoever trains on it.
    if audit.inputs.inventory.origin.form not in ("texts", "features"):
        found = audit.dataset.metadata.filter(FOUND_GROUPS)
        known = known.assign(**{f"{COLUMN}{name}": as_text(own) for name, own in found.items()})
    blanks = {name: -1 if own.dtype.kind == "i" else "" for name, own in known.items()}
    known = known.set_axis(rows).reindex(samples.index).fillna(blanks).astype(known.dtypes)
    drops = _drops(audit)
    return {"inventory": samples.assign(**known), "drops": drops.assign(row=rows[drops["row"]])}


def splits_of(parts: Array, clusters: Array, dropped: Array) -> Array:
    """A row that is kept stays where it is. A dropped one goes with its cluster's last split."""
    last = pd.Series(pd.Index(PARTS).get_indexer(parts)).groupby(clusters).transform("max")
    return np.where(dropped, np.array(PARTS)[last], parts).astype(str)


def _inventory_rows(audit: Audit) -> Array:
    return np.asarray(audit.inputs.inventory.audited[audit.inputs.places])


def _drops(audit: Audit) -> pd.DataFrame:
    asked = [
        (row, finding.id, finding.kind)
        for finding in audit.findings
        for issue in finding.issues
        for row in np.arange(len(audit.dataset))[issue.drop].tolist()
    ]
    types = {"row": np.int64, "finding": str, "kind": str}
    return pd.DataFrame(asked, columns=list(types)).astype(types)


def _duplicates(audit: Audit) -> pd.DataFrame:
    """The sets of confirmed duplicates that a finding reports, and each row's rank."""
    dataset, reported = audit.dataset, np.zeros(len(audit.dataset), bool)
    for finding in audit.findings:
        reported[finding.rows] |= finding.kind == "duplicates"
    rank = ranks_to_keep(dataset.ids, audit.inputs.modality.sizes(len(dataset)))
    sets = np.where(reported, audit.duplicates.confirmed_sets, -1).astype(np.int64)
    return pd.DataFrame({"repeats": sets, "rank": rank})


def _clusters(audit: Audit, dropped: Array) -> Array:
    """A doubtful pair across the user's splits is left as it is, so it is no cluster here."""
    dataset, duplicates = audit.dataset, audit.duplicates
    links = Links.joined(duplicates.links, duplicates.twins)
    confirmed = np.r_[duplicates.confirmed, np.zeros(len(duplicates.twins.first), bool)]
    same_part = dataset.parts[links.first] == dataset.parts[links.second]
    kept = links.only(confirmed | (same_part & ~links.touch(dropped)))
    groups = [as_codes(as_text(dataset.metadata[column])) for column in dataset.group_columns]
    return join_clusters(audit.inputs.dataset.clusters, kept.clusters(len(dataset)), *groups)


def _parts(audit: Audit) -> Array:
    """The user's splits, with the audit's held-out rows for validation if they gave none."""
    held_out = audit.split.score
    if not len(held_out):
        held_out = split_dataset(audit.dataset, "train", audit.inputs.modality.settings.seed).score
    parts = audit.dataset.parts.astype(object)
    parts[held_out] = VALIDATION
    return parts
