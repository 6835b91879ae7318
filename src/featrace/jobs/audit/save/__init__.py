"""From an `AuditResult` to the run that is saved: its summary, its tables and its pictures."""

from featrace.jobs.audit.result import AuditResult
from featrace.jobs.audit.save.pictures import Pictures
from featrace.jobs.audit.save.summary import summary_of
from featrace.jobs.audit.save.tables import tables_of
from featrace.runs.record import Run, new_run

# These tables are also written as CSV.
CSV_TABLES = ("carriers", "suspects", "predictions")


def to_run(result: AuditResult, settings: dict[str, object], seed: int) -> Run:
    pictures = Pictures(result)
    return new_run(
        "audit",
        settings=settings,
        seed=seed,
        findings=summary_of(result, pictures),
        tables=tables_of(result),
        arrays=pictures.arrays,
    )
