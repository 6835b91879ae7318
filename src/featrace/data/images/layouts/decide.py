"""From the user's flags and the evidence to one description, or to a refusal with a choice."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NoReturn

from featrace.data.images.layouts import evidence
from featrace.data.images.layouts.follow import Description, class_in_name
from featrace.data.images.layouts.joining import join_labels
from featrace.data.images.layouts.places import is_unlabelled
from featrace.data.images.layouts.propose import Candidate
from featrace.data.images.layouts.sheets import Sheet
from featrace.data.images.layouts.survey import Survey
from featrace.data.images.reading import flag
from featrace.data.images.trees.tree import base_of, folder_of
from featrace.data.wording import counted, listed
from featrace.errors import InputError

# Labels for fewer of the images than this are no rival to class folders.
_MOST = 0.5
_MOST_PROBLEMS = 3
_LEAST_FILES_A_NAME = 5


def decide(survey: Survey) -> Description:
    """The description that the user's flags give, or else the one that all evidence fits.

    Raises:
        InputError: if there is none or more than one, with the flags that choose.
    """
    reading, plain = survey.reading, survey.pattern
    if survey.named is not None:
        if survey.named.labels is None:
            raise InputError(survey.named.problem)
        return Description(plain, tables=[survey.named])
    if reading.layout == "names":
        return Description(plain, names=True)
    if reading.layout == "boxes":
        if survey.boxes is None:
            raise InputError(
                f"{survey.tree.source} has no COCO, YOLO or VOC boxes for its images. Give the "
                "folder that holds both the images and their annotations."
            )
        return Description(plain, boxes=survey.boxes)
    if survey.paths.labels and reading.label_column is None:
        return Description(plain)
    if reading.layout is not None:
        candidate = survey.proposal.at(reading.layout == "subfolders")
        if not candidate.by_folder:
            _refuse(survey, "", [])
        return Description(candidate.pattern)
    if reading.label_column is not None:
        if not survey.labelling:
            _refuse_label_column(survey)
        return Description(plain, tables=survey.labelling)
    if reading.pattern is not None:
        return _without_class_folders(survey, "", [])
    return _detect(survey)


def _detect(survey: Survey) -> Description:
    proposal = survey.proposal
    allowed, doubt = proposal.verdict
    witnessed = evidence.witnesses(survey, proposal.candidates)
    if witnessed:
        allowed, files = list(witnessed), sorted(set().union(*witnessed.values()))
        survey.used.update(files)
        doubt = f"several levels are named in {listed(files, 3)}" if len(allowed) > 1 else ""
    elif not doubt and proposal.has_subjects():
        described = {image for s in survey.sheets if not s.is_list for image in s.images}
        if len(described) > _MOST * len(survey.images):
            allowed, doubt = [], "no folder recurs across the splits"
    outside = (image for image in survey.images if image not in survey.paths.splits)
    omitted = [image for image in outside if not any(map(is_unlabelled, image.split("/")))]
    if len(omitted) > len(survey.paths.splits) and len(set(map(folder_of, omitted))) > 2:
        doubt = (
            f"most images, such as {omitted[0]!r}, lie outside the splits. If the splits do not "
            "belong, leave them out with --exclude"
        )
    if doubt or len(allowed[0].classes) < 2:
        return _without_class_folders(survey, doubt, allowed)

    (chosen,) = allowed
    foldered = sum(folder_of(image) in chosen.by_folder for image in survey.images)
    rivals = [
        sheet
        for sheet in survey.sheets
        if (sheet.is_certain or not witnessed) and evidence.contradicts(sheet, chosen)
    ]
    if len({image for sheet in rivals for image in sheet.images}) > _MOST * foldered:
        return _with_rivals(survey, chosen, rivals)
    if (boxes := survey.boxes) and len(boxes.classes) > 1:
        labels = ((image, box.label) for image, own in boxes.by_image.items() for box in own)
        covers = len(boxes.by_image) > _MOST * foldered
        divides = evidence.pairs_of(chosen, boxes.splits.items())
        if covers and divides and evidence.agree(divides):
            # The annotations declare that these folders are the splits.
            return Description(survey.pattern, boxes=boxes)
        if covers and not evidence.agree(evidence.pairs_of(chosen, labels)):
            _refuse(
                survey, f"the {boxes.format} boxes have other classes than the folders", allowed
            )
    for sheet in survey.sheets:
        if strays := evidence.exceptions(sheet, chosen):
            survey.notes.append(
                f"{sheet.name} gives {counted(strays, 'image')} another label than the folders do."
            )
    if not witnessed and proposal.is_nested() and chosen is proposal.candidates[0]:
        survey.notes += [
            "Deeper folders belong to the class above them. If they are the classes, use "
            f"{flag('--pattern', other.pattern)}."
            for other in proposal.candidates[1:3]
        ]
    return Description(chosen.pattern)


def _with_rivals(survey: Survey, chosen: Candidate, rivals: list[Sheet]) -> Description:
    """Tables label the images otherwise than the folders do."""
    if all(s.is_certain or (s.labels and "label" in base_of(s.name).lower()) for s in rivals):
        pairs = evidence.pairs_of(chosen, join_labels(rivals, survey.reading.one_label).items())
        # A table that also divides the images, or has the Hub's name for it, is the set's own.
        own = any(s.split_column or base_of(s.name).startswith("metadata.") for s in rivals)
        if own or evidence.cut_across(pairs):
            survey.notes.append(
                "The folders were not taken for classes. If they are, use --labels-from folders."
            )
            return Description(survey.pattern, tables=survey.labelling)
    names = listed((sheet.name for sheet in rivals), 3)
    _refuse(survey, f"the labels in {names} are not the folders' classes", [chosen])


def _without_class_folders(survey: Survey, doubt: str, allowed: list[Candidate]) -> Description:
    labelling = survey.labelling
    certain = any(sheet.is_certain for sheet in labelling)
    # VOC's lists of which images hold each class are no labels, and have no header to say so.
    unclear = [s for s in survey.sheets if s.problem and not s.is_list]
    if not certain and survey.boxes and all(s.is_headless for s in [*unclear, *labelling]):
        return Description(survey.pattern, boxes=survey.boxes)
    labelled = {image for sheet in labelling for image in sheet.images if image}
    guessed = not certain and (
        any(not labelled.isdisjoint(sheet.images) for sheet in unclear)
        or (doubt and allowed and not all(sheet.is_headless for sheet in labelling))
    )
    if labelling and not guessed:
        splits = {s.split_by_name or survey.paths.splits.get(s.first, "") for s in labelling}
        if not unclear or not splits <= {"validation", "test"}:
            return Description(survey.pattern, tables=labelling)
    lone = not doubt and allowed and allowed[0].classes
    if lone and not survey.sheets and not _classes_in_names(survey):
        # One class is enough for a test set, and the check of the classes refuses any other.
        return Description(allowed[0].pattern)
    _refuse(survey, doubt, allowed)


def _refuse(survey: Survey, doubt: str, allowed: Sequence[Candidate]) -> NoReturn:
    """Say what stands in the way, and give each reading that would work as flags to paste."""
    source = survey.tree.source
    sentences = [f"{source}: it is not clear what the classes are: {doubt}."]
    if not doubt:
        sentences = [f"{source} has files but no class folders."]
    unclear = [sheet for sheet in survey.sheets if sheet.problem and not sheet.is_list]
    if unclear or not (doubt or survey.labelling):
        largest = sorted(unclear or survey.sheets, key=lambda sheet: -len(sheet.images))
        sentences += [sheet.problem for sheet in largest[:1]]
    sentences += survey.unread_notes()
    first, *deeper = survey.proposal.candidates
    candidates = [*allowed, first, *(deeper if len(allowed) < 2 else ())] if doubt else []
    choices = {
        flag("--pattern", c.pattern): _classes(c.classes) + (c.alias and f", as {c.alias} does")
        for c in candidates
        if len(c.classes) > 1
    }
    choices |= _table_choices(survey)
    if survey.boxes is not None:
        choices["--labels-from boxes"] = _classes(survey.boxes.classes)
    if names := _classes_in_names(survey):
        choices["--labels-from names"] = _classes(names)
    if not choices and not unclear:
        sentences.append(
            "Put each class in a subfolder of its own, describe the paths with --pattern, or give "
            "a table of files and labels with --labels-from."
        )
    lines = "".join(f"\n  {flags}  # {gives}" for flags, gives in choices.items())
    raise InputError(" ".join(sentences) + (lines and f" Choose a reading:{lines}"))


def _table_choices(survey: Survey) -> dict[str, str]:
    """A table for the whole set is chosen by its path, and those of the splits by a column."""
    choices: dict[str, str] = {}
    for sheet in survey.sheets:
        whole = not sheet.split_by_name and not sheet.of_sidecars
        table = flag("--labels-from", sheet.name) if whole else ""
        if whole and sheet.labels:
            choices[table] = _classes(sheet.labels.values)
        for column in () if whole and sheet.labels else sheet.class_like[:_MOST_PROBLEMS]:
            flags = f"{table} {flag('--label-column', column)}".strip()
            choices.setdefault(flags, _classes(sheet.frame.text[column]))
    return dict(list(choices.items())[: 3 * _MOST_PROBLEMS])


def _refuse_label_column(survey: Survey) -> NoReturn:
    problems = [sheet.problem for sheet in sorted(survey.sheets, key=lambda sheet: sheet.is_list)]
    problems = problems or [
        f"--label-column needs a table that names the images, and {survey.tree.source} has none. "
        "If it lies elsewhere, give its path with --labels-from.",
        *survey.unread_notes(),
    ]
    raise InputError(" ".join(problems[:_MOST_PROBLEMS]))


def _classes_in_names(survey: Survey) -> list[str]:
    """The classes that the files' names would give, if they look like classes at all."""
    trained = (name for name, split in survey.paths.splits.items() if split in ("train", ""))
    counts = Counter(map(class_in_name, trained))
    if "" in counts or len(counts) < 2 or counts.total() < _LEAST_FILES_A_NAME * len(counts):
        return []
    return sorted(counts)


def _classes(labels: Iterable[str]) -> str:
    names = sorted(set(labels) - {""})
    return f"gives {len(names):,} classes: {listed(names, 3)}"
