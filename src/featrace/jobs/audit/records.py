"""The summary of an audit, as typed records. Their fields are the keys of summary.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from featrace.checks.base import Status
from featrace.data.imageset import Skipped
from featrace.issues.feature import Doubt, Looks
from featrace.issues.issue import Certainty, Kind, Step
from featrace.jobs.audit.severity import Severity
from featrace.modalities.base import Encoder
from featrace.stats.separation import Separation

if TYPE_CHECKING:
    from featrace.evaluate.groups import Group
    from featrace.evaluate.ranking import Ranked

Interval = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class FindingRecord:
    """`causes` are the keys of its issues, by which a later audit knows it under another id."""

    id: str
    kind: Kind
    severity: Severity
    title: str
    evidence: str
    cost: str
    certainty: Certainty
    step: Step
    action: str
    accuracy_cost: float | None
    voids_accuracy: bool
    cues: Sequence[str]
    n_samples: int
    share: float
    classes: Sequence[str]
    causes: Sequence[Sequence[str]]
    needs: Mapping[str, Sequence[str]]
    accepted: bool = False
    lapsed: str | None = None
    status: Literal["new", "persisting"] | None = None
    earlier_severity: Severity | None = None


@dataclass(frozen=True)
class CheckRecord:
    name: str
    status: Status
    reason: str
    examined: Sequence[str]
    too_small: Sequence[str]


@dataclass(frozen=True)
class Gap:
    """A check, or a baseline's finding, that this audit should have looked at and could not."""

    name: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class FeatureRecord:
    id: str
    name: str
    in_words: str
    family: str
    source: str
    flagged: bool
    probability: float | None
    looks: Looks
    doubt: Doubt | None
    may_be_signal: bool
    share: Mapping[str, float]
    can_shuffle: bool
    survives: bool | None
    also: Sequence[str]
    evidence: Separation | None
    n_examined: int
    carrier_files: Sequence[str]
    other_files: Sequence[str]
    columns: Sequence[str] = ()
    places: Sequence[Any] = ()
    content: Any = None
    words: Any = None
    reliance: float | None = None
    reliance_error: float | None = None
    reliance_interval: Interval | None = None
    used: str = "undetermined"
    learned_at: int | None = None
    learned_at_epoch: float | None = None
    shuffled_by_remedy: bool = False


@dataclass(frozen=True)
class LeakRecord:
    split: str
    column: str | None
    n_leaked: int
    n: int
    accuracy: float | None
    accuracy_without: float | None


@dataclass(frozen=True)
class BaselineRecord:
    name: str
    accuracy: float


@dataclass(frozen=True)
class ClusterRecord:
    label: str
    size: int
    n_held_out: int
    held_out_accuracy: float | None
    files: Sequence[str]


@dataclass(frozen=True)
class GateRecord:
    fail_on: str
    passed: bool
    failed: Sequence[str]
    incomplete: Sequence[str]
    allow_incomplete: bool


@dataclass(frozen=True)
class Brief:
    id: str
    kind: str
    severity: str
    title: str


@dataclass(frozen=True)
class Comparison:
    run: str
    fixed: Sequence[Brief]
    new: Sequence[Brief]
    persisting: Sequence[Brief]
    unchecked: Sequence[Brief]


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What was not measured keeps its default."""

    name: str
    incomplete: Sequence[Gap]
    findings: Sequence[FindingRecord]
    checks: Sequence[CheckRecord]
    gate: GateRecord | None = None
    baseline: Comparison | None = None
    notes: Sequence[str]

    modality: str
    layout: str
    classes: Sequence[str]
    class_sizes: Mapping[str, int]
    n_images: int
    n_held_out: int
    n_scanned: int
    n_test: int
    has_images: bool
    resized: bool
    from_files: bool
    backbone: Encoder | None
    skipped: Sequence[Skipped]
    n_suspect_labels: int | None
    leaks: Sequence[LeakRecord]
    baselines: Sequence[BaselineRecord]
    cues: Sequence[FeatureRecord]

    learner: str | None = None
    device: str | None = None
    failure: str | None = None
    epochs: int | None = None
    steps_per_epoch: int | None = None
    validation_accuracy: float | None = None
    validation_interval: Interval | None = None
    grouped_accuracy: Interval | None = None
    chance: float | None = None
    estimated_clean_accuracy: Interval | None = None
    clean_estimates: Mapping[str, float] = field(default_factory=dict)
    unwanted_cues: Sequence[str] = ()
    unavoidable_cues: Sequence[str] = ()
    signal_learned_at: int | None = None
    signal_learned_at_epoch: float | None = None
    groups: "Sequence[Group]" = ()
    rare_views: Sequence[ClusterRecord] = ()
    aspects: Sequence[Any] = ()
    surround: Any = None
    early_step: int | None = None
    costs: Sequence[Any] = ()

    remedies: "Sequence[Ranked]" = ()
    recommended: str | None = None
    recommended_score: float | None = None
    ranked_by: str | None = None
    cue_left: Mapping[str, float] = field(default_factory=dict)
    own_augmentations: Sequence[str] = ()
