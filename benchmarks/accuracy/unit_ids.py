"""Measure how often a function has the same id at an earlier release and at HEAD.

Only functions whose path and name are the same at both revisions are compared.

    python -m benchmarks.accuracy.unit_ids REPO...
"""

import argparse
from collections import Counter

import dormant

MAX_FILES = 20  # The riskiest files are compared, because they change the most.
RELEASE_DISTANCE = 20  # The earlier release is this many from the end, or else the first.


def get_function_ids(project: dormant.Project, path: str, rev: str | None) -> dict[str, str]:
    """Return by name the id of each function in `path` at `rev` that has a unique name."""
    units = [
        unit for unit in project.explain(path, rev=rev).units if "(anonymous)" not in unit.name
    ]
    name_counts = Counter(unit.name for unit in units)
    return {
        unit.name: unit.id
        for unit in units
        if unit.kind == "function" and name_counts[unit.name] == 1
    }


def compare_function_ids(repo: str) -> list[bool]:
    """Return for each function that exists at both revisions whether its id is unchanged."""
    is_unchanged = []
    with dormant.Project(repo) as project:
        old_commit = project.releases()[-RELEASE_DISTANCE:][0].commit
        old_paths = {file.path for file in project.scan(rev=old_commit).files}
        paths = [file.path for file in project.scan().files if file.path in old_paths]
        for path in paths[:MAX_FILES]:
            old_ids = get_function_ids(project, path, old_commit)
            new_ids = get_function_ids(project, path, None)
            is_unchanged += [old_ids[name] == new_ids[name] for name in old_ids.keys() & new_ids]
    return is_unchanged


def main() -> None:
    """Print one Markdown row per repository: the functions, and the fraction with the same id."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+")
    for repo in parser.parse_args().repos:
        is_unchanged = compare_function_ids(repo)
        fraction = sum(is_unchanged) / len(is_unchanged)
        print(f"| {repo} | {len(is_unchanged):,} | {fraction:.1%} |", flush=True)


if __name__ == "__main__":
    main()
