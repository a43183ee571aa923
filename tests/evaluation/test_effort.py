"""The inspection effort of the rows of published data sets."""

import pytest

import dormant
from dormant.datasets.table import list_metric_names
from dormant.evaluation.effort import get_inspection_effort

APACHEJIT_CSV = """commit_id,project,buggy,fix,year,author_date,la,ld,nf
999baceff3,apache/flink,True,False,2017,1488367395,1439,87,80
2c799fb70a,apache/hbase,False,True,2017,1486008708,983,4378,16
"""
KAMEI_CSV = """transactionid,commitdate,nf,la,ld,lt,fix,npt,bug
3,2001/12/12 17:41,4,0.25,0.05,100,1,0.5,1
7,1999/10/2 2:57,1,3,0,0,1,1,0
"""
YATISH_CSV = """File,CountLineCode,HeuBug,HeuBugCount,RealBug,RealBugCount
A.java,7,TRUE,1,FALSE,0
B.java,90,FALSE,0,TRUE,2
"""
DATE_AND_ID_COLUMNS_CSV = """name,loc,Year,bugId,created_date,commits_per_year,candidate,valid,bug
a,1,2001,5,20010101,3,1,1,0
b,2,2002,6,20020202,4,0,1,1
"""


@pytest.mark.parametrize(
    ("csv_text", "expected_metrics", "expected_labels", "expected_effort"),
    [
        (APACHEJIT_CSV, ["fix", "la", "ld", "nf"], [True, False], [1526, 5361]),
        (KAMEI_CSV, ["nf", "la", "ld", "lt", "fix", "npt"], [True, False], [120, 3]),
        (YATISH_CSV, ["CountLineCode"], [False, True], [7, 90]),
        (
            DATE_AND_ID_COLUMNS_CSV,
            ["loc", "commits_per_year", "candidate", "valid"],
            [False, True],
            [1, 2],
        ),
    ],
)
def test_published_table_layouts_load_without_options(
    tmp_path, csv_text, expected_metrics, expected_labels, expected_effort
):
    (tmp_path / "table.csv").write_text(csv_text)
    table = dormant.read_table(tmp_path / "table.csv")
    assert list_metric_names(table) == expected_metrics
    assert table["defective"].to_list() == expected_labels
    assert get_inspection_effort(table).tolist() == pytest.approx(expected_effort)
    assert ("landed_at" in table.columns) == ("la" in expected_metrics)
