"""Time every offline command and its Python function with a cold cache, relative to `git log`."""

import argparse
import csv
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.timing import (
    DORMANT_COMMAND,
    ResourceUsage,
    read_dormant_json,
    time_command,
    use_cold_cache,
)


class Case(NamedTuple):
    """One command, and the equivalent call of the library."""

    command: str
    arguments: list[object]
    function_call: str  # Python source, to follow "dormant."


def iter_repository_cases(repo: str, directory: Path) -> Iterator[Case]:
    """Yield the cases that read `repo`, and write their input files to `directory`."""
    riskiest_path = read_dormant_json("scan", repo)["files"][0]["path"]
    fix_ids = [fix["commit"] for fix in read_dormant_json("fixes", repo)]
    fix_id, fix_range = fix_ids[-1], f"{fix_ids[-1]}~..{fix_ids[-1]}"
    work_tree, bug_export = str(directory / "tree"), str(directory / "bugs.csv")
    time_command("git", "clone", "-q", "--shared", repo, work_tree)
    with Path(bug_export).open("w", newline="") as file:
        rows = ([f"BUG-{number}", commit] for number, commit in enumerate(fix_ids, start=1))
        csv.writer(file).writerows([["key", "commits"], *rows])

    for command in ("plan", "scan", "releases", "fixes", "files", "dormancy", "trend"):
        yield Case(command, [repo], f"{command}({repo!r})")
    yield Case("explain", [riskiest_path, "--repo", repo], f"explain({riskiest_path!r}, {repo!r})")
    yield Case(
        "report",
        [repo, "-o", directory / "report-command.html"],
        f"report({repo!r}, '{directory}/report-function.html')",
    )
    yield Case("review", [fix_range, "--repo", repo], f"review({fix_range!r}, {repo!r})")
    yield Case("affected", [fix_id, "--repo", repo], f"affected({fix_id!r}, {repo!r})")
    yield Case(
        "audit",
        ["sample", repo, "-o", directory / "audit-command.html"],
        f"audit_sample({repo!r}, '{directory}/audit-function.html')",
    )
    yield Case("szz", [repo, fix_id], f"szz({repo!r}, {fix_id!r})")
    yield Case("bugs", [bug_export], f"bugs({bug_export!r})")
    yield Case("metrics", [work_tree], f"measure({work_tree!r})")
    yield Case("score", [repo, "--offline"], f"score({repo!r}, offline=True)")


def iter_dataset_cases(repo: str, directory: Path) -> Iterator[Case]:
    """Yield the cases that build and use data sets. Each needs the output of earlier ones."""
    table, model = str(directory / "table.parquet"), str(directory / "model.json")
    repository_list = directory / "list.txt"
    repository_list.write_text(f"{repo}\n")
    yield Case("mine", [repo, "-o", table], f"mine({repo!r})")
    yield Case("train", [table, "-o", model], f"train({table!r})")
    yield Case("predict", [model, table], f"predict({model!r}, {table!r})")
    yield Case("evaluate", [table], f"evaluate({table!r})")
    yield Case(
        "study",
        ["snoring", table, "--learner=naive-bayes", "--max-snoring=0.5", "-o", directory / "study"],
        f"study_snoring({table!r}, learners=['naive-bayes'], max_snoring=0.5)",
    )
    yield Case(
        "corpus",
        [repository_list, "--no-filter", "--offline", "-o", directory / "corpus-command"],
        f"build_corpus('{repository_list}', '{directory}/corpus-function', filter=False,"
        " offline=True)",
    )


def time_cold_command(*command: object) -> ResourceUsage:
    """Time `command` with an empty cache."""
    with use_cold_cache() as env:
        return time_command(*command, env=env)


def measure_repository(repo: str) -> dict[str, str]:
    """Return the table cell of each command for `repo`."""
    git_usage = time_command("git", "-C", repo, "log", "-p", "-U0", "-M", "HEAD", "--tags")
    cells = {"git log -p": f"{git_usage.seconds:.2f} s"}
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        for case in (*iter_repository_cases(repo, directory), *iter_dataset_cases(repo, directory)):
            command_usage = time_cold_command(*DORMANT_COMMAND, case.command, *case.arguments)
            program = f"import dormant; dormant.{case.function_call}"
            function_usage = time_cold_command(sys.executable, "-c", program)
            cells[case.command] = (
                f"{command_usage.seconds:.1f} s ({command_usage.seconds / git_usage.seconds:.1f}x),"
                f" {function_usage.seconds:.1f} s, {command_usage.peak_megabytes:,.0f} MB"
            )
            print(repo, case.command, cells[case.command], file=sys.stderr)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", help="the repositories, one for each table column")
    columns = [measure_repository(repo) for repo in parser.parse_args().repos]
    for command in columns[0]:
        print(f"| `{command}` |", " | ".join(column[command] for column in columns), "|")


if __name__ == "__main__":
    main()
