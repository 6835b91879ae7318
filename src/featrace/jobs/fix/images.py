"""The audited images, found again in their source."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from featrace.data.images.classes import match_classes
from featrace.data.images.depth import Scale
from featrace.data.images.layouts.frames import metadata_as_written
from featrace.data.images.listing import Listing
from featrace.data.images.locate import Pending
from featrace.data.images.originals import Original, sources_of
from featrace.data.images.read import locate_all
from featrace.jobs.fix.audited import Audited, changed
from featrace.jobs.fix.plan import ADDED_SINCE, Plan, left_out


@dataclass(frozen=True, eq=False)
class FoundImages:
    """`originals` are by row of the inventory. The rest has a row for each of those.

    columns: the metadata of the source's own tables. photographs: the one that a crop is from.
    others: the changes that list what the source has beside the audited images.
    """

    originals: dict[int, Original]
    columns: pd.DataFrame
    photographs: pd.Series
    others: pd.DataFrame


def find_images(audited: Audited, plan: Plan, scratch: Path | None) -> FoundImages:
    """No image is opened yet. One that is gone, or has another label or split, is refused."""
    origin, samples = audited.origin, plan.samples
    with metadata_as_written():
        parts = locate_all(
            audited.data, audited.test, origin.classes, audited.reading, scratch
        ).parts
    now = pd.concat([_listed(*part) for part in parts.items()], ignore_index=True)
    places, rows = audited.places_in(now["split"], now["file"]), plan.to_check
    if (gone := places[rows] < 0).any():
        raise changed(samples["file"].iloc[rows[gone]].tolist(), "went missing or changed split")
    classes = samples["given_label"].unique().tolist()
    by_label = {own: classes[at] for own, at in match_classes(now["label"], classes).items()}
    labels = now["label"].map(by_label).to_numpy(object)
    if (other := labels[places[rows]] != samples["given_label"].to_numpy()[rows]).any():
        raise changed(samples["file"].iloc[rows[other]].tolist(), "got another label")

    sources = [source for part in parts.values() for source in sources_of(part)]
    scales = {kind: Scale(*ends) for kind, ends in origin.scales.items()}
    checksums = samples["checksum"].tolist()
    originals = {
        row: Original(sources[places[row]], checksums[row], scales) for row in rows.tolist()
    }
    skipped = {own["file"] for own in audited.run["skipped"]}
    rest = now.drop(index=places[places >= 0])
    rest = rest[~rest["file"].isin(skipped)]
    why = np.where(rest["label"].isin(by_label), ADDED_SINCE, "Its class was not audited")
    tables = [_columns(part) for part in parts.values()]
    columns = pd.concat(tables, ignore_index=True).reindex(columns=tables[0].columns)
    return FoundImages(
        originals,
        columns.reindex(places).reset_index(drop=True),
        now["photograph"].reindex(places).reset_index(drop=True),
        left_out(rest["file"], rest["split"], why),
    )


def _listed(split: str, part: Pending) -> pd.DataFrame:
    together = part.together if isinstance(part, Listing) else ""
    own = {"split": split, "file": part.files, "label": part.labels, "photograph": together}
    return pd.DataFrame(own, dtype=object)


def _columns(part: Pending) -> pd.DataFrame:
    if not isinstance(part, Listing) or part.metadata is None:
        return pd.DataFrame(index=range(len(part.files)))
    return part.metadata.reindex(part.files).reset_index(drop=True).astype(object)
