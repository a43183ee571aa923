"""Recognise the role of each column in any defect table, and the columns that leak its label.

A *role* is one of the columns in `table.ROLES`, such as the label, the path or the release.
"""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from dormant.common.arrays import FloatArray
from dormant.common.csv_files import normalize_name
from dormant.common.errors import DormantError, create_unknown_name_error, format_option
from dormant.datasets.cells import parse_labels
from dormant.datasets.column_types import COMMIT_DATE_KEYS, get_base_key, is_scalar, may_hold_dates
from dormant.datasets.table import (
    LINE_NUMBER_ROLES,
    list_metric_names,
    to_feature_matrix,
    to_label_array,
)

log = logging.getLogger(__name__)

# The normalized column names that suggest each role, in order of preference.
_KEYS_BY_ROLE = {
    "release": "release releasenumber releasename releaseid releaseindex version versionname "
    "versionid versionindex tag",
    "project": "project projectname",
    "commit": "commit commithash commitid sha transactionid",
    "released_at": "releasedat releasedate committedat",
    "path": "path filepath file filename classname class name module modulename longname",
    "file_id": "fileid",
    "function": "function functionname methodname",
    "function_id": "functionid",
    "start_line": "startline",
    "end_line": "endline",
    "line": "line linenumber",
    "known_at": "knownat",
    "observed_until": "observeduntil",
}
_LABEL_KEY_PATTERN = re.compile(
    r"(is|has|real|heu|num|numberof|n)?(bugs?|buggy|bugginess|defects?|defective|faults?|faulty)"
    r"(count|prone)?|failureprone|actual|measured|label|target|class|problems|post|errorcount"
)
_BUG_WORD_PATTERN = re.compile("bug|defect|(?<!de)fault|error")
# A column with such a name counts code constructs or past bugs, so it is a legitimate metric.
_CODE_OR_HISTORY_NAME_PATTERN = re.compile("^(delta_)?num_|until")
# These imply that the column names files. The keys `module` and `name` do not.
_FILE_NAME_KEYS = {"path", "filepath", "file", "filename", "classname"}
_CODE_LOCATION_ROLES = ("path", "file_id", "function", "function_id", *LINE_NUMBER_ROLES)
_MIN_DISTINCT_ROW_FRACTION = 0.9  # Published tables repeat a few rows.
_MIN_ROWS_PER_CLASS = 5  # With fewer, a column may match the label by chance.
_MAX_SUGGESTED_COLUMNS = 5


@dataclass(frozen=True)
class ColumnSelection:
    """The columns that the user has named. All other roles are recognised by column name."""

    label: str | None = None
    file: str | None = None
    release: str | None = None
    ignore: Sequence[str] = ()
    effort: str | None = None  # This column remains available as a metric.
    # The column that had each role in a model's training table. It is used if this table has it.
    training_roles: Mapping[str, str] = field(default_factory=dict)


def find_column(name: str, names: Collection[str]) -> str | None:
    """Return `name` if it is in `names`, or else its only match up to letter case and punctuation.

    Return None if there is no such match, or more than one.
    """
    if name in names:
        return name
    matches = [other for other in names if normalize_name(other) == normalize_name(name)]
    return matches[0] if len(matches) == 1 else None


def require_column(name: str, names: Collection[str]) -> str:
    """Return `find_column(name, names)`, or raise an error that suggests a similar name."""
    column_name = find_column(name, names)
    if column_name is None:
        raise create_unknown_name_error("column", name, names)
    return column_name


