"""Compare SZZ with the origins that Dalla Palma et al. validated, ignoring the fixes' messages.

python -m benchmarks.accuracy.szz_judged CLONES ORACLE.csv
"""

import argparse
import csv
import logging
from collections import Counter
from enum import StrEnum
from pathlib import Path

import dormant


class Outcome(StrEnum):
    """How Dormant's origins of a file relate to the origin that the paper's tool reported."""

    SAME_ORIGIN = "same origin"
    OTHER_ORIGIN = "another origin"
    NO_CODE_CHANGE = "no code change"


def compare_origin(clone: Path, row: dict[str, str]) -> Outcome:
    """Return the outcome for one `row` of the oracle."""
    [result] = dormant.szz(clone, row["fix"], rev=row["fix"], ignore_message=True)
    origins = [
        origin for file in result.files if file.path == row["path"] for origin in file.origins
    ]
    if row["origin"] in origins:
        return Outcome.SAME_ORIGIN
    return Outcome.OTHER_ORIGIN if origins else Outcome.NO_CODE_CHANGE


def main() -> None:
    """Print the count of each outcome, for the correct and for the incorrect origins."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="A directory with a clone at each OWNER/NAME.")
    parser.add_argument(
        "oracle", type=Path, help="A CSV file with repo, path, fix, origin and is_correct."
    )
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    counts = Counter(
        (row["is_correct"], compare_origin(arguments.clones / row["repo"], row))
        for row in csv.DictReader(arguments.oracle.read_text().splitlines())
    )
    for is_correct in "true", "false":
        print(is_correct, {outcome.value: counts[is_correct, outcome] for outcome in Outcome})


if __name__ == "__main__":
    main()
