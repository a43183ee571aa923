"""Compare `dormant metrics` with ansiblemetrics: the agreement on each metric, and the run time.

python -m benchmarks.replication.ansible_metrics --peer PEER_PYTHON REPO...
"""

import argparse
import json
import random
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks.speed.timing import DORMANT_COMMAND, time_command
from dormant.languages.selection.file_selection import FileSelection
from dormant.metrics.base import MetricValues

# It takes the path of its JSON output and the files to measure. A file that it fails on gets null.
PEER_SCRIPT = """
import json, sys
from ansiblemetrics.metrics_extractor import extract_all

values_by_path = {}
for path in sys.argv[2:]:
    try:
        values_by_path[path] = extract_all(open(path, encoding="utf-8").read())
    except Exception:
        values_by_path[path] = None
json.dump(values_by_path, open(sys.argv[1], "w"))
"""
# The peer rounds these metrics, so a difference up to this size counts as equal.
TOLERANCES_BY_METRIC = {"text_entropy": 0.00501, "avg_play_size": 0.5, "avg_task_size": 0.5}


def run_git(repo: str, *arguments: str) -> bytes:
    """Return the standard output of a git command in `repo`. Raise if it fails."""
    return subprocess.run(["git", "-C", repo, *arguments], capture_output=True, check=True).stdout


def list_regular_files(repo: str) -> list[str]:
    """Return the paths at HEAD, without symbolic links and submodules."""
    entries = run_git(repo, "ls-tree", "-rz", "HEAD").decode(errors="replace").split("\0")
    return [entry.partition("\t")[2] for entry in entries if entry.startswith("100")]


def iter_shuffled_ansible_files(repos: list[str]) -> Iterator[tuple[int, str, bytes]]:
    """Yield the repository index, path and content of the Ansible files, in a seeded order."""
    selection = FileSelection(languages=["ansible"])
    candidates = [
        (repo_index, path)
        for repo_index, repo in enumerate(repos)
        for path in list_regular_files(repo)
        if not selection.get_path_exclusion(path)
    ]
    random.Random(0).shuffle(candidates)
    for repo_index, path in candidates:
        text = run_git(repos[repo_index], "show", f"HEAD:{path}")
        if not selection.get_content_exclusion(path, text):
            yield repo_index, path, text


def write_sample(repos: list[str], file_count: int, output_directory: Path) -> list[Path]:
    """Write a sample of `file_count` Ansible files under `output_directory`, and return them."""
    sample_paths = []
    for repo_index, path, text in islice(iter_shuffled_ansible_files(repos), file_count):
        sample_path = output_directory / str(repo_index) / path
        sample_path.parent.mkdir(parents=True, exist_ok=True)
        sample_path.write_bytes(text)
        sample_paths.append(sample_path)
    return sample_paths


def print_agreement(
    dormant_values: dict[str, MetricValues], peer_values: dict[str, MetricValues | None]
) -> None:
    """Print a Markdown table of the agreement on each metric. Both arguments are keyed by path."""
    common_paths = [path for path in dormant_values if peer_values[path]]
    dormant_failure_count = sum(None in values.values() for values in dormant_values.values())
    peer_failure_count = len(dormant_values) - len(common_paths)
    print(
        f"{len(dormant_values)} files; the peer fails on {peer_failure_count},"
        f" Dormant on {dormant_failure_count}"
    )
    print("| Metric | Equal | Dormant higher | Dormant lower |\n|---|---|---|---|")
    for metric_id in dormant_values[common_paths[0]]:
        differences = [
            dormant_values[path][metric_id] - peer_values[path][metric_id] for path in common_paths
        ]
        tolerance = TOLERANCES_BY_METRIC.get(metric_id, 0)
        higher_count = sum(difference > tolerance for difference in differences)
        lower_count = sum(difference < -tolerance for difference in differences)
        equal_fraction = 1 - (higher_count + lower_count) / len(common_paths)
        print(f"| `{metric_id}` | {equal_fraction:.1%} | {higher_count} | {lower_count} |")


def main() -> None:
    """Run both tools as separate processes on one sample, and print the comparison."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+")
    parser.add_argument("--peer", required=True, help="A Python that has ansiblemetrics.")
    parser.add_argument("--files", type=int, default=1000, help="The size of the sample.")
    parser.add_argument(
        "--keep", type=Path, help="A directory in which to keep the sample and both results."
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = arguments.keep or Path(temporary_directory)
        sample_paths = write_sample(arguments.repos, arguments.files, output_directory)
        dormant_path, peer_path = output_directory / "dormant.json", output_directory / "peer.json"
        peer_cost = time_command(arguments.peer, "-c", PEER_SCRIPT, peer_path, *sample_paths)
        flags = ("--metrics=ansible", "--format=json", "-o", dormant_path)
        dormant_cost = time_command(*DORMANT_COMMAND, "metrics", *flags, *sample_paths)
        dormant_values = {
            file["path"]: file["metrics"] for file in json.loads(dormant_path.read_text())
        }
        print_agreement(dormant_values, json.loads(peer_path.read_text()))
    print(f"ansiblemetrics: {peer_cost}\ndormant: {dormant_cost}")
    print(
        f"{peer_cost.seconds / dormant_cost.seconds:.0f}x wall,"
        f" {peer_cost.cpu_seconds / dormant_cost.cpu_seconds:.0f}x CPU"
    )


if __name__ == "__main__":
    main()
