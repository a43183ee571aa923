"""Reading defect tables from other tools: CSV variants, ARFF, roles, labels and leaks."""

import gzip
from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.common.errors import DormantError
from dormant.datasets.reader import read_table
from dormant.datasets.table import list_metric_names, list_release_names

CANONICAL_CSV = """\
release,released_at,path,loc,ratio,defective
1.9,2020-03-14,a.py,1200,0.5,true
1.10,2020-04-02,b.py,30,,false
"""


@pytest.fixture
def read_text_as_table(tmp_path):
    """Return a function that saves text under a file name and loads it with `read_table`."""

    def save_and_read(text, name="table.csv", **options):
        data = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return read_table(tmp_path / name, **options)

    return save_and_read


CSV_VARIANTS = {
    "decimal commas": CANONICAL_CSV.replace(",", ";")
    .replace("0.5", "0,5")
    .replace("1200", "1.200"),
    "thousands": CANONICAL_CSV.replace("1200", '"1,200"'),
    "space between thousands": CANONICAL_CSV.replace("1200", "1\u00a0200"),
    "padded, trailing": CANONICAL_CSV.replace(",", " ; ").replace("\n", " ; \n"),
    "title, bom, crlf": "\ufeffFiles,,,,,\r\n\r\n" + CANONICAL_CSV.replace("\n", "\r\n,,,,,\r\n"),
    "letter case": CANONICAL_CSV.replace("release,released_at,path", "Version,Released At,FILE"),
    "reordered": "\n".join(",".join(line.split(",")[::-1]) for line in CANONICAL_CSV.splitlines()),
    "day first": CANONICAL_CSV.replace("2020-03-14", "14/03/2020").replace(
        "2020-04-02", "02/04/2020"
    ),
    "missing": CANONICAL_CSV.replace("30,,", "30,NA,"),
    "infinite": CANONICAL_CSV.replace("30,,", "30,Infinity,"),
    "index": "".join(
        f"{index or ''},{line}\n" for index, line in enumerate(CANONICAL_CSV.splitlines())
    ),
    "totals": CANONICAL_CSV + "Total,,,1230,0.5,1\n",
    "row of dashes": CANONICAL_CSV.replace("defective\n", "defective\n-,,,-,-,\n"),
}


@pytest.mark.parametrize("text", CSV_VARIANTS.values(), ids=CSV_VARIANTS)
def test_csv_variant_reads_like_canonical_file(read_text_as_table, text):
    expected_table = read_text_as_table(CANONICAL_CSV, "clean.csv.gz")
    assert expected_table["loc"].to_list() == [1200, 30]
    assert read_text_as_table(text).to_dict(as_series=False) == expected_table.to_dict(
        as_series=False
    )


@pytest.mark.parametrize(
    ("true_label", "false_label"),
    [("T", "F"), ("Y", "n"), ("True", "FALSE"), ("3", "0"), ("buggy", "clean")],
)
def test_label_is_parsed_in_common_spellings(read_text_as_table, true_label, false_label):
    table = read_text_as_table(f"loc,bug\n1,{true_label}\n2,{false_label}\n3,\n")
    assert table["defective"].to_list() == [True, False, None]


def test_repeated_name_column_and_bug_count_are_recognized(read_text_as_table):
    table = read_text_as_table("name,version,name,wmc,bug\nivy,2,a.A,3,2\nivy,2,a.B,4,0\n")
    assert table["path"].to_list() == ["a.A", "a.B"]
    assert list_metric_names(table) == ["wmc"]


@pytest.mark.parametrize(
    "expected_order", [["1.9", "1.10"], ["v2.0-rc2", "v2.0-rc10", "v2.0", "v2.0.1"], ["9", "10"]]
)
def test_releases_are_sorted_by_version(read_text_as_table, expected_order):
    rows = "".join(f"{name},1,0\n" for name in reversed(expected_order))
    assert list_release_names(read_text_as_table("release,loc,bug\n" + rows)) == expected_order


def test_release_order_prefers_dates_and_falls_back_to_row_order(read_text_as_table):
    assert list_release_names(read_text_as_table(CANONICAL_CSV.replace("2020-03", "2021-03"))) == [
        "1.10",
        "1.9",
    ]
    assert list_release_names(read_text_as_table("release,loc,bug\nzebra,1,0\nant,1,1\n")) == [
        "zebra",
        "ant",
    ]


