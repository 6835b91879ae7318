"""From an `AuditResult` to the run that is saved: its summary, its tables and its pictures."""

from featrace.jobs.audit.result import AuditResult
from featrace.jobs.audit.save.content import content_tables, last_layer
from featrace.jobs.audit.save.for_the_report import name_of, tables_for_the_report
from featrace.jobs.audit.save.manifest import manifest
from featrace.jobs.audit.save.pictures import Pictures
from featrace.jobs.audit.save.summary import summary_of
from featrace.jobs.audit.save.tables import tables_of
from featrace.runs.record import Run, new_run

# These tables are also written as CSV.
CSV_TABLES = (
    "manifest",
    "carriers",
    "suspects",
    "duplicates",
    "predictions",
    "exceptions",
    "weights",
)


def to_run(result: AuditResult, settings: dict[str, object], seed: int) -> Run:
    pictures, tables = Pictures(result), tables_of(result) | content_tables(result)
    tables["manifest"] = manifest(result, tables.get("weights"), seed)
    return new_run(
        "audit",
        settings=settings,
        seed=seed,
        findings={"name": name_of(settings), **summary_of(result, pictures)},
        tables=tables | tables_for_the_report(result),
        arrays=pictures.arrays | last_layer(result),
    )
