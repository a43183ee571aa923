"""The ten criteria of `dormant score`, and the statistics behind them."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from dormant.api.score import score
from dormant.common.errors import DormantError
from dormant.research.corpus.criteria import resolve_thresholds
from dormant.research.corpus.statistics import LICENSE_PATH
from tests.research.corpus.helpers import format_ansible_tasks
from tests.trackers import servers

serve, retry_delays = servers.serve, servers.retry_delays
BOB, BOT = ("Bob", "bob@example.org"), ("dependabot[bot]", "bot@example.org")
HISTORY_MONTHS = 61 / 30.4375


@pytest.fixture
def engineered_repo(repo):
    """A repository that passes every criterion. Its commits span 61 days, until 10 days ago."""
    repo.now = datetime.now(UTC) - timedelta(days=72, hours=1)
    files = {
        "tasks/main.yml": "---\n# One\n# Two\n\n" + format_ansible_tasks("a", 50),
        "templates/a.conf.j2": "{{ a }}\n",
        "library/tool.py": "# Three\nx = 1\ny = 2\n",
        "vendor/big.py": "z = 1\n" * 500,
        ".gitlab-ci.yml": "test:\n  script: make\n",
        "compose.yml": "services:\n  a:\n    image: a\n",
        "COPYING": "Free\n",
        "logo.png": b"\0",
    }
    repo.commit("Start", files)
    repo.tag("v1.0", "v1.0.0", "v2.0rc1", "nightly")
    for author in (BOB, BOB, BOT, BOT, ("Ada", "ada@home.example.org")):
        repo.commit("More", author=author)
    repo.commit("Last", days=56)
    repo.tag("v1.1")
    return repo


def get_values(result):
    return {criterion.criterion: criterion.value for criterion in result.criteria}


def test_each_criterion_has_the_expected_value(engineered_repo):
    result = score(engineered_repo)
    assert get_values(result) == {
        "push_events": 10,
        "releases": 2,
        "iac_ratio": 2 / 8,
        "core_contributors": 2,  # Ada made 3 of the 5 commits that are not by a bot.
        "continuous_integration": 1,
        "comment_ratio": 3 / 105,
        "commit_frequency": pytest.approx(7 / HISTORY_MONTHS),
        "issue_frequency": None,
        "license": 1,
        "lines_of_code": 102,
    }
    assert result.passed and result.criteria[7].verdict == "unknown"


def test_single_commit_fails_every_measurable_criterion(repo):
    repo.commit("Start", {"notes.txt": "a\n"})
    other_criteria = [
        result.criterion for result in score(repo).criteria if result.verdict != "fail"
    ]
    assert other_criteria == ["issue_frequency"]


def test_commit_that_only_a_tag_reaches_changes_only_the_release_count(engineered_repo):
    original_values = get_values(score(engineered_repo))
    engineered_repo.branch("side", "v1.0")
    engineered_repo.commit("Backport", author=("Cy", "cy@example.org"))
    engineered_repo.tag("v1.0.1")
    engineered_repo.switch("main")
    assert get_values(score(engineered_repo)) == original_values | {"releases": 3}


def test_command_applies_threshold_flags(engineered_repo, cli):
    assignments = ("releases=3", "IaC-ratio=25%", "push_events=9", "lines_of_code=off")
    options = [f"--threshold={assignment}" for assignment in assignments]
    result = json.loads(cli("score", engineered_repo, *options, "--format", "json").stdout)
    outcomes = {
        item["criterion"]: (item["threshold"], item["verdict"]) for item in result["criteria"]
    }
    assert not result["passed"] and len(outcomes) == 10
    assert outcomes["releases"] == (3, "fail") and outcomes["push_events"] == (9, "fail")
    assert outcomes["iac_ratio"] == (0.25, "pass") and outcomes["lines_of_code"] == (None, "pass")
    assert "GitLab CI" in cli("score", engineered_repo).stdout


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"licence": 1}, "Did you mean 'license'"),
        ({"releases": "two"}, "must be a non-negative number"),
        ({"releases": "nan"}, "must be a non-negative number"),
        ({"releases": -1}, "must be a non-negative number"),
        ({"iac_ratio": 10}, "write 10%"),
    ],
)
def test_invalid_threshold_is_rejected(overrides, expected_message):
    with pytest.raises(DormantError, match=expected_message):
        resolve_thresholds(overrides)


@pytest.mark.parametrize(
    ("path", "service"),
    [
        (".github/workflows/test.yaml", "GitHub Actions"),
        (".circleci/config.yml", "CircleCI"),
        ("zuul.d/jobs.yaml", "Zuul"),
        (".azure-pipelines/azure-pipelines.yml", "Azure Pipelines"),
        ("ci/Jenkinsfile", "Jenkins"),
        (".woodpecker/build.yml", "Woodpecker"),
        (".ci/jobs/main.yml", "a CI that runs .ci/"),
        (".github/workflows/README.md", None),
        (".github/dependabot.yml", None),
        ("roles/vendored/.travis.yml", None),
    ],
)
def test_ci_service_is_detected_by_its_configuration_path(repo, path, service):
    repo.commit("Start", {path: "a: 1\n"})
    result = score(repo).criteria[4]
    assert result.criterion == "continuous_integration"
    if service:
        assert (result.verdict, result.detail) == ("pass", service)
    else:
        assert result.value == 0


@pytest.mark.parametrize("path", ["LICENCE.md", "MIT-LICENSE", "LICENSES/MIT.txt", "UNLICENSE"])
def test_license_file_is_detected_unless_vendored(path):
    assert LICENSE_PATH.fullmatch(path) and not LICENSE_PATH.fullmatch(f"vendor/a/{path}")


def test_issue_frequency_comes_from_github_and_is_unknown_on_failure(
    engineered_repo, serve, retry_delays, monkeypatch, caplog
):
    server = servers.serve_github(serve, monkeypatch, (), [servers.make_repository_node(1)])
    engineered_repo.git("remote", "add", "origin", f"{server.url}/acme/ansible-1.git")
    assert get_values(score(engineered_repo))["issue_frequency"] == pytest.approx(
        (9 + 4) / HISTORY_MONTHS
    )
    assert get_values(score(engineered_repo, offline=True))["issue_frequency"] is None
    engineered_repo.git("remote", "set-url", "origin", f"{server.url}/acme/missing")
    assert score(engineered_repo).passed and "issue frequency is unknown" in caplog.text
