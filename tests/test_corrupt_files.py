"""A truncated file is never silently read as a shorter one."""

import random

import pytest

import dormant
from dormant.common.csv_files import parse_csv


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ('a,b\n1,"one"\n2,"a long text that', "Line 3 .* never closed"),
        ('a,b\n1,"Save fails\n2,Load fails\n', "Line 2 .* never closed"),
        ('a;b\n1;"Save fails\n2;x\n3;"Load"\n', "Line 2 .* never closed"),
        ("a,b,c\n1,2,3\n4,5", "Line 3 .* stops in the middle"),
    ],
)
def test_truncated_csv_is_rejected(text, expected_error):
    with pytest.raises(dormant.DormantError, match=expected_error):
        [*parse_csv(text, "t.csv").iter_rows()]


@pytest.mark.parametrize(
    "last_row", ['2,"Save" fails,x', '2,5" disk,x', '2,"two\nlines" ,x', "2,short\n", "Total,9"]
)
def test_irregular_but_complete_csv_is_accepted(last_row):
    assert len([*parse_csv(f"a,b,c\n1,2,3\n{last_row}", "t.csv").iter_rows()]) == 2


@pytest.mark.parametrize("suffix", ["csv", "arff", "parquet", "csv.gz"])
def test_truncated_dataset_raises_an_error_or_logs_a_warning(demo, tmp_path, caplog, suffix):
    path, generator = tmp_path / f"t.{suffix}", random.Random(0)
    dormant.mine_to(demo, path, metrics="text")
    content = path.read_bytes()
    line_ends = [content.rfind(b"\n", 0, generator.randrange(len(content))) + 1 for _ in range(5)]
    for size in *line_ends, *(generator.randrange(len(content)) for _ in range(10)):
        path.write_bytes(content[:size])
        caplog.clear()
        try:
            dormant.read_table(path)
        except dormant.DormantError:
            continue
        assert suffix == "csv" and "of the 238 rows that were written" in caplog.text