def find_roles(
    columns: dict[str, pl.Series],
    selection: ColumnSelection,
    source_name: str,
    require_label: bool,
    metric_columns: Collection[str | None] = (),
) -> dict[str, str]:
    """Return the name of the column for each role that `columns` can fill.

    None of `metric_columns` gets a role. `source_name` names the table in error messages.
    """
    has_lines_added = "la" in map(get_base_key, columns)
    columns = {name: column for name, column in columns.items() if name not in metric_columns}
    roles = _resolve_selected_roles(columns, selection)
    has_selected_file_role = not roles.keys().isdisjoint(("path", "release"))
    candidates = {
        name: column
        for name, column in columns.items()
        if name not in roles.values() and (is_scalar(column) or column.dtype == pl.Binary)
    }
    if require_label and "defective" not in roles:
        roles["defective"] = _find_label_column(candidates, source_name)
        del candidates[roles["defective"]]
    keys_by_name = {name: get_base_key(name) for name in candidates}
    for role, role_keys in _KEYS_BY_ROLE.items():
        matches = _match_keys(role_keys.split(), keys_by_name)
        if role == "path" and "path" not in matches:
            # PROMISE calls both the project and the class `name`. The class has more values.
            matches.sort(key=lambda name: -candidates[name].n_unique())
        if matches and role not in roles:
            roles[role] = matches[0]
    date_matches = _match_keys(COMMIT_DATE_KEYS, keys_by_name)
    date_column = next((name for name in date_matches if may_hold_dates(candidates[name])), None)

    role_columns = {role: columns[name] for role, name in roles.items()}
    if has_selected_file_role or not _is_commit_table(role_columns, date_column, has_lines_added):
        return _remove_roles(roles, _find_count_roles(role_columns))
    roles = _remove_roles(roles, _CODE_LOCATION_ROLES)
    if date_column is None:
        return roles
    # Dated commits are grouped by calendar period, not by release.
    return _remove_roles(roles, ("release", "released_at")) | {"landed_at": date_column}


def find_label_leaks(table: pl.DataFrame) -> list[str]:
    """Return the metrics of `table` that are the label in another form.

    Log a warning for each other metric whose values alone separate the two classes.
    """
    table = table.filter(table["defective"].is_not_null())
    is_defective = to_label_array(table)
    has_enough_rows = min(is_defective.sum(), (~is_defective).sum()) >= _MIN_ROWS_PER_CLASS
    leaking_names = []
    for name in list_metric_names(table):
        values = to_feature_matrix(table, [name])[:, 0]
        is_nonzero = np.nan_to_num(values) != 0
        # The column equals the label in every row, or its negation in every row.
        is_label_copy = has_enough_rows and np.sum(is_nonzero == is_defective) in (0, len(values))
        # The column counts a subset of the bugs, such as the critical ones.
        is_partial_bug_count = (
            _BUG_WORD_PATTERN.search(name.lower())
            and not _CODE_OR_HISTORY_NAME_PATTERN.search(name.lower())
            and not is_nonzero[~is_defective].any()
        )
        has_label_name = _LABEL_KEY_PATTERN.fullmatch(get_base_key(name))
        if has_label_name or is_label_copy or is_partial_bug_count:
            leaking_names.append(name)
        elif has_enough_rows and _has_disjoint_ranges(values[is_defective], values[~is_defective]):
            log.warning(
                f"Column '{name}' alone separates every defective row from every clean row. If it"
                f" is derived from the label, exclude it with {format_option('ignore', name)}."
            )
    return leaking_names


def _resolve_selected_roles(
    column_names: Collection[str], selection: ColumnSelection
) -> dict[str, str]:
    """Return the column of each role in `selection`. The user's names override a model's."""
    roles = {
        role: column_name
        for role, name in selection.training_roles.items()
        if (column_name := find_column(name, column_names))
    }
    user_roles = {
        "defective": selection.label,
        "path": selection.file,
        "release": selection.release,
    }
    roles |= {role: require_column(name, column_names) for role, name in user_roles.items() if name}
    if len(set(roles.values())) < len(roles):
        raise DormantError("The label, the file and the release must be different columns.")
    return roles


def _match_keys(keys: Sequence[str], keys_by_name: Mapping[str, str]) -> list[str]:
    """Return the column names whose normalized form is in `keys`, in the order of `keys`."""
    return [name for key in keys for name, name_key in keys_by_name.items() if name_key == key]