def test_conflicting_labels_require_a_choice_and_others_are_excluded(read_text_as_table, caplog):
    text = "File,loc,HeuBug,RealBug,RealBugCount\na,1,TRUE,FALSE,0\nb,2,FALSE,TRUE,2\n"
    with pytest.raises(DormantError, match=r"HeuBug, RealBug, RealBugCount.*`label="):
        read_text_as_table(text)
    assert list_metric_names(read_text_as_table(text, label="realbug")) == ["loc"]
    assert "HeuBug, RealBugCount" in caplog.text


def test_columns_that_leak_label_are_excluded(read_text_as_table, caplog):
    rows = "".join(
        f"{index},{index % 3},{index % 4 == 1:d},{index % 2 * 7},{index % 2}\n"
        for index in range(20)
    )
    table = read_text_as_table("loc,numberOfBugsFoundUntil:,majorBugs,patched,bugs\n" + rows)
    assert list_metric_names(table) == ["loc", "numberOfBugsFoundUntil:"]
    assert "majorBugs, patched" in caplog.text


def test_options_name_role_columns_and_ignored_columns(read_text_as_table):
    text = "unit,sprint,loc,age,broken\na,s1,1,5,yes\n"
    table = read_text_as_table(text, label="broken", file="unit", release="sprint", ignore=["AGE"])
    assert table.to_dicts() == [{"release": "s1", "path": "a", "defective": True, "loc": 1}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "`label="),
        ("loc,bug\n", "no rows"),
        ("loc,bug\n1,maybe\n", "'maybe', which is not a label"),
        ("loc,bug\n1,0\n2,0\nl2,1\n", "'loc' holds 'l2' in data row 3"),
        ('loc,bug\n"1,200",0\n', "decimals or thousands"),
        (CANONICAL_CSV.replace("2020-03-14", "03/04/2020"), "day or the month"),
        (CANONICAL_CSV.replace("1.10,", ","), "empty in data row 2"),
        ("release,commit,known_at,bug\n1.1,a,,0\n1.1,b,,0\n", "turned 1.10 into 1.1"),
    ],
)
def test_invalid_or_ambiguous_table_error_names_cause(read_text_as_table, text, message):
    with pytest.raises(DormantError, match=message):
        read_text_as_table(text)


def test_arff_supports_comments_quotes_and_sparse_rows(read_text_as_table):
    text = """% a comment
@RELATION r
@ATTRIBUTE 'file' string
@attribute "lines of code" numeric
@attribute Defective{N,Y}
@DATA
'a, \\'b\\'', 3, Y % why
c,?,N
{0 d}
"""
    assert read_text_as_table(text, "t.arff").rows() == [
        ("a, 'b'", True, 3),
        ("c", False, None),
        ("d", False, 0),
    ]
    with pytest.raises(DormantError, match="Line 10"):
        read_text_as_table(text + "e,1\n", "t.arff")


def test_data_frame_is_read_like_file():
    table = read_table(
        pl.DataFrame({"Version": [2, 10], "LOC": [1.0, float("inf")], "bug": [0, 2]})
    )
    assert table.rows() == [("2", False, 1.0), ("10", True, None)]


@pytest.mark.parametrize("name", ["t.parquet", "t.arff", "t.xlsx"])
def test_content_that_mismatches_extension_is_rejected(read_text_as_table, name):
    with pytest.raises(DormantError, match=name):
        read_text_as_table(CANONICAL_CSV, name)


@given(st.text("01,.;'\"\n{}?%\\ -e", max_size=30))
def test_arbitrary_rows_give_table_or_dormant_error(tmp_path_factory, body):
    directory = tmp_path_factory.getbasetemp()
    headers_by_name = {
        "f.csv": "loc,bug\n",
        "f.arff": "@attribute loc real\n@attribute bug {0,1}\n@data\n",
    }
    for name, header in headers_by_name.items():
        (directory / name).write_text(header + body)
        with suppress(DormantError):
            assert read_table(directory / name)["defective"].dtype == pl.Boolean


def test_date_in_wrong_time_unit_is_rejected():
    dates = pl.Series([1_700_000_000 * 10**9]).cast(pl.Datetime("us"))
    with pytest.raises(DormantError, match="outside the years"):
        read_table(pl.DataFrame({"released_at": dates, "loc": 1, "bug": 1}))
