import csv
import gzip
import io
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.common import csv_files
from dormant.common.csv_files import parse_csv, read_text
from dormant.common.dates import parse_dates
from dormant.common.errors import DormantError

CLEAN = "key,size,ratio\nA-1,10,0.5\nA-2,20,1.5\n"
VARIANTS = {
    "semicolons": CLEAN.replace(",", ";"),
    "padded": CLEAN.replace(",", " ; "),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "carets": CLEAN.replace(",", "^"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Bugs, by size\n\n" + CLEAN,
    "padded title": "Bugs,,\nExported,2024-01-01,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "fence": f"```csv\n{CLEAN}```\n",
}


def read_all_cells(document):
    return [document.header, *(row for _, row in document.iter_rows())]


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_variants_parse_like_the_clean_file(text):
    assert read_all_cells(parse_csv(text, "x")) == [line.split(",") for line in CLEAN.splitlines()]


def test_decimal_commas_are_not_detected_as_the_separator():
    assert read_all_cells(parse_csv("a;b\n1,5;2,5\n3,5;4,5\n", "x"))[1] == ["1,5", "2,5"]


def test_repeated_names_short_rows_and_huge_cells():
    long_cell = "line\n" * 100_000 + "end"
    document = parse_csv(f'Title\nkey,v,v\nA,"{long_cell}",2\nB,1\nC,1,2\n', "x")
    assert document.header == ["key", "v", "v"]
    assert list(document.iter_rows())[:2] == [(3, ["A", long_cell, "2"]), (100_004, ["B", "1", ""])]


def test_error_for_too_many_cells_names_the_line():
    with pytest.raises(DormantError, match="Line 4 of x has 4 cells"):
        read_all_cells(parse_csv(CLEAN + "A-3,1,0,5\nA-4,1,2\nA-5,1,2\n", "x"))


def test_unreadable_files_are_rejected(tmp_path, monkeypatch):
    compressed = gzip.compress(CLEAN.encode() * 100)
    monkeypatch.setattr(csv_files, "MAX_TEXT_BYTES", 1000)
    for name, data, message in [
        ("empty.csv", b"\n", "is empty"),
        ("wide.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("cut.csv.gz", compressed[:20], "Cannot read"),
        ("big.csv.gz", compressed, "more than"),
    ]:
        (tmp_path / name).write_bytes(data)
        with pytest.raises(DormantError, match=message):
            parse_csv(read_text(tmp_path / name), name)


@given(
    st.lists(st.lists(st.text('ab,;"\n', min_size=1).map("<{}>".format), min_size=3, max_size=3)),
    st.sampled_from(csv_files.SEPARATORS),
)
def test_csv_writer_output_round_trips(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["x", "y", "z"], *rows])
    assert read_all_cells(parse_csv(text.getvalue(), "x")) == [["x", "y", "z"], *rows]


@given(st.text(',;\t"\r\n a1sep=') | st.text("0123456789/-.: TZ+Apr"))
def test_arbitrary_text_parses_or_raises_dormant_error(text):
    with suppress(DormantError):
        assert len({len(row) for row in read_all_cells(parse_csv(text, "x"))}) == 1
    with suppress(DormantError):
        assert all(date is None or date.tzinfo is UTC for date in parse_dates([text], "x"))


@pytest.mark.parametrize(
    "cell",
    [
        "2013-04-24T13:43:00.000+0000",
        "2013-04-24 19:13:00+05:30",
        "24/Apr/13 13:43",
        "24/Apr/13 1:43 PM",
        "24/04/2013 13:43",
        "4/24/13 1:43 pm",
        "24.04.2013 13:43",
        "2013/04/24 13:43",
        "Wed, 24 Apr 2013 13:43:00 GMT",
        "April 24, 2013 14:43 GMT+1",
        "1366810980",
        "1366810980000",
        "41388,5715277778",
    ],
)
def test_date_formats_parse_to_the_same_instant(cell):
    assert parse_dates([cell, " "], "x") == [datetime(2013, 4, 24, 13, 43, tzinfo=UTC), None]


def test_day_and_month_order_is_inferred_from_the_column():
    assert parse_dates(["01/02/2024", "13/02/2024"], "x")[0].month == 2
    assert parse_dates(["01/02/2024", "02/13/2024"], "x")[0].month == 1
    assert parse_dates(["2024/01/02", "13/02/2024"], "x")[0].month == 1
    assert parse_dates(["01.02.2024"], "x")[0].month == 2
    assert parse_dates(["01/Feb/03"], "x")[0] == datetime(2003, 2, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["01/02/2024"], "day or the month comes first"),
        (["13/02/2024", "02/13/2024"], "but the month first"),
        (["April 2013"], "not a complete date"),
        (["2013"], "not a complete date"),
        (["24 Apr 2013 10:00 CST"], "offset"),
    ],
)
def test_ambiguous_or_incomplete_dates_are_rejected(column, message):
    with pytest.raises(DormantError, match=message):
        parse_dates(column, "Created")
