"""Arguments have the same meaning in every command, and errors name a remedy."""

import json
import pkgutil
import re

import pytest
from rich.cells import cell_len

import dormant
from dormant.analysis.review.rules.registry import RULES_BY_ID
from dormant.cli import commands
from dormant.cli.command_group import COMMANDS_BY_TASK
from dormant.common.errors import DormantError
from dormant.config.settings import parse_settings
from dormant.formats.tables import UNWRAPPED_WIDTH, format_table
from tests.repos import generate_python_source


@pytest.fixture
def two_package_repo(repo):
    files = {
        "a/x.py": generate_python_source("x"),
        "a/test_x.py": generate_python_source("t"),
        "ab/y.py": generate_python_source("y", 30),
    }
    repo.commit("Start", files)
    repo.tag("v1.0")
    repo.edit("Fix crash", "a/x.py", "compute", "count")
    return repo


def test_output_suffix_sets_the_default_format(cli, two_package_repo, tmp_path):
    output_path = tmp_path / "out.JSON"
    cli("scan", two_package_repo, "-o", output_path)
    assert json.loads(output_path.read_text())["summary"]["files"] == 2
    output_path.chmod(0o600)
    cli("fixes", two_package_repo, "-o", output_path, "--format", "csv")
    assert output_path.read_text().startswith("commit,known_at")
    assert output_path.stat().st_mode & 0o777 == 0o600
    assert "does not write html" in cli("releases", two_package_repo, "-o", "a.html", code=2).stderr


def test_dash_output_is_stdout_and_repo_flag_is_accepted(cli, two_package_repo, tmp_path):
    stdout = cli("szz", "HEAD", f"--repo={two_package_repo}", "-o", "-", cwd=tmp_path).stdout
    assert two_package_repo.head[:10] in stdout
    assert not (tmp_path / "-").exists()


def test_under_filters_files_without_changing_risks(two_package_repo, caplog):
    files_by_path = {file.path: file for file in dormant.scan(two_package_repo).files}
    for directory in ("a", "./a/", str(two_package_repo.path / "a")):
        assert dormant.scan(two_package_repo, under=directory, top=1).files == (
            files_by_path["a/x.py"],
        )
    with pytest.raises(DormantError, match="Did you mean 'ab'"):
        dormant.scan(two_package_repo, under="abc")
    with caplog.at_level("INFO"):
        assert len(dormant.scan(two_package_repo.path / "a").files) == 2
    assert "`under=" in caplog.text


@pytest.mark.parametrize(
    ("rev", "expected_hint"),
    [("master", "'main'"), ("1.0", "'v1.0'"), ("2020-01-31", "--before"), ("a..b", "single")],
)
def test_invalid_revision_error_has_a_hint(two_package_repo, rev, expected_hint):
    with pytest.raises(DormantError, match=expected_hint):
        dormant.releases(two_package_repo, rev=rev)


def test_unmatched_pattern_logs_a_warning(two_package_repo, caplog):
    dormant.scan(
        two_package_repo, include=["*.py", "*.rs"], exclude=["ab/", "tset/", "x/y", "!x.py"]
    )
    assert caplog.messages == [
        "'*.rs' matches no file.",
        "'tset/' matches no file.",
        "'x/y' matches no file. A pattern with a slash is relative to the repository root.",
    ]


def test_monorepo_note_suggests_a_working_tag_pattern(repo):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    assert "no tagged release" in dormant.scan(repo).summary.notes[0]
    for index in range(9):
        repo.commit("Release")
        repo.tag(f"@shop/{'web' if index % 2 else 's3-cli'}@1.{index}.0")
    assert '`tags="@shop/s3-cli@*"`' in dormant.scan(repo).summary.notes[0]
    assert len(dormant.releases(repo, tags="@shop/s3-cli@*")) == 5


def test_file_as_repository_deep_nesting_and_percentages(two_package_repo):
    with pytest.raises(DormantError, match="dormant explain"):
        dormant.scan(two_package_repo.path / "a/x.py")
    with pytest.raises(DormantError, match="nested too deeply"):
        parse_settings(b"exclude=" + b"[" * 5000 + b"]" * 5000, "dormant.toml")
    assert dormant.dormancy(two_package_repo, max_share="5%").max_share == 0.05


@pytest.mark.parametrize("text_column_count", [1, 2, 3])
def test_table_wraps_to_the_width_without_losing_text(text_column_count):
    row = ["0123456789", "2020-01-31", *["word " * 20] * (text_column_count - 1), "修复" * 40]
    header = list("abcde"[: len(row)])
    assert len(format_table(header, [row], UNWRAPPED_WIDTH).splitlines()) == 2
    table = format_table(header, [row], 80)
    assert max(map(cell_len, table.splitlines())) <= 80
    assert sorted("".join(table.split())) == sorted("".join(header + row).replace(" ", ""))


def test_help_lists_every_command_module_under_one_task(cli):
    module_names = sorted(module.name for module in pkgutil.iter_modules(commands.__path__))
    assert sorted(name for names in COMMANDS_BY_TASK.values() for name in names) == module_names
    help_text = cli("--help").stdout
    for task, names in COMMANDS_BY_TASK.items():
        section = help_text.partition(f"\n{task}:\n")[2].partition("\n\n")[0]
        assert tuple(re.findall(r"(?m)^  (\w+)", section)) == names


def test_review_help_lists_every_rule(cli):
    help_text = "".join(cli("review", "--help").stdout.split())
    assert [rule_id for rule_id in RULES_BY_ID if rule_id not in help_text] == []


def test_error_for_a_misspelled_path_quotes_it_as_typed(cli, two_package_repo):
    process = cli("explain", "a/xx.py", cwd=two_package_repo, code=2)
    assert "There is no a/xx.py in" in process.stderr
