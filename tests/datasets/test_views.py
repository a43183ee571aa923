"""The views `as_of` and `drop_last`."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.common.errors import DormantError
from dormant.datasets.table import list_release_names
from dormant.datasets.views import as_of, drop_last
from tests.tables import START, generate_table

TABLE = generate_table(release_count=7, file_count=20)


@given(st.integers(0, 1000), st.integers(0, 1000))
def test_as_of_contains_only_rows_and_labels_known_by_cutoff(days, extra_days):
    cutoff = START + timedelta(days=days)
    view = as_of(TABLE, cutoff)
    past_rows = TABLE.filter(pl.col("released_at") <= cutoff)
    assert view["defective"].to_list() == [
        bool(known_at and known_at <= cutoff) for known_at in past_rows["known_at"]
    ]
    assert view["known_at"].is_not_null().equals(view["defective"])
    assert set(view["observed_until"]) == {cutoff}
    assert as_of(as_of(TABLE, cutoff + timedelta(days=extra_days)), cutoff).equals(view)


def test_as_of_accepts_release_name_or_date():
    assert list_release_names(as_of(TABLE, "1.10"))[-2:] == ["1.9", "1.10"]
    assert as_of(TABLE, "2016-02-03").equals(as_of(TABLE, datetime(2016, 2, 3, tzinfo=UTC)))
    with pytest.raises(DormantError, match="neither a date"):
        as_of(TABLE, "1.1")
    with pytest.raises(DormantError, match="known_at"):
        as_of(TABLE.drop("known_at"), "1.9")


def test_drop_last_removes_last_releases_or_only_their_clean_rows():
    assert list_release_names(drop_last(TABLE, 2)) == ["1.5", "1.6", "1.7", "1.8", "1.9"]
    retained_rows = drop_last(TABLE, 2, clean_only=True)
    assert retained_rows["defective"].sum() == TABLE["defective"].sum()
    assert set(retained_rows.filter(pl.col("release").is_in(["1.10", "1.11"]))["defective"]) == {
        True
    }
    assert drop_last(TABLE, 0).equals(TABLE)


def test_as_of_accepts_date_object_and_warns_if_no_row_is_left(caplog):
    table = generate_table()
    last_date = table["released_at"].max().date()
    assert as_of(table, last_date).equals(as_of(table, last_date.isoformat()))
    assert not caplog.text
    assert as_of(table, last_date.replace(year=1904)).is_empty()
    assert "dated after 1904" in caplog.text
    with pytest.raises(DormantError, match="read_table"):
        as_of("table.parquet", last_date)
