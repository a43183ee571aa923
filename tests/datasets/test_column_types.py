"""Deciding which columns are metrics, and whether a table has the file or the commit grain."""

from datetime import date, time, timedelta
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dormant
from dormant.common.errors import DormantError
from dormant.datasets.table import get_grain, list_metric_names

ROW_INDEXES = range(48)
COUNTS = [index % 7 for index in ROW_INDEXES]
FILE_TABLE = pl.DataFrame(
    {
        "path": [f"file{index}.py" for index in ROW_INDEXES],
        "defective": [index % 3 == 0 for index in ROW_INDEXES],
        "lines_code": [10 + index for index in ROW_INDEXES],
    }
)
COMMIT_TABLE = FILE_TABLE.select(
    commit_id=pl.Series([f"{index + 2**60:040x}" for index in ROW_INDEXES]),
    author_date=pl.Series([date(2015, 1, 1) + timedelta(days=15 * index) for index in ROW_INDEXES]),
    buggy="defective",
    la="lines_code",
)


@pytest.mark.parametrize(
    "table", [FILE_TABLE, COMMIT_TABLE.drop("author_date")], ids=["files", "commits"]
)
@pytest.mark.parametrize(
    "name",
    ["commits_this_year", "fixesByDate", "year", "date", "timestamp", "uses_of_id", "id", "index"],
)
def test_count_is_metric_even_with_date_or_id_name(table, name, tmp_path, caplog):
    table.with_columns(pl.Series(name, COUNTS)).write_csv(tmp_path / "table.csv")
    assert name in dormant.train(tmp_path / "table.csv").columns
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("created_year", [2000 + count for count in COUNTS], "dates"),
        ("fix_date", [count and 1_600_000_000 + count for count in COUNTS], "dates"),
        ("ChangeDate", [20_200_101 + count for count in COUNTS], "dates"),
        ("edit_date", [44_000.5 + count for count in COUNTS], "dates"),
        ("class_id", [3 * index for index in ROW_INDEXES], "identifiers"),
        ("author_id", COUNTS, "identifiers"),
        ("__index_level_0__", COUNTS, "identifiers"),
        ("issue_id", ["A-1", *map(str, ROW_INDEXES[1:])], "text"),
        ("owner", ["Ada"] * len(ROW_INDEXES), "text"),
        ("review_effort", COUNTS, "reserved name"),
    ],
)
def test_non_metric_column_is_reported_with_reason(name, values, reason, caplog):
    table = dormant.read_table(FILE_TABLE.with_columns(pl.Series(name, values)))
    assert list_metric_names(table) == ["lines_code"]
    assert f"{name} ({reason})" in caplog.text


def test_metric_with_date_like_name_is_parsed_as_numbers():
    def read_counts(first_cell):
        cells = pl.Series([first_cell, *map(str, COUNTS[1:])])
        return dormant.read_table(FILE_TABLE.with_columns(commits_this_year=cells))[
            "commits_this_year"
        ]

    assert read_counts("\N{FULLWIDTH DIGIT ZERO}").to_list() == COUNTS
    with pytest.raises(DormantError, match="'about 3' in data row 1"):
        read_counts("about 3")


NUMERIC_COLUMNS = {
    "decimal": pl.Series([Decimal(count) for count in COUNTS]),
    "duration": pl.Series([timedelta(days=count) for count in COUNTS]),
    "int128": pl.Series(COUNTS, dtype=pl.Int128),
    "float16": pl.Series(COUNTS).cast(pl.Float16),
    "numeric categories": pl.Series(map(str, COUNTS), dtype=pl.Categorical),
}
NON_NUMERIC_COLUMNS = {
    "list": pl.Series([[0.5, count + 0.5] for count in COUNTS]),
    "array": pl.Series([[count] for count in COUNTS], dtype=pl.Array(pl.Int64, 1)),
    "struct": pl.Series([{"count": count} for count in COUNTS]),
    "binary": pl.Series([b"\xff"] * len(ROW_INDEXES)),
    "object": pl.Series([object() for _ in ROW_INDEXES], dtype=pl.Object),
    "categories": pl.Series(["a, b"] * len(ROW_INDEXES), dtype=pl.Categorical),
    "period": pl.Series(COUNTS).ext.to(pl.Extension("pandas.period", pl.Int64)),
    "time": pl.Series([time(count) for count in COUNTS]),
    "null": pl.Series([None] * len(ROW_INDEXES)),
    "null floats": pl.Series([None] * len(ROW_INDEXES), dtype=pl.Float64),
}


