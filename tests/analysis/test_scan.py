"""The ranking of files: its independence from later data, its backtest and its output."""

import json
import os
import pty
import subprocess
import sys

import msgspec
import numpy as np
import pytest

import dormant
from dormant.analysis.context import get_analysis_context
from dormant.analysis.scan_backtest import backtest_scan
from dormant.analysis.workspace import open_history
from dormant.models.file_model import load_pretrained_file_model
from dormant.models.logistic import find_best_threshold
from tests.analysis.helpers import clone_at_revision, list_imported_modules
from tests.repos import generate_python_source


def list_paths(scan):
    return [file.path for file in scan.files]


@pytest.mark.parametrize("rev", ["v1.2.0", "v1.8.0", "v1.14.0"])
def test_scan_at_past_revision_equals_scan_of_truncated_clone(demo, tmp_path, rev):
    truncated_clone = clone_at_revision(demo, rev, tmp_path / demo.name)
    assert dormant.scan(demo, rev=rev) == dormant.scan(truncated_clone)


def test_later_merges_tags_and_ignore_lists_do_not_affect_past_scan(repo):
    files = {"a.py": generate_python_source("a"), "b.py": generate_python_source("b")}
    root_commit = repo.commit("Start", files)
    repo.branch("merged-later")
    repo.edit("Fix crash", "b.py", "b_1 =", "b_one =")
    repo.switch("main")
    style_commit = repo.commit("Requote", {"a.py": files["a.py"].replace("'", '"')}, days=40)
    scanned_commit = repo.edit("Fix overflow", "a.py", "a_2 =", "a_two =", days=40)
    expected = dormant.scan(repo)

    repo.merge("merged-later")
    repo.commit(
        "Lists", {".git-blame-ignore-revs": style_commit, ".mailmap": "B <ada@example.org>"}
    )
    repo.branch("stable", root_commit)
    repo.edit("Fix leak", "b.py", "b_5 =", "b_five =")
    repo.tag("v0.1")
    assert dormant.scan(repo, rev=scanned_commit) == expected
    assert expected.summary.fixes == 1


def test_backtest_predictions_equal_scans_at_past_releases(demo):
    with open_history(demo, exclude_future_tags=True) as history:
        predictions = get_analysis_context(history).predict_past_releases()
    assert len(predictions) == 4
    for snapshot, prediction in predictions:
        past_scan = dormant.scan(demo, rev=snapshot.release.name)
        expected_risks = {file.path: file.risk for file in past_scan.files}
        paths = [revision.path for revision in snapshot.revisions]
        assert dict(zip(paths, prediction.risk, strict=True)) == expected_risks


def test_evaluate_reports_the_same_scores_as_scan_backtest(demo):
    with open_history(demo, exclude_future_tags=True) as history:
        results = backtest_scan(get_analysis_context(history))
    auc_pr_by_release = {result.release: result.auc_pr for result in results}
    scores = dormant.evaluate(demo).scores
    assert {score.fold for score in scores} == set(auc_pr_by_release)
    assert len(auc_pr_by_release) == 4
    for score in scores:
        if score.ranking != "smallest-first":
            ranking = score.ranking.replace("default", "dormant")
            assert score.measures["auc_pr"] == pytest.approx(auc_pr_by_release[score.fold][ranking])


def test_trained_default_model_predicts_the_risks_of_scan(demo, tmp_path):
    expected_rows = [(file.path, file.risk, file.flagged) for file in dormant.scan(demo).files]
    table_path, model_path = tmp_path / "table.csv", tmp_path / "model.json"
    dormant.mine_dataset(demo).save(table_path)
    for source in (demo, table_path):
        dormant.train(source).save(model_path)
        assert dormant.predict(model_path, demo).rows() == expected_rows

    # A row's risk does not depend on which other rows are predicted with it.
    table = dormant.read_table(table_path)
    sample_risks = dormant.predict(model_path, table[::7])["risk"]
    assert sample_risks.equals(dormant.predict(model_path, table)["risk"][::7])


def test_release_features_do_not_change_when_history_grows(demo):
    def load_features(rev):
        with open_history(demo, {"rev": rev}, exclude_future_tags=True) as history:
            snapshots = get_analysis_context(history).load_snapshots(history.get_releases()[:7])
        return [list(snapshot.columns.values()) for snapshot in snapshots]

    assert np.array_equal(load_features("v1.6.0"), load_features(None))


def test_track_record_discloses_that_prior_was_trained_on_repository(demo):
    with open_history(demo) as history:
        root_id = history.get_commits()[0].id
    prior = msgspec.structs.replace(load_pretrained_file_model(), repositories={"demo": root_id})
    assert "training data includes this" in dormant.scan(demo, prior=prior).summary.track_record
    assert "training data includes" not in dormant.scan(demo).summary.track_record


