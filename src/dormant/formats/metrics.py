"""Format the result of `metrics` as JSON, as CSV or as terminal tables."""

import json
from collections.abc import Sequence

from dormant.analysis.metrics import MeasuredFile, list_present_metrics
from dormant.common.escaping import escape_for_terminal, escape_log_commands
from dormant.formats.tables import format_csv, format_table


def format_metrics_json(files: Sequence[MeasuredFile]) -> str:
    """Return a JSON array with one line for each file.

    Indenting every metric would take a fifth of the command's run time.
    """
    lines = ",\n".join(json.dumps(vars(file)) for file in files)
    return f"[\n{escape_log_commands(lines)}\n]\n"


def format_metrics_csv(files: Sequence[MeasuredFile]) -> str:
    """Return one row for each file. A metric that does not apply to a file has an empty cell."""
    metric_ids = [metric.id for metric in list_present_metrics(files)]
    rows = ([file.path, *map(file.metrics.get, metric_ids)] for file in files)
    return format_csv(["path", *metric_ids], rows)


def format_metrics_table(files: Sequence[MeasuredFile], width: int) -> str:
    """Return a separate table for each file, because fifty columns do not fit in a terminal."""
    return "\n".join(
        f"{escape_for_terminal(file.path)}\n"
        + format_table(["metric", "value"], file.metrics.items(), width)
        for file in files
    )
