"""Writing tables, and reading back those of this and earlier format versions."""

import csv
import json
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from dormant.common.errors import DormantError
from dormant.datasets import provenance
from dormant.datasets.reader import read_provenance, read_table
from dormant.datasets.writer import TABLE_EXTENSIONS, write_table
from tests.tables import generate_table

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "formats"
TABLE = generate_table(release_count=6, file_count=5)


@pytest.mark.parametrize("extension", TABLE_EXTENSIONS)
def test_table_round_trips_and_bytes_are_reproducible(tmp_path, extension):
    first_path, second_path = tmp_path / f"a{extension}", tmp_path / f"b{extension}"
    write_table(TABLE, first_path, {"commit": "abc"})
    write_table(pl.concat([TABLE[:7], TABLE[7:]]), second_path, {"commit": "abc"})
    assert first_path.read_bytes() == second_path.read_bytes()
    assert_frame_equal(read_table(first_path), TABLE)
    assert read_provenance(first_path) == {"commit": "abc", "format_version": 1}


@settings(max_examples=25)
@given(st.lists(st.text("=+-@'\"\\,?%{ \t\r\nNAé", min_size=1), min_size=1, max_size=5))
def test_arbitrary_path_round_trips(tmp_path_factory, paths):
    table = TABLE.head(len(paths)).with_columns(path=pl.Series(paths))
    for extension in (".csv", ".arff"):
        table_path = tmp_path_factory.getbasetemp() / f"paths{extension}"
        write_table(table, table_path)
        assert read_table(table_path)["path"].to_list() == paths


def test_csv_has_standard_format_and_escapes_formulas(tmp_path):
    table_path = tmp_path / "t.csv"
    write_table(
        TABLE.with_columns(path=pl.lit("=1+1"), noise=float("nan"), fixes_count=-1), table_path
    )
    with table_path.open(newline="") as stream:
        row = next(csv.DictReader(stream))
    assert list(row) == TABLE.columns
    assert (row["path"], row["noise"], row["fixes_count"]) == ("'=1+1", "", "-1")
    assert row["released_at"] == "2015-01-01T00:00:00Z"


def test_edited_csv_loses_provenance_but_keeps_rows(tmp_path):
    table_path = tmp_path / "t.csv"
    write_table(TABLE, table_path, {"commit": "abc"})
    table_path.write_text(table_path.read_text().replace(",", ";"))
    assert read_provenance(table_path) == {}
    assert_frame_equal(read_table(table_path), TABLE)


@pytest.mark.parametrize("extension", [".parquet", ".csv", ".arff"])
def test_newer_format_version_is_rejected(tmp_path, monkeypatch, extension):
    with monkeypatch.context() as patch:
        patch.setattr(provenance, "FORMAT_VERSION", 99)
        write_table(TABLE, tmp_path / f"t{extension}", {"rows": {"grain": "line"}})
    with pytest.raises(DormantError, match="format version 99"):
        read_table(tmp_path / f"t{extension}")


@pytest.mark.parametrize("extension", TABLE_EXTENSIONS)
def test_full_disk_raises_dormant_error(tmp_path, extension):
    (tmp_path / f"t{extension}").symlink_to("/dev/full")
    with pytest.raises(DormantError, match="Cannot write"):
        write_table(TABLE, tmp_path / f"t{extension}")


def test_unknown_extension_is_rejected(tmp_path):
    with pytest.raises(DormantError, match=r"\.parquet"):
        write_table(TABLE, tmp_path / "t.xlsx")


@pytest.mark.parametrize("extension", [".parquet", ".csv", ".arff"])
def test_format_version_1_opens(extension):
    table_path = FIXTURE_DIRECTORY / f"table-v1{extension}"
    table = read_table(table_path)
    assert (table.shape, table["release"][-1]) == ((30, 12), "1.10")
    assert json.dumps(read_provenance(table_path)) == '{"commit": "abc", "format_version": 1}'


def test_format_version_2_opens():
    table_path = FIXTURE_DIRECTORY / "table-v2.csv"
    table = read_table(table_path)
    assert (table.shape, table.columns[:2]) == ((12, 19), ["commit", "landed_at"])
    assert read_provenance(table_path)["format_version"] == 2
