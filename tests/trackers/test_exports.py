"""Reading bugs from export files and snapshots."""

import json
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.api.bugs import bugs, save_bugs
from dormant.common.errors import DormantError
from dormant.trackers.bug import Bug
from dormant.trackers.issue import DALLA_PALMA_BUG_LABELS, BugRules, Issue
from tests.trackers.servers import make_jira_issue

REPORTED_AT, RESOLVED_AT = (
    datetime(2013, 4, 24, 11, 43, tzinfo=UTC),
    datetime(2013, 5, 2, 15, tzinfo=UTC),
)
EXPECTED_BUG = Bug("ABC-1", REPORTED_AT, RESOLVED_AT, ("1.9", "1.10"), ("2.0",))
JIRA_CSV = (
    "Summary,Issue key,Issue id,Issue Type,Status,Resolution,Created,Resolved,"
    "Affects Version/s,Affects Version/s,Fix Version/s,Labels\n"
    '"Two\nlines",ABC-1,7,Bug,Closed,Fixed,24/Apr/13 11:43 AM,02/May/13 3:00 PM,1.9,1.10,2.0,\n'
    "x,ABC-2,8,Bug,Closed,Duplicate,24/Apr/13 11:43 AM,02/May/13 3:00 PM,,,,\n"
    "x,ABC-3,9,Task,Closed,Fixed,24/Apr/13 11:43 AM,02/May/13 3:00 PM,,,,bug\n"
    "x,ABC-4,10,Bug,Reopened,Fixed,24/Apr/13 11:43 AM,,,,,\n"
)
JIRA_XML = """<?xml version="1.0" encoding="UTF-8"?><rss version="0.92"><channel>
<issue start="0" end="2" total="2"/><build-info><version>8.3.4</version></build-info>
<item><key id="7">ABC-1</key><type>Bug</type><status>Closed</status><resolution>Fixed</resolution>
<created>Wed, 24 Apr 2013 18:43:00 +0700</created>
<resolved>Thu, 2 May 2013 15:00:00 +0000</resolved>
<version>1.9</version><version>1.10</version><fixVersion>2.0</fixVersion></item>
<item><key>ABC-2</key><type>Bug</type><status>Open</status><resolution>Unresolved</resolution></item>
</channel></rss>"""
JIRA_REST_ISSUE = make_jira_issue(1)
JIRA_REST_ISSUE["fields"] |= {
    "created": "2013-04-24T13:43:00.000+0200",
    "resolutiondate": "2013-05-02T15:00:00.000+0000",
    "versions": [{"name": "1.9"}, {"name": "1.10"}],
    "fixVersions": [{"name": "2.0"}],
}
JIRA_PAGES = [{"issues": [JIRA_REST_ISSUE]}, {"issues": [make_jira_issue(2, resolution=None)]}]
EXPORTS_BY_NAME = {
    "web": JIRA_CSV,
    "cloud web": JIRA_CSV.replace("Version/s", "versions").replace("Fixed", "Done"),
    "pandas": JIRA_CSV.replace("Version/s,Fix", "Version/s.1,Fix"),
    "reordered": JIRA_CSV.replace("1.9,1.10", "1.10,1.9"),
    "full width": JIRA_CSV.replace("Bug", "\uff22ug").replace("ABC", "\uff21BC"),
    "carets": JIRA_CSV.replace(",", "^"),
    "spreadsheet": "\ufeffMy bugs\r\n\r\n"
    + JIRA_CSV.replace(",", ";").replace("\n", "\r\n").upper(),
    "joined": JIRA_CSV + JIRA_CSV,
    "long cell": JIRA_CSV.replace("Two", "x" * 200_000),
    "plain": "key,created,resolved,affectedVersions,fix_versions\n"
    "abc-1,2013-04-24 11:43,2013-05-02T15:00Z,1.9;1.10,2.0\nABC-2,2013-04-24,,,\n",
    "day first": "Ticket;Fix version;Resolved;Created;Affected versions\n"
    "ABC-1;2,0;02/05/2013 15:00;24/04/2013 11:43;['1.9', '1.10']\n",
    "xml": JIRA_XML,
    "search": "\ufeff" + json.dumps(JIRA_PAGES[0]),
    "pages": json.dumps(JIRA_PAGES),
    "pages in a row": "\n".join(map(json.dumps, JIRA_PAGES)),
    "issues": json.dumps([JIRA_REST_ISSUE]),
}


