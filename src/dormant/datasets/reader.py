"""Load any defect table, written by Dormant or by another tool, into the schema of `table`."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

import polars as pl

from dormant.common.csv_files import TOTALS_ROW_PATTERN
from dormant.common.errors import DormantError, format_option
from dormant.common.files import StrPath
from dormant.common.text import format_count
from dormant.datasets.cells import (
    MISSING_VALUE_MARKERS,
    nullify_non_finite,
    parse_date_columns,
    parse_labels,
    parse_numbers,
)
from dormant.datasets.column_types import (
    get_exclusion_reason,
    has_key_name,
    has_text_keys,
    is_scalar,
    normalize_type,
)
from dormant.datasets.file_formats import StoredTable, read_columns
from dormant.datasets.provenance import Provenance
from dormant.datasets.roles import (
    ColumnSelection,
    find_column,
    find_label_leaks,
    find_roles,
    require_column,
)
from dormant.datasets.table import DATE_ROLES, LINE_NUMBER_ROLES, ROLES, list_metric_names
from dormant.datasets.views import clear_unobserved_labels

log = logging.getLogger(__name__)

TableSource = StrPath | pl.DataFrame

_MAX_LISTED_COLUMNS = 8


def read_table(
    source: TableSource,
    *,
    label: str | None = None,
    file: str | None = None,
    release: str | None = None,
    ignore: Sequence[str] = (),
    labelled: bool = True,
) -> pl.DataFrame:
    """Load a CSV, ARFF or Parquet file, or a data frame, as a defect table.

    The label, file and release columns are renamed to `defective`, `path` and `release`. They are
    recognised by their names unless `label`, `file` or `release` names them. The columns in
    `ignore` and those that leak the label are excluded. Rows keep their order, and a row dated
    after its `observed_until` has a null label. With `labelled=False`, no label is searched for.
    """
    selection = ColumnSelection(label, file, release, ignore)
    table, _ = load_table(source, selection, require_label=labelled)
    return table


def read_provenance(path: StrPath) -> Provenance:
    """Return the record of the inputs and settings from which the table at `path` was made.

    It is empty if another tool wrote the file, or if a CSV file has been modified since.
    """
    return read_columns(Path(path)).provenance


def load_table(
    source: TableSource,
    column_selection: ColumnSelection,
    *,
    require_label: bool = True,
    metric_columns: Sequence[str] | None = None,
    is_freshly_mined: bool = False,
) -> tuple[pl.DataFrame, Provenance]:
    """Return the table that `read_table` describes, and its provenance.

    With `metric_columns`, the table has exactly those metrics, under those names. If it
    `is_freshly_mined`, no metric can leak the label, so the leak check and the warning about
    unused columns are skipped.
    """
    (stored_columns, provenance), source_name = _open_source(source)
    columns = {column.name: column for column in _drop_empty_rows(stored_columns, source_name)}
    effort_columns = []
    if column_selection.effort:
        effort_name = require_column(column_selection.effort, columns)
        effort_columns.append(_parse_effort(columns[effort_name], source_name))
    ignore = column_selection.ignore
    ignored_names = [ignore] if isinstance(ignore, str) else ignore
    for name in {require_column(name, columns) for name in ignored_names}:
        del columns[name]

    required_names = {find_column(name, columns) for name in metric_columns or ()}
    roles = find_roles(columns, column_selection, source_name, require_label, required_names)
    role_columns = _parse_role_columns(
        {role: columns[name] for role, name in roles.items()}, source_name
    )
    if metric_columns is None:
        other_columns = [column for name, column in columns.items() if name not in roles.values()]
        other_columns = _select_columns(
            other_columns, role_columns, source_name, should_warn=not is_freshly_mined
        )
    else:
        other_columns = _parse_metrics(_require_columns(columns, metric_columns, source_name))
    table = clear_unobserved_labels(pl.DataFrame(role_columns + effort_columns + other_columns))

    if metric_columns is not None:
        _require_numeric_columns(table, metric_columns, source_name)
    elif require_label and not is_freshly_mined and (leaking_names := find_label_leaks(table)):
        log.warning(
            f"These columns are excluded because they leak the label '{roles['defective']}':"
            f" {', '.join(leaking_names)}."
        )
        table = pl.DataFrame([column for column in table if column.name not in leaking_names])
    return table, provenance


def _open_source(source: TableSource) -> tuple[StoredTable, str]:
    """Return the content of `source`, and the name by which messages refer to it."""
    if isinstance(source, pl.DataFrame):
        return StoredTable(source.get_columns(), {}), "The table"
    if isinstance(source, str | PathLike):
        return read_columns(Path(source)), str(source)
    raise DormantError(
        f"A table must be a path or a polars data frame, got {type(source).__name__}. Convert a"
        " pandas data frame with polars.from_pandas."
    )


def _drop_empty_rows(columns: list[pl.Series], source_name: str) -> list[pl.Series]:
    """Normalize the column types, and drop a final totals row and all rows without a value.

    A row of missing-value markers, such as dashes, has no value. Raise if no row remains.
    """
    columns = [normalize_type(column) for column in columns]
    # A totals row is recognised by its first cell that is not null.
    leading_column = next((column for column in columns if column.tail(1).count()), pl.Series([""]))
    leading_cell = leading_column[-1] if leading_column.dtype == pl.String else ""
    if TOTALS_ROW_PATTERN.fullmatch(leading_cell):
        log.info(
            f"The last row of {source_name} is skipped as a totals row, because it starts with"
            f" '{leading_cell}'."
        )
        columns = [column.head(-1) for column in columns]

    row_count = len(columns[0]) if columns else 0
    empty_row_indexes = pl.Series(range(row_count), dtype=pl.Int64)
    for column in columns:
        if empty_row_indexes.is_empty():
            break
        cells = column.gather(empty_row_indexes)
        is_missing = cells.is_null()
        if cells.dtype == pl.String:
            is_missing |= cells.str.to_lowercase().is_in(MISSING_VALUE_MARKERS)
        empty_row_indexes = empty_row_indexes.filter(is_missing)
    if len(empty_row_indexes) == row_count:
        raise DormantError(f"{source_name} has no rows.", code="bad-file", about=source_name)
    if empty_row_indexes.is_empty():
        return columns
    has_value = pl.repeat(True, row_count, eager=True).scatter(empty_row_indexes, False)
    return [column.filter(has_value) for column in columns]


def _parse_role_columns(columns_by_role: dict[str, pl.Series], source_name: str) -> list[pl.Series]:
    """Return the columns with the types and names of their roles, in the order of `ROLES`."""
    columns_by_role = {
        role: _require_scalars(column, role, source_name)
        for role, column in columns_by_role.items()
    }
    date_roles = [role for role in DATE_ROLES if role in columns_by_role]
    date_columns = parse_date_columns([columns_by_role[role] for role in date_roles])
    parsed_by_role = dict(zip(date_roles, date_columns, strict=True))
    for role in columns_by_role.keys() - date_roles:
        column = columns_by_role[role]
        if role in LINE_NUMBER_ROLES:
            [parsed_by_role[role]] = _parse_metrics([column])
        elif role == "defective":
            parsed_by_role[role] = parse_labels(column)
        else:
            parsed_by_role[role] = column.cast(pl.String)

    if "release" in parsed_by_role:
        # A spreadsheet with decimal commas saves the release 1.4 as 1,4.
        release_names = parsed_by_role["release"]
        parsed_by_role["release"] = release_names.str.replace(r"^(\d+),(\d+)$", "$1.$2")
    elif "released_at" in parsed_by_role:
        date_names = parsed_by_role["released_at"].dt.strftime("%FT%TZ")
        parsed_by_role["release"] = parsed_by_role.get("commit", date_names)
    for role in ("release", "released_at", "landed_at"):
        if role in parsed_by_role:
            _require_no_nulls(parsed_by_role[role], source_name)
    role_columns = [parsed_by_role[role].alias(role) for role in ROLES if role in parsed_by_role]
    if {"release", "commit", "known_at"} <= parsed_by_role.keys():
        _reject_merged_releases(pl.DataFrame(role_columns), source_name)
    return role_columns


def _require_scalars(column: pl.Series, role: str, source_name: str) -> pl.Series:
    """Return `column`, decoded if it is binary. Raise if its type cannot serve as `role`."""
    if column.dtype == pl.Binary:
        with suppress(pl.exceptions.PolarsError):
            return column.cast(pl.String)
    if is_scalar(column) and column.dtype != pl.Time:
        return column
    raise DormantError(
        f"Column '{column.name}' of {source_name} has the type {column.dtype}, so it cannot be"
        f" `{role}`. Convert it, or exclude it with {format_option('ignore', column.name)}.",
        code="bad-file",
        about=column.name,
    )


def _require_no_nulls(column: pl.Series, source_name: str) -> None:
    if column.has_nulls():
        row_number = column.is_null().arg_true()[0] + 1
        raise DormantError(
            f"Column '{column.name}' of {source_name} is empty in data row {row_number}. Fill in"
            " the cell, or remove the row.",
            code="bad-file",
            about=source_name,
        )


def _reject_merged_releases(role_table: pl.DataFrame, source_name: str) -> None:
    """Raise if a numeric release name has several commits, as when 1.10 was saved as 1.1."""
    key_columns = [name for name in ("project", "release") if name in role_table.columns]
    release_keys = role_table.select(*key_columns, "commit").unique().select(key_columns)
    for release_name in release_keys.filter(release_keys.is_duplicated())["release"].sort():
        if re.fullmatch(r"[\d.]+", release_name):
            raise DormantError(
                f"Release '{release_name}' of {source_name} has several commits. If a spreadsheet"
                " turned 1.10 into 1.1, import the release column as text, or mine the table"
                " again.",
                code="bad-file",
                about=release_name,
            )


def _select_columns(
    columns: list[pl.Series], role_columns: list[pl.Series], source_name: str, *, should_warn: bool
) -> list[pl.Series]:
    """Parse the `columns` that have no role. If `should_warn`, log those that are not metrics.

    Identifiers, dates and reserved names are removed, since they could pass for metrics or roles.
    """
    group_columns = [column for column in role_columns if column.name in ("project", "release")]
    retained_columns, names_by_reason = [], defaultdict(list)
    for column in _parse_non_key_columns(columns):
        other_group_columns = [group for group in group_columns if group.name != column.name]
        reason = get_exclusion_reason(column, other_group_columns)
        if not (reason and has_key_name(column.name)):
            retained_columns.append(column)
        # A separator at the end of each line creates an empty, unnamed column, which is harmless.
        if reason and (column.name, reason) != ("unnamed", "empty"):
            names_by_reason[reason].append(column.name)
    if should_warn and names_by_reason:
        groups = (f"{', '.join(names)} ({reason})" for reason, names in names_by_reason.items())
        log.warning(f"{source_name} has columns that are not used as metrics: {'; '.join(groups)}.")
    return retained_columns


def _parse_non_key_columns(columns: list[pl.Series]) -> list[pl.Series]:
    """Parse the text columns as numbers. Those with identifiers or dates are returned unchanged."""
    parsed_columns = _parse_metrics([column for column in columns if not has_text_keys(column)])
    parsed_by_name = {column.name: column for column in parsed_columns}
    return [parsed_by_name.get(column.name, column) for column in columns]


def _parse_metrics(columns: list[pl.Series]) -> list[pl.Series]:
    """Return `columns` with numeric text parsed, and with null for NaN and infinity."""
    parsed_columns = parse_numbers(column for column in columns if column.dtype == pl.String)
    parsed_by_name = {column.name: column for column in parsed_columns}
    return [
        nullify_non_finite(column)
        if column.dtype.is_float()
        else parsed_by_name.get(column.name, column)
        for column in columns
    ]


def _parse_effort(column: pl.Series, source_name: str) -> pl.Series:
    """Return `column` as the `review_effort` column. Raise unless it holds non-negative numbers."""
    [efforts] = _parse_metrics([column])
    if not (efforts.dtype.is_numeric() and efforts.count()) or (efforts < 0).any():
        raise DormantError(
            f"Column '{column.name}' of {source_name} cannot measure effort. `effort=` must name a"
            " column of non-negative numbers, such as lines of code.",
            code="bad-file",
            about=column.name,
        )
    return efforts.alias("review_effort")


def _require_columns(
    columns: dict[str, pl.Series], required_names: Sequence[str], source_name: str
) -> list[pl.Series]:
    """Return the column that matches each of `required_names`, renamed to it, or raise."""
    matches = {name: find_column(name, columns) for name in required_names}
    if missing_names := [name for name, match in matches.items() if match is None]:
        suffix = " and more" if len(missing_names) > _MAX_LISTED_COLUMNS else ""
        raise DormantError(
            f"{source_name} lacks {format_count(len(missing_names), 'column')} that the model was"
            f" trained on: {', '.join(missing_names[:_MAX_LISTED_COLUMNS])}{suffix}. Add the"
            " missing columns, or exclude them from training with `ignore=`.",
            code="bad-file",
            about=source_name,
        )
    return [columns[match].alias(name) for name, match in matches.items() if match is not None]


def _require_numeric_columns(table: pl.DataFrame, names: Sequence[str], source_name: str) -> None:
    metric_names = list_metric_names(table)
    for name in names:
        if name not in metric_names:
            raise DormantError(
                f"Column '{name}' of {source_name} holds {get_exclusion_reason(table[name], ())},"
                " not numbers.",
                code="bad-file",
                about=source_name,
            )