def _remove_roles(roles: Mapping[str, str], removed_roles: Collection[str]) -> dict[str, str]:
    return {role: name for role, name in roles.items() if role not in removed_roles}


def _is_commit_table(
    role_columns: Mapping[str, pl.Series], date_column: str | None, has_lines_added: bool
) -> bool:
    """Return whether each row is a commit, even if a column looks like a path or a release.

    `has_lines_added` tells whether the table has Kamei et al.'s column `la`.
    """
    commits, paths = role_columns.get("commit"), role_columns.get("path")
    if commits is not None and not commits.count():
        commits = None
    if commits is None and not has_lines_added:
        return False
    if paths is None and "release" not in role_columns:
        return date_column is not None
    has_file_names = paths is not None and get_base_key(paths.name) in _FILE_NAME_KEYS
    has_distinct_paths = paths is not None and _is_mostly_distinct(paths)
    if commits is None:
        return not ("release" in role_columns or has_file_names or has_distinct_paths)
    if not _is_mostly_distinct(commits):
        return False
    # A table of files can name each file's last commit, or hold one file at each release.
    has_release_dates = "released_at" in role_columns
    return has_lines_added or not (has_file_names and (has_distinct_paths or has_release_dates))


def _find_count_roles(role_columns: Mapping[str, pl.Series]) -> list[str]:
    """Return the roles that were given to counts in a table of files, such as `line` or `commit`.

    Such a column is numeric, and the rows are unique without it.
    """
    if "path" not in role_columns or "known_at" in role_columns:
        return []
    numeric_roles = [
        role
        for role in ("line", "function", "commit")
        if (column := role_columns.get(role)) is not None
        and 0 < column.count() == column.cast(pl.String).cast(pl.Float64, strict=False).count()
    ]
    keys = [role_columns[role] for role in ("project", "release", "path") if role in role_columns]
    return numeric_roles if numeric_roles and pl.DataFrame(keys).is_unique().all() else []


def _is_mostly_distinct(column: pl.Series) -> bool:
    return column.n_unique() >= _MIN_DISTINCT_ROW_FRACTION * column.len()


def _has_disjoint_ranges(first_values: FloatArray, second_values: FloatArray) -> bool:
    return bool(
        first_values.min() > second_values.max() or first_values.max() < second_values.min()
    )


def _find_label_column(columns: dict[str, pl.Series], source_name: str) -> str:
    """Return the name of the label column. Raise if there is none, or if several disagree."""
    names = [name for name in columns if _LABEL_KEY_PATTERN.fullmatch(get_base_key(name))]
    # A column named `class` can hold either labels or class names, so its values must decide.
    if len(names) > 1 or [normalize_name(name) for name in names] == ["class"]:
        names = [name for name in names if _has_label_values(columns[name])]
    # Yatish et al. publish heuristic labels next to those that they consider correct.
    if set(map(normalize_name, names)) == {"heubug", "heubugcount", "realbug", "realbugcount"}:
        names = [name for name in names if normalize_name(name) == "realbug"]
        log.info(f"The label is {names[0]}. To use another column, pass `label=`.")
    if len(names) == 1:
        return names[0]
    if not names:
        last_names = list(columns)[-_MAX_SUGGESTED_COLUMNS:]
        raise DormantError(
            f"{source_name} has no column that looks like the label, such as 'defective' or 'bug'."
            f" Name it with `label=`. The last columns are: {', '.join(last_names)}.",
            code="bad-file",
            about=source_name,
        )
    first_labels, *other_labels = (parse_labels(columns[name]) for name in names)
    if all(first_labels.equals(labels) for labels in other_labels):
        return names[0]
    raise DormantError(
        f"{source_name} has several columns that could be the label: {', '.join(names)}."
        " Choose one with `label=`.",
        code="bad-file",
        about=source_name,
    )


def _has_label_values(column: pl.Series) -> bool:
    try:
        parse_labels(column)
    except DormantError:
        return False
    return True