@pytest.fixture
def read_exports(tmp_path):
    """Return a function that saves each text or JSON value as a file, and loads their bugs."""

    def write_and_load(*texts, **rules):
        paths = [tmp_path / f"export{number}" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes((text if isinstance(text, str) else json.dumps(text)).encode())
        return bugs(*paths, **rules)

    return write_and_load


@pytest.mark.parametrize("name", EXPORTS_BY_NAME)
def test_every_export_format_yields_same_bug(read_exports, name):
    assert read_exports(EXPORTS_BY_NAME[name]) == [EXPECTED_BUG]


def test_labels_and_resolutions_options_replace_defaults(read_exports):
    assert [bug.key for bug in read_exports(JIRA_CSV, resolutions=["fixed", "DUPLICATE"])] == [
        "ABC-1",
        "ABC-2",
    ]
    assert [bug.key for bug in read_exports(JIRA_CSV, labels="task")] == ["ABC-1", "ABC-3"]


def test_gh_issue_list_output_yields_completed_bugs(read_exports):
    def make_issue(number, label="bug", state="CLOSED", reason="COMPLETED", pulls=()):
        return {
            "id": f"I_{number}",
            "number": number,
            "url": f"https://github.com/o/n/issues/{number}",
            "state": state,
            "stateReason": reason,
            "labels": [{"name": label}],
            "closed": state == "CLOSED",
            "closedAt": "2013-05-02T15:00:00Z" if state == "CLOSED" else None,
            "closedByPullRequestsReferences": [
                {
                    "number": pull_number,
                    "url": f"https://github.com/{repository}/pull/{pull_number}",
                }
                for repository, pull_number in pulls
            ],
        }

    issues = [
        make_issue(1, pulls=[("o/n", 8), ("o/other", 9)]),
        make_issue(2, label="question"),
        make_issue(3, state="OPEN", reason=""),
        make_issue(4, reason="NOT_PLANNED"),
    ]
    assert read_exports(issues) == [
        Bug("#1", None, RESOLVED_AT, pull_requests=(8,), url=issues[0]["url"])
    ]
    minimal_issues = [
        {name: issue[name] for name in ("number", "closedAt")} for issue in issues[2:3]
    ]
    assert read_exports(minimal_issues) == []


def test_gitlab_csv_yields_closed_bugs(read_exports):
    text = (
        "Title,Issue ID,State,Labels,Closed At (UTC)\n"
        'a,1,Closed,"ui,type::bug",2013-05-02 15:00:00\nb,2,Open,bug,\nc,3,Closed,docs,\n'
    )
    assert read_exports(text) == [Bug("#1", resolved_at=RESOLVED_AT)]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ((*DALLA_PALMA_BUG_LABELS, "Defect", "C-bug", "regression", "🐛"), True),
        (("debug", "not a bug", "non-bug", "bug bounty", "bugzilla", "regression tests"), False),
    ],
)
def test_default_rules_recognize_bug_labels(names, expected):
    assert {BugRules().is_bug(Issue(EXPECTED_BUG, "Fixed", (), (name,))) for name in names} == {
        expected
    }


