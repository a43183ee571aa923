"""The public function of the `metrics` command."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from dormant.analysis.metrics import MetricsRequest, build_metrics_table, run_metrics
from dormant.common.files import StrPath

if TYPE_CHECKING:
    import polars as pl


def measure(
    files: StrPath | Iterable[StrPath], *, metrics: str | Iterable[str] | None = None
) -> "pl.DataFrame":
    """Return one row per file, with `path` and each product metric that any of the files has.

    A directory among `files` is replaced with its source files. `metrics` names the sets to compute
    among text, ansible, source and terraform. The default is all four.
    """
    request = MetricsRequest(metrics=[metrics] if isinstance(metrics, str) else list(metrics or ()))
    paths = [files] if isinstance(files, str | os.PathLike) else files
    return build_metrics_table(run_metrics(paths, request))
