"""The last step of every job."""

from featrace.runs.folder import RunFolder
from featrace.runs.record import Run, write_run


def publish(run: Run, folder: RunFolder | None, *, csv: tuple[str, ...] = ()) -> Run:
    """Draw the report and save it with the run, if the job was given a folder."""
    if folder is not None:
        # Matplotlib is slow to import, and runs kept in memory have no use for it.
        from featrace.reporting.render import render_html

        run.path = folder.path
        try:
            html = render_html(run)
        except Exception:
            # A fault in a figure must not cost the results.
            write_run(run, folder, csv=csv)
            raise
        write_run(run, folder, html=html, csv=csv)
    return run