def test_sources_are_merged_by_key_unless_urls_differ(read_exports):
    second_export = (
        "key,resolved,fix versions,commit\nABC-10,2014-01-01,,\nABC-1,2014-01-01,2.1,ABCDEF1\n"
    )
    later_date = datetime(2014, 1, 1, tzinfo=UTC)
    assert read_exports(second_export, JIRA_XML) == [
        Bug("ABC-1", REPORTED_AT, later_date, ("1.9", "1.10"), ("2.0", "2.1"), ("abcdef1",)),
        Bug("ABC-10", None, later_date),
    ]
    exports_of_two_repositories = (
        "number,url\n1,https://example.org/a/1\n",
        "number,url\n1,https://example.org/b/1\n",
    )
    assert len(read_exports(*exports_of_two_repositories)) == 2


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (
            JIRA_XML.replace("Fixed", "Invalid"),
            "no fixed bug among 2 issues. Excluded bugs: 1 Invalid",
        ),
        (
            "number,labels\n1,fehler\n",
            "labels: 1 fehler. Name those that mark a bug with bug_labels",
        ),
        ("[]", "no fixed bug: it has no issues"),
        (JIRA_XML.replace('total="2"', 'total="5"'), "2 of its search's 5 issues"),
        ({"total": "9", "issues": [JIRA_REST_ISSUE]}, "1 of its search's 9 issues"),
        ({"nextPageToken": "x", "issues": [JIRA_REST_ISSUE]}, "ends before the last page"),
        (
            "key\n" + "".join(f"A-{pull_number}\n" for pull_number in range(1000)),
            "exactly 1000 rows",
        ),
        ([{"number": pull_number} for pull_number in range(30)], "--limit"),
    ],
    ids=range(8),
)
def test_empty_or_truncated_export_logs_warning(read_exports, caplog, text, warning):
    read_exports(text)
    assert any(
        warning in record.message for record in caplog.records if record.levelname == "WARNING"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("title,date\na,b\n", "no column of issue keys"),
        ("key,created\nA-1,2020-01-01\noops,2020-01-01\n", "Line 3 .* invalid key 'oops'"),
        ("key,created\nA-1,01/02/2020\n", "day or the month"),
        ("key,commit\nA-1,main\n", "invalid commit 'main'"),
        ("key,created,type\nA-1,,Bug\nkey,type,created\n", "other columns"),
        (JIRA_XML[:-30], "not valid XML"),
        ("<html></html>", "no rss/channel"),
        ('{"issues": [', "not valid JSON"),
        ("[" * 100_000, "not a list of issues"),
        ([{"title": "x"}], "no key or number"),
        ({"format": "dormant-bugs", "version": 2}, "Upgrade Dormant"),
        ({"format": "dormant-bugs", "version": 1, "bugs": [{"key": 1}]}, "damaged"),
    ],
    ids=range(13),
)
def test_invalid_export_raises_error_with_cause(read_exports, text, message):
    with pytest.raises(DormantError, match=message):
        read_exports(text)


@given(
    st.sampled_from([JIRA_CSV, JIRA_XML, EXPORTS_BY_NAME["pages"], EXPORTS_BY_NAME["day first"]]),
    st.data(),
)
def test_corrupted_export_parses_or_raises_dormant_error(read_exports, text, data):
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 20))
    with suppress(DormantError):
        loaded_bugs = read_exports(
            text[:start] + data.draw(st.text('0a-,;"<>[]{}\n\0', max_size=3)) + text[end:]
        )
        assert all(bug.key for bug in loaded_bugs)


JSON_KEYS = st.sampled_from(
    ["key", "number", "issues", "fields", "labels", "name", "created", "url", "total", "_links"]
)
JSON_SCALARS = (
    st.none() | st.booleans() | st.integers() | st.sampled_from(["A-1", "", "bug", "2020"])
)


@given(
    st.recursive(
        JSON_SCALARS,
        lambda children: st.lists(children) | st.dictionaries(JSON_KEYS, children),
        max_leaves=8,
    )
)
def test_arbitrary_json_parses_or_raises_dormant_error(read_exports, value):
    with suppress(DormantError):
        assert all(bug.key for bug in read_exports([value]))


def test_version_1_snapshot_loads_and_round_trips(tmp_path):
    loaded_bugs = bugs(Path(__file__).parents[1] / "fixtures/formats/bugs-1.json")
    url = "https://example.org/o/n/issues/12"
    assert loaded_bugs == [
        Bug("#12", None, RESOLVED_AT, (), (), ("abc123",), (13,), (("abc123", 2),), url),
        EXPECTED_BUG,
    ]
    save_bugs(loaded_bugs, tmp_path / "again")
    assert bugs(tmp_path / "again") == loaded_bugs


def test_bugs_command_writes_csv_and_rejects_unsafe_output(cli, tmp_path):
    export, plain_export = tmp_path / "export.csv", tmp_path / "plain.csv"
    export.write_text(JIRA_CSV)
    plain_export.write_text("key,commits\n#7,abc123 def456\n")
    assert "1.9, 1.10" in cli("bugs", export).stdout
    cli("bugs", export, plain_export, "-o", tmp_path / "both.csv")
    assert bugs(tmp_path / "both.csv") == [Bug("#7", commits=("abc123", "def456")), EXPECTED_BUG]
    assert "one of the sources" in cli("bugs", export, "-o", export, code=2).stderr
    assert export.read_text() == JIRA_CSV
    assert "Cannot write" in cli("bugs", "missing.csv", "-o", tmp_path, code=2).stderr
    with pytest.raises(DormantError, match="no file acme/app"):
        bugs("acme/app")


def test_importing_sources_does_not_import_httpx():
    code = "import sys, dormant.trackers.sources; print('httpx' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
