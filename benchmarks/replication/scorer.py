"""Compare `dormant score` with repository-scorer, in their values and in their cost.

A cell has the form "Dormant / repository-scorer". It is bold if the two give different verdicts.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.speed.timing import DORMANT_COMMAND, time_command, use_cold_cache

# repository-scorer's name for each criterion. The issue frequency requires GitHub, and is omitted.
PEER_NAMES = {
    "iac_ratio": "iac_ratio",
    "core_contributors": "core_contributors",
    "continuous_integration": "has_ci",
    "comment_ratio": "comments_ratio",
    "commit_frequency": "commit_frequency",
    "license": "has_license",
    "lines_of_code": "repository_size",
}
PEER_SCRIPT = """
import json, sys
from reposcorer.scorer import score_repository

clone, output, *names = sys.argv[1:]
scores = score_repository(clone, "github", "x/x", **{f"calculate_{name}": True for name in names})
json.dump(scores, open(output, "w"))
"""


def compare_scores(peer_python: str, repo: str) -> list[str]:
    """Run both tools on a new clone of `repo`, and return the cells of its table row."""
    with use_cold_cache() as environment, tempfile.TemporaryDirectory() as directory:
        clone, output = Path(directory, "clone"), Path(directory, "output.json")
        subprocess.run(["git", "clone", "-qs", repo, clone], check=True)
        arguments = "score", clone, "--offline", "--format=json", "-o", output
        cost = time_command(*DORMANT_COMMAND, *arguments, env=environment)
        criteria = json.loads(output.read_text())["criteria"]
        peer_cost = time_command(
            peer_python, "-c", PEER_SCRIPT, clone, output, *PEER_NAMES.values()
        )
        peer_values = json.loads(output.read_text())
    results_by_name = {result["criterion"]: result for result in criteria}
    cells = []
    for name, peer_name in PEER_NAMES.items():
        result, peer_value = results_by_name[name], peer_values[peer_name]
        cell = " / ".join(f"{round(value, 2):,g}" for value in (result["value"], peer_value))
        has_same_verdict = (peer_value >= result["threshold"]) == (result["verdict"] == "pass")
        cells.append(cell if has_same_verdict else f"**{cell}**")
    return [
        *cells,
        f"{cost.cpu_seconds:.2f} / {peer_cost.cpu_seconds:.2f}",
        f"{peer_cost.seconds / cost.seconds:.1f}x",
        f"{cost.peak_megabytes:.0f} / {peer_cost.peak_megabytes:.0f}",
    ]


def main() -> None:
    """Print a Markdown table with one row for each repository."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="A Python that has repository-scorer.")
    parser.add_argument("repos", nargs="+", metavar="REPO")
    arguments = parser.parse_args()
    header = ["Repository", *PEER_NAMES, "CPU s", "Speed", "MB"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for repo in arguments.repos:
        print(f"| {' | '.join([repo, *compare_scores(arguments.python, repo)])} |", flush=True)


if __name__ == "__main__":
    main()
