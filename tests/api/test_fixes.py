"""The output of `dormant fixes`."""

import json

from tests.labels.helpers import commit_line_change, commit_modules, write_tracker_export


def test_json_lists_fixes_and_summary_goes_to_standard_error(repo, cli):
    commit_modules(repo, "a")
    fix_commit = commit_line_change(repo, "ABC-1, ABC-9: close the socket", "a")
    bugs = write_tracker_export(repo, "ABC-1,,,7.7", "ABC-2")
    result = cli("fixes", repo, "--bugs", bugs, "--format", "json")
    assert json.loads(result.stdout) == [
        {
            "commit": fix_commit,
            "issues": ["ABC-1"],
            "evidence": "tracker: names ABC-1",
            "known_at": "2015-01-03T12:00:00Z",
            "subject": "ABC-1, ABC-9: close the socket",
            "files": ["a.py"],
            "confidence": 1,
        }
    ]
    assert "link rate 50%" in result.stderr
    assert "matched no release: 7.7" in result.stderr


def test_tables_list_fixes_and_rejections_without_escape_sequences(repo, cli):
    commit_modules(repo, "a")
    fix_commit = commit_line_change(repo, "Fix \x1b[2Jcrash", "a")
    typo_commit = commit_line_change(repo, "Fix typo", "a")
    table = cli("fixes", repo).stdout
    assert fix_commit[:10] in table
    assert "\x1b" not in table
    assert f"{typo_commit[:10]}  a chore  Fix typo" in cli("fixes", repo, "--rejected").stdout


def test_empty_result_warns_with_cause(repo, cli):
    commit_modules(repo, "a")
    assert "fix_patterns" in cli("fixes", repo).stderr
    assert "No file" in cli("fixes", repo, "--include", "*.go").stderr