def test_often_fixed_file_ranks_above_similar_file_and_cites_its_fixes(repo):
    files = {
        "stable.py": generate_python_source("x", 30),
        "buggy.py": generate_python_source("y", 30),
    }
    repo.commit("Start", files)
    for index in range(4):
        repo.edit("Rename", "stable.py", f"x_{index} =", f"z_{index} =", days=10)
        repo.edit(f"Fix crash {index}", "buggy.py", f"y_{index} =", f"z_{index} =", days=10)
    buggy_file, stable_file = dormant.scan(repo).files
    assert (buggy_file.path, buggy_file.flagged, stable_file.flagged) == ("buggy.py", True, False)
    assert 0 < stable_file.risk < buggy_file.risk < 1
    assert buggy_file.reasons[0] == "the file was fixed 4 times in the last year"


def test_repository_without_fixes_is_ranked_by_size_with_a_note(repo):
    files = {
        "small.py": generate_python_source("a", 3),
        "large.py": generate_python_source("b", 300),
    }
    repo.commit("Start", files | {"empty.py": ""})
    scan = dormant.scan(repo)
    assert list_paths(scan) == ["large.py", "small.py", "empty.py"]
    assert all(file.reasons for file in scan.files)
    assert "uses only size and activity" in " ".join(scan.summary.notes)
    assert "too short for a backtest" in scan.summary.track_record


def test_only_source_files_are_ranked_unless_others_are_included(repo):
    paths = ["src/a.py", "tests/test_a.py", "vendor/x.py", "poetry.lock"]
    source = generate_python_source("a")
    repo.commit("Start", dict.fromkeys(paths, source))
    repo.commit("Fix crash", dict.fromkeys(paths, source.replace("a_1 ", "b ")))
    scan = dormant.scan(repo)
    assert list_paths(scan) == ["src/a.py"]
    assert scan.summary.skipped == {"tests": 1, "vendored": 1, "not source code": 1}
    assert list_paths(dormant.scan(repo, include="tests/")) == ["tests/test_a.py"]


def test_effort_order_ranks_short_file_above_long_file_with_equal_fixes(repo):
    files = {
        "long.py": generate_python_source("a", 600),
        "short.py": generate_python_source("b", 30),
    }
    repo.commit("Start", files)
    for index in range(3):
        repo.edit("Fix crash", "short.py", f"b_{index} =", f"other_{index} =")
        repo.edit("Fix leak", "long.py", f"a_{index} =", f"other_{index} =")
    assert dormant.scan(repo, order="risk").files[0].path == "long.py"
    assert dormant.scan(repo, order="effort").files[0].path == "short.py"


def test_flag_threshold_is_stable_when_two_thresholds_are_equally_good():
    def count_flagged(middle_risk):
        risks = np.repeat([0.9, middle_risk, 0.1], [20, 40, 20]) + np.linspace(0.01, 0, 80)
        return (risks >= find_best_threshold(risks)).sum()

    assert abs(count_flagged(0.49) - count_flagged(0.51)) <= 4
    assert count_flagged(0.1) < 25 < 55 < count_flagged(0.9)


def test_json_lists_every_file_unless_top_is_given(demo, cli):
    full_scan = json.loads(cli("scan", demo, "--format", "json").stdout)
    top_scan = json.loads(cli("scan", demo, "--format", "json", "--top", 3).stdout)
    assert len(full_scan["files"]) == full_scan["summary"]["files"] == 14
    assert top_scan == full_scan | {"files": full_scan["files"][:3]}
    assert set(full_scan["files"][0]) >= {"path", "risk", "flagged", "reasons"}


def test_table_fits_terminal_of_eighty_columns(repo):
    repo.commit("Start", {f"module/{'package/' * 12}name.py": generate_python_source("a")})
    controller_fd, terminal_fd = pty.openpty()
    command = [sys.executable, "-m", "dormant", "scan", repo]
    subprocess.run(command, stdout=terminal_fd, env=os.environ | {"COLUMNS": "80"}, check=True)
    output = os.read(controller_fd, 10_000).decode()
    assert max(map(len, output.splitlines())) <= 80
    assert "module/…/package/" in output


def test_scan_imports_no_heavy_library_and_cached_scan_not_even_numpy(demo):
    modules = list_imported_modules("scan", demo)
    assert "numpy" in modules
    assert not {"sklearn", "scipy", "polars", "altair", "httpx"} & modules
    assert "numpy" not in list_imported_modules("scan", demo)
