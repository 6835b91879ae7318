"""Reads a folder that `fix` wrote, with the flags and the metadata of the audit behind it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from featrace.data import metadata
from featrace.data.dataset import Dataset
from featrace.data.decisions import Decisions
from featrace.data.fixed_layout import EMBEDDINGS, METADATA, Description, read_description
from featrace.data.images.classes import class_name
from featrace.data.images.content import Spool
from featrace.data.images.layouts.frames import load_frame
from featrace.data.wording import counted
from featrace.errors import InputError
from featrace.modalities.settings import NO_BACKBONE, Settings
from featrace.modalities.sources import Sources, checksum_of


@dataclass(frozen=True)
class FixedFolder:
    path: Path
    description: Description

    @classmethod
    def at(cls, source: Any) -> "FixedFolder | None":
        description = read_description(source)
        return None if description is None else cls(Path(source).expanduser(), description)

    def completed(self, given: Sources, settings: Settings) -> Sources:
        """A flag that the user gave stands."""
        own, reading = self.description, given.reading
        images = self.path / own.table if own.table else self.path
        embeddings = given.embeddings
        by_backbone = settings.backbone not in (None, NO_BACKBONE) and own.modality == "images"
        if embeddings is None and not by_backbone and (self.path / EMBEDDINGS).is_file():
            embeddings = self.path / EMBEDDINGS
        classes = given.classes
        if classes is None and reading.label_column is None and reading.one_label is None:
            classes = own.classes
        if classes is not None and own.modality == "text":
            folders = {name: folder for folder, name in own.folders.items()}
            classes = [folders.get(class_name(name), name) for name in classes]
        return replace(
            given,
            images=None if own.modality == "embeddings" else images,
            embeddings=embeddings,
            classes=classes,
            text_columns=given.text_columns or own.text_column,
            split_by=given.split_by or own.split_by,
            groups=own.groups if given.groups is None else given.groups,
            reading=replace(
                reading,
                label_column=reading.label_column or own.label_column,
                file_column=reading.file_column or own.file_column,
                split_column=reading.split_column or own.split_column,
            ),
        )

    def with_true_classes(self, dataset: Dataset) -> Dataset:
        """Its sub-folders are in its metadata, under the names that they had."""
        if self.description.table:
            return dataset
        names = self.description.folders if self.description.modality == "text" else {}
        return replace(
            dataset,
            classes=tuple(names.get(name, name) for name in dataset.classes),
            metadata=dataset.metadata.drop(columns=metadata.SUB_FOLDER, errors="ignore"),
        )

    def columns(self, dataset: Dataset) -> pd.DataFrame:
        """Its metadata, a row for each of `dataset`. A sample that was added since has blanks."""
        path, own = self.path / METADATA, self.description
        if not path.is_file():
            return pd.DataFrame(index=range(len(dataset)))
        if own.table and own.table_checksum not in (None, checksum_of(self.path / own.table)):
            raise InputError(
                f"{self.path / own.table} was edited, so the rows of {METADATA} may no longer be "
                "its rows. Audit the table itself, and give the other columns with --metadata."
            )
        frame = load_frame(str(path), str(path), Spool(None))
        files = frame.text.iloc[:, 0]
        columns = frame.metadata([str(files.name)]).set_axis(files)[~files.duplicated().to_numpy()]
        columns = columns.reindex(map(class_name, dataset.ids)).reset_index(drop=True)
        text = columns.columns.difference(columns.select_dtypes("number").columns)
        columns[text] = columns[text].astype(object).fillna("")
        return columns

    def still_to_apply(self, decisions: Decisions) -> tuple[Decisions, list[str]]:
        """The file that made this dataset names the samples of the one before it."""
        applied = {tuple(own) for own in self.description.decisions}
        if not applied or not applied <= {own.key for own in decisions.samples}:
            return decisions, []
        rest = tuple(own for own in decisions.samples if own.key not in applied)
        note = f"`fix` had already applied {counted(len(applied), 'decision')} of the file."
        return replace(decisions, samples=rest), [note]
