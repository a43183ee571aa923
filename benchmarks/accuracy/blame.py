"""Measure how often Dormant's blame names the same commit for a line as `git blame`.

The tracking of moved and reformatted lines is turned off, because `git blame` does not do that.
"""

import argparse
import random
import re

from dormant.analysis.workspace import open_history
from dormant.history.blame import BlameTracker


def measure_agreement(repo: str, sample_size: int) -> str:
    """Return a line with the fraction of lines that agree, in a seeded sample of selected files."""
    with open_history(repo) as history:
        head_tree = history.load_tree(history.get_head_release())
        selected_revisions = [
            revision for revision in head_tree if not history.get_exclusion_reason(revision.path)
        ]
        sample = random.Random(0).sample(
            selected_revisions, min(sample_size, len(selected_revisions))
        )
        tracker = BlameTracker(
            history.get_commits(), history.load_edited_revisions(), follow_carried_lines=False
        )
        agreeing_count = line_count = 0
        for revision, blame in tracker.iter_blame(sample):
            git_output = history.objects.run_git(
                "blame", "-ls", "--root", history.head_id, "--", revision.path
            )
            expected_ids = re.findall(rb"(?m)^[0-9a-f]+", git_output)
            for entry, expected_id in zip(blame, expected_ids, strict=True):
                agreeing_count += tracker.get_origin_commit(entry).id.encode() == expected_id
            line_count += len(blame)
    agreement = agreeing_count / line_count
    return f"{repo}: {agreement:.2%} of {line_count:,} lines in {len(sample)} files"


def main() -> None:
    """Print the agreement for each repository on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", help="paths or URLs of repositories")
    parser.add_argument("--sample", type=int, default=150, help="number of files per repository")
    arguments = parser.parse_args()
    for repo in arguments.repos:
        print(measure_agreement(repo, arguments.sample))


if __name__ == "__main__":
    main()
