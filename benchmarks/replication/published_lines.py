"""Measure the plan's recall of Wattanakriengkrai et al.'s defective lines, in 20% of all lines.

As in their study, all Java files are ranked, including tests. A published line counts only if the
release has the same text at that position. A comment line is not ranked, so it counts as missed.
"""

import argparse
import csv
import logging
import subprocess
from pathlib import Path

import numpy as np

from dormant.analysis.context import get_analysis_context
from dormant.analysis.plan.passages import PassageTable
from dormant.analysis.workspace import open_history
from dormant.evaluation.measures import compute_recall_curve

EFFORT_FRACTION = 0.2

LineLocation = tuple[str, int]  # A path and a zero-based line index.


def read_published_lines(csv_path: Path) -> dict[LineLocation, str]:
    """Return the source text of each defective line in one of the authors' files."""
    rows = csv.DictReader(csv_path.read_text(encoding="latin-1").splitlines())
    return {(row["File"], int(row["Line_number"]) - 1): row["SRC"] for row in rows}


def match_lines(
    clone: Path, rev: str, published_lines: dict[LineLocation, str]
) -> set[LineLocation]:
    """Return the published lines whose text equals that in `rev`, apart from whitespace."""
    lines_by_path = {
        path: read_file_lines(clone, rev, path) for path in {path for path, _ in published_lines}
    }
    return {
        (path, index)
        for (path, index), text in published_lines.items()
        if index < len(lines_by_path[path]) and lines_by_path[path][index].split() == text.split()
    }


def read_file_lines(clone: Path, rev: str, path: str) -> list[str]:
    """Return the lines of `path` in `rev`. A missing file has one empty line."""
    process = subprocess.run(["git", "-C", clone, "show", f"{rev}:{path}"], capture_output=True)
    return process.stdout.decode(errors="replace").split("\n")


def compute_recalls(clone: Path, rev: str, defective_lines: set[LineLocation]) -> list[float]:
    """Return the recall when lines are ranked by the plan, by recency, and by their file's risk."""
    with open_history(clone, {"rev": rev, "include": ["*.java"]}, recent=True) as history:
        context = get_analysis_context(history)
        lines, revisions = context.load_line_inputs(), context.load_file_inputs().revisions
        positions = zip(lines.file_indexes.tolist(), lines.rows["number"].tolist(), strict=True)
        is_defective = np.array(
            [
                (revisions[file_index].path, line_index) in defective_lines
                for file_index, line_index in positions
            ]
        )
        passages = PassageTable(history, context.score_code())
        risks_by_revision = {file.revision: file.risk for file in context.rank_files()}
    passage_lengths = passages.stop_rows - passages.start_rows
    line_scores_by_ranking = (
        passages.compute_density(passages.fix_fractions).repeat(passage_lengths),
        -lines.age_years,
        lines.broadcast_from_files([risks_by_revision[revision] for revision in revisions]),
    )
    # The curve is relative to the ranked defective lines, so it is rescaled to all of them.
    return [
        compute_recall_curve(is_defective, line_scores, 1, [EFFORT_FRACTION])[0]
        * is_defective.sum()
        / len(defective_lines)
        for line_scores in line_scores_by_ranking
    ]


def main() -> None:
    """Print the published lines, matched lines and three recalls of each release, and a summary."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--release", nargs=3, metavar=("CLONE", "TAG", "CSV"), action="append", required=True
    )
    logging.disable(logging.WARNING)
    recalls_by_release = []
    for clone, tag, csv_path in parser.parse_args().release:
        published_lines = read_published_lines(Path(csv_path))
        defective_lines = match_lines(Path(clone), tag, published_lines)
        recalls = compute_recalls(Path(clone), tag, defective_lines)
        recalls_by_release.append(recalls)
        cells = [tag, f"{len(published_lines):,}", f"{len(defective_lines):,}"]
        cells += (f"{recall:.0%}" for recall in recalls)
        print(f"| {' | '.join(cells)} |", flush=True)
    means, medians = np.mean(recalls_by_release, axis=0), np.median(recalls_by_release, axis=0)
    print("Mean", means.round(3), "median", medians.round(3))


if __name__ == "__main__":
    main()
