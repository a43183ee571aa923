"""Write an audit sample as an HTML page or as a verdict sheet."""

from dataclasses import asdict
from pathlib import Path

from dormant.analysis.workspace import RepositorySource
from dormant.common.errors import DormantError
from dormant.common.files import StrPath, write_text
from dormant.reports.page import render_page
from dormant.research.audit.sample import AuditSampleRequest, Sample, run_audit_sample
from dormant.research.audit.verdicts import (
    COLUMNS,
    FORMAT_VERSION,
    format_verdict_sheet,
    read_verdicts,
)


def write_audit_sample(
    repo: RepositorySource, request: AuditSampleRequest, output: StrPath
) -> Sample:
    """Draw a sample, write it to `output` in the format of its suffix, and return it.

    `output` is checked before the repository is read. A sheet with verdicts is never replaced.
    """
    path = Path(output).expanduser()
    if path.suffix.lower() not in (".html", ".htm", ".csv"):
        raise DormantError(f"Cannot infer the format of {path}. Use the suffix .html or .csv.")
    is_sheet = path.suffix.lower() == ".csv"
    if is_sheet and path.is_file() and any(read_verdicts(path)):
        raise DormantError(
            f"{path} already contains verdicts. Choose another output file.",
            code="would-overwrite",
            about=path,
        )
    sample = run_audit_sample(repo, request)
    write_text(path, format_verdict_sheet(sample) if is_sheet else _render_audit_page(sample))
    return sample


def _render_audit_page(sample: Sample) -> str:
    script_data = asdict(sample) | {"columns": COLUMNS, "version": FORMAT_VERSION}
    return render_page("audit.html", sample=sample, data=script_data)
