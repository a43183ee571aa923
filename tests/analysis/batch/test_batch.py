"""Joint scans, plans and reports of several repositories."""

import json
from dataclasses import replace

import pytest

import dormant
from tests.repos import Repo, generate_python_source

REPOSITORY_NAMES = ("a-app", "b-app", "no-fixes")


@pytest.fixture
def repos(tmp_path):
    """The paths of three repositories with 12, 2 and no fixes. The first two share a name."""
    paths = []
    for directory, fix_count in [("a/app", 12), ("b/app", 2), ("no-fixes", 0)]:
        repo = Repo(tmp_path / directory)
        files = {f"m{index}.py": generate_python_source(f"m{index}", 150) for index in range(4)}
        repo.commit("Start", files)
        for index in range(1, fix_count + 1):
            repo.edit("Fix a crash", "m0.py", f"m0_{index} =", f"m0_x{index} =", days=30)
        paths.append(repo.path)
    return paths


@pytest.mark.parametrize("order", ["risk", "effort"])
def test_joint_scan_preserves_risks_and_order_within_each_repository(repos, order):
    files = dormant.scan(repos, order=order).files
    for name, repo in zip(REPOSITORY_NAMES, repos, strict=True):
        repo_files = [replace(file, repository=None) for file in files if file.repository == name]
        assert repo_files == list(dormant.scan(repo, order=order).files)
    assert (files[0].repository, files[0].path) == ("a-app", "m0.py")
    if order == "risk":
        risks = [file.risk for file in files]
        assert risks == sorted(risks, reverse=True)
    assert dormant.scan(repos, order=order, top=5).files == files[:5]


def test_joint_plan_spends_one_budget_on_all_repositories(repos):
    def list_risks(passages):
        return [(passage.path, passage.start, passage.risk) for passage in passages]

    all_passages = dormant.plan(repos, budget="100%").passages
    assert sum(passage.bug_share for passage in all_passages) == pytest.approx(1, abs=0.01)
    for name, repo in zip(REPOSITORY_NAMES, repos, strict=True):
        repo_passages = [passage for passage in all_passages if passage.repository == name]
        assert list_risks(repo_passages) == list_risks(dormant.plan(repo, budget="100%").passages)

    plan = dormant.plan(repos, budget=200)
    assert plan.passages == all_passages[: len(plan.passages)]
    line_counts = [summary.lines for summary in plan.summary.repositories]
    total_line_count = sum(passage.end - passage.start + 1 for passage in plan.passages)
    assert 140 < sum(line_counts) == total_line_count <= 200
    assert line_counts[0] > line_counts[2]


def test_parallel_scan_of_list_file_skips_invalid_and_duplicate_entries(repos, cli, tmp_path):
    entries = (
        "# A comment",
        "a/app",
        "missing",
        "b/app/",
        "a/app/.git",
        "no-fixes/docs",
        "file://me:hunter2@/nowhere",
        "no-fixes",
    )
    (tmp_path / "no-fixes/docs").mkdir()
    (tmp_path / "repos.txt").write_text("\r\n".join(entries))
    process = cli("scan", tmp_path / "repos.txt", "--format", "json")
    document = json.loads(process.stdout)
    assert sorted(document["summary"]["failed"]) == ["missing", "nowhere"]
    assert "The repository missing was skipped" in process.stderr
    assert "hunter2" not in process.stdout + process.stderr
    expected = [(file.repository, file.path, file.risk) for file in dormant.scan(repos).files]
    assert [
        (file["repository"], file["path"], file["risk"]) for file in document["files"]
    ] == expected


def test_each_format_identifies_the_repository(repos, cli, tmp_path):
    assert "a-app/m0.py:" in cli("plan", *repos).stdout
    assert "`a-app/m0.py:" in cli("plan", *repos, "--format", "markdown").stdout
    assert cli("scan", *repos, "--format", "csv").stdout.startswith("repository,path,")
    editor_lines = cli("plan", *repos, "--format", "lines", cwd=tmp_path).stdout.splitlines()
    assert editor_lines
    assert all((tmp_path / line.partition(":")[0]).is_file() for line in editor_lines)
    assert "only one repository" in cli("plan", *repos, "--format", "sarif", code=2).stderr


def test_joint_report_shows_all_repositories_on_one_page(repos, visit, tmp_path):
    report = dormant.report([*repos, tmp_path / "missing"], tmp_path / "page.html")
    assert list(report.summary.failed) == ["missing"]
    assert str(tmp_path) not in report.html
    page = visit(tmp_path / "page.html")
    passages = dormant.plan(repos).passages
    expected_paths = [f"{passage.repository}/{passage.path}" for passage in passages]
    assert page.locator("#plan .path").all_text_contents() == expected_paths
    assert page.locator("#treemap > *").count() == 3
    assert page.locator("#backtest .repository").count() == 3
    page.click("#plan .path")
    assert "12 past bugs" in page.inner_text("dialog")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"bugs": "bugs.csv"}, "One tracker"), ({"coverage": "lcov.info"}, "only one repository")],
)
def test_option_for_single_repository_is_rejected(repos, options, message):
    with pytest.raises(dormant.DormantError, match=message):
        dormant.plan(repos, **options)


def test_failure_of_all_repositories_is_an_error(tmp_path):
    with pytest.raises(dormant.DormantError, match=r"No repository could be.*not a directory"):
        dormant.scan([tmp_path / "missing", tmp_path / "also-missing"])
