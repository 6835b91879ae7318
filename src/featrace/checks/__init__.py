"""The questions that an audit asks, and what you need to write one of your own.

Subclass `Check`, and pass it to `featrace.audit(..., checks=[...])`.
"""

from featrace.checks.base import Check, CheckResult, Context
from featrace.issues.feature import Feature
from featrace.issues.intervention import Edit, Exclusion, Reweighting
from featrace.issues.issue import Gallery, Issue, Scale, Statement

__all__ = [
    "Check",
    "CheckResult",
    "Context",
    "Edit",
    "Exclusion",
    "Feature",
    "Gallery",
    "Issue",
    "Reweighting",
    "Scale",
    "Statement",
]