@pytest.mark.parametrize("column", NUMERIC_COLUMNS.values(), ids=NUMERIC_COLUMNS)
def test_numbers_of_any_type_are_metrics(column, tmp_path):
    table = FILE_TABLE.with_columns(extra=column)
    expected_folds = dormant.evaluate(
        FILE_TABLE.with_columns(extra=pl.Series(COUNTS)), split="random"
    )
    assert_frame_equal(dormant.evaluate(table, split="random").folds, expected_folds.folds)
    for extension in "parquet", "csv", "arff":
        dormant.write_table(table, tmp_path / f"table.{extension}")
        assert dormant.read_table(tmp_path / f"table.{extension}")["extra"].to_list() == COUNTS


@pytest.mark.parametrize("column", NON_NUMERIC_COLUMNS.values(), ids=NON_NUMERIC_COLUMNS)
def test_non_numeric_column_is_reported_and_changes_no_result(column, caplog):
    table = FILE_TABLE.with_columns(extra=column)
    expected_folds = dormant.evaluate(FILE_TABLE, split="random").folds
    assert_frame_equal(dormant.evaluate(table, split="random").folds, expected_folds)
    assert "not used as metrics: extra (" in caplog.text
    assert dormant.predict(dormant.train(table), table).height == table.height


@pytest.mark.parametrize("option", ["label", "file", "release", "effort"])
@pytest.mark.parametrize("type_name", ["list", "struct", "binary", "object", "time"])
def test_option_that_names_unusable_column_is_rejected(option, type_name):
    table = FILE_TABLE.with_columns(extra=NON_NUMERIC_COLUMNS[type_name])
    with pytest.raises(DormantError, match="Column 'extra'"):
        dormant.evaluate(table, split="random", **{option: "extra"})


def test_text_formats_reject_list_column(tmp_path):
    with pytest.raises(DormantError, match="'extra' has the type List"):
        dormant.write_table(
            FILE_TABLE.with_columns(extra=NON_NUMERIC_COLUMNS["list"]), tmp_path / "table.csv"
        )


@pytest.mark.parametrize(
    "name", ["module", "name", "file", "path", "class", "version", "tag", "function", "line"]
)
def test_text_column_does_not_change_commit_table_scores(name, caplog):
    table = COMMIT_TABLE.with_columns(pl.Series(name, ["core", "web"] * 24))
    assert_frame_equal(dormant.evaluate(table).folds, dormant.evaluate(COMMIT_TABLE).folds)
    assert f"{name} (text)" in caplog.text


@pytest.mark.parametrize("missing_column", ["commit_id", "la", "author_date"])
def test_module_column_does_not_change_partial_commit_table_scores(missing_column):
    table = COMMIT_TABLE.with_columns(size=pl.Series(COUNTS)).drop(missing_column)
    module_table = table.with_columns(module=pl.Series(["core", "web"] * 24))
    expected_folds = dormant.evaluate(table, split="random").folds
    assert_frame_equal(dormant.evaluate(module_table, split="random").folds, expected_folds)


@pytest.mark.parametrize(
    "commits", [COMMIT_TABLE["commit_id"], pl.lit("abc")], ids=["last", "release"]
)
def test_file_table_with_commit_column_keeps_file_grain(commits):
    table = dormant.read_table(
        FILE_TABLE.with_columns(commit=commits, date=COMMIT_TABLE["author_date"])
    )
    assert get_grain(table) == "file" and "path" in table.columns


@pytest.mark.parametrize("name", ["line", "function", "commit"])
def test_count_with_a_reserved_name_changes_no_grain_and_is_reported(name, tmp_path, caplog):
    FILE_TABLE.with_columns(pl.Series(name, COUNTS)).write_csv(tmp_path / "files.csv")
    assert get_grain(dormant.read_table(tmp_path / "files.csv")) == "file"
    assert f"{name} (reserved name)" in caplog.text
