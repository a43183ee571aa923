"""Measure how often the 16 process metrics equal PyDriller's, and explain each difference.

process_peer.py computes PyDriller's values in several steps, each of which applies one more of
Dormant's rules. The step at which a value starts to agree identifies the rule that explains it.

    python -m benchmarks.replication.process PEER_PYTHON REPO...
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from dormant.analysis.workspace import open_history
from dormant.api.mine import mine
from dormant.metrics.catalogue import list_metric_ids
from dormant.metrics.windows import find_predecessor

PROCESS_METRIC_IDS = list_metric_ids(["process"])
PEER_SCRIPT_PATH = Path(__file__).with_name("process_peer.py")
# PyDriller rounds means to integers, and percentages to two decimal places.
MEAN_TOLERANCE = 0.5
DEFAULT_TOLERANCE = 0.00501

# By metric id: a value for each path, or one value for the whole window.
PeerValues = dict[str, dict[str, float] | float]


def compute_peer_metrics(python: str, repo: str) -> dict[str, dict[str, PeerValues]]:
    """Return PyDriller's values by step and release.

    The first release is omitted, because PyDriller cannot be asked for a window without a start.
    """
    with open_history(repo) as history:
        windows = [
            (release.name, predecessor.commit.id, release.commit.id)
            for release in history.get_releases()
            if (predecessor := find_predecessor(history, release))
        ]
        authors_by_commit = {
            commit.id: None if commit.is_bot else str(commit.author_id)
            for commit in history.get_commits()
        }
    job = json.dumps({"windows": windows, "authors_by_commit": authors_by_commit})
    with tempfile.TemporaryDirectory() as clone_path:
        subprocess.run(["git", "clone", "-qs", "--no-checkout", repo, clone_path], check=True)
        output = subprocess.check_output([python, PEER_SCRIPT_PATH, clone_path], input=job.encode())
    return json.loads(output)


def is_equal_to_peer(row: dict, metric_id: str, values_by_release: dict[str, PeerValues]) -> bool:
    """Return whether a mined `row` has the peer's value of the metric, up to its rounding."""
    peer_value = values_by_release[row["release"]][metric_id]
    if isinstance(peer_value, dict):
        peer_value = peer_value.get(row["path"], 0)
    tolerance = MEAN_TOLERANCE if metric_id.endswith("_avg") else DEFAULT_TOLERANCE
    return abs(row[metric_id] - peer_value) <= tolerance


def print_agreement(python: str, repo: str) -> None:
    """Print the agreement on each metric after each step, and the rows that still differ."""
    values_by_step = compute_peer_metrics(python, repo)
    steps = list(values_by_step.values())
    final_values = steps[-1]
    # A file that neither tool saw change would agree trivially, so it is excluded.
    rows = [
        row
        for row in mine(repo, metrics="process").iter_rows(named=True)
        if row["release"] in final_values
        and (
            row["commits_count"]
            or any(row["path"] in step[row["release"]]["commits_count"] for step in steps)
        )
    ]
    print(f"\n{repo}: {len(rows):,} rows\n| Metric | {' | '.join(values_by_step)} |")
    for metric_id in PROCESS_METRIC_IDS:
        equal_counts = (
            sum(is_equal_to_peer(row, metric_id, step) for row in rows) for step in steps
        )
        cells = " | ".join(f"{count / len(rows):.1%}" for count in equal_counts)
        print(f"| `{metric_id}` | {cells} |")
    for row in rows:
        unequal_ids = [
            metric_id
            for metric_id in PROCESS_METRIC_IDS
            if not is_equal_to_peer(row, metric_id, final_values)
        ]
        if unequal_ids:
            print(f"Still differs: {row['release']} {row['path']}: {', '.join(unequal_ids)}")


def main() -> None:
    """Compare each repository on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="A Python that has PyDriller.")
    parser.add_argument("repos", nargs="+")
    arguments = parser.parse_args()
    for repo in arguments.repos:
        print_agreement(arguments.python, repo)


if __name__ == "__main__":
    main()
