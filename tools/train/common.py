"""What the training scripts share: pinned clones, sampling of old history, and weight files.

A repository list is a CSV file with the columns `repository` (OWNER/NAME) and `commit`. Training
reads each repository as of that commit, so a newer clone gives the same weights.
"""

import argparse
import csv
import json
import logging
import random
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression

from dormant.analysis.context import AnalysisContext
from dormant.analysis.workspace import open_history
from dormant.common.arrays import BoolArray, FloatArray
from dormant.common.dates import SECONDS_PER_DAY
from dormant.common.errors import DormantError
from dormant.evaluation.schedule import MATURE_DAYS
from dormant.git.repository import open_repository
from dormant.history.contents import iter_blob_texts
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.releases import Release, sample_periodically

Result = TypeVar("Result")

REPOSITORY_LIST_PATH = Path(__file__).with_name("repositories.csv")
TRAINING_COMMITS_KEY = "training_commits"  # In a weight file: each repository's pinned commit.
COMMIT_ID_PATTERN = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
MIN_RELEASE_GAP_DAYS = 30
MIN_TOKEN_COEFFICIENT = 0.02  # A token whose coefficient is closer to 0 is not stored.
_MIN_STANDARD_DEVIATION = 1e-5  # Less variation than this is a rounding error.
_MATURE_SECONDS = MATURE_DAYS * SECONDS_PER_DAY
# The parts of camelCase and snake_case identifiers, and single punctuation characters.
_TOKEN_PATTERN = re.compile(rb"[A-Z]*[a-z]+|[A-Z]+|[!-/:-@[-^`{-~]")
# The tokenizer maps every digit to 0, so these represent all numbers of up to four digits.
_NUMBER_TOKENS = {"0", "00", "000", "0000"}


@dataclass(frozen=True)
class PinnedClone:
    """A local clone of a listed repository, and the commit as of which it is read."""

    name: str  # OWNER/NAME
    path: Path
    commit_id: str

    @contextmanager
    def open_history(self) -> Iterator[History]:
        """Yield the history as of `commit_id`, without later commits and their release tags."""
        with _suppress_warnings(), open_history(self.path, {"rev": self.commit_id}) as history:
            yield history


@contextmanager
def _suppress_warnings() -> Iterator[None]:
    """Disable the log messages about individual repositories, which would bury the results."""
    previous_level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(previous_level)


def create_argument_parser(
    description: str | None, default_list_path: Path | None = REPOSITORY_LIST_PATH
) -> argparse.ArgumentParser:
    """Return a parser for the directory of clones, `--list` and `--jobs`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clones", type=Path, help="a directory with a clone at each OWNER/NAME")
    parser.add_argument(
        "--list", type=Path, default=default_list_path, help="the CSV file of repositories"
    )
    parser.add_argument(
        "--jobs", type=int, default=-1, help="the number of workers (default: one for each core)"
    )
    return parser


def add_output_argument(parser: argparse.ArgumentParser, package_path: Path) -> None:
    """Add `--output`, whose default is the package's own weight file at `package_path`."""
    parser.add_argument(
        "--output",
        type=Path,
        default=package_path,
        help="the weight file to write (default: the one in the package)",
    )


def read_repository_list(path: Path = REPOSITORY_LIST_PATH) -> list[dict[str, str]]:
    """Return the rows of the CSV file at `path`, each keyed by column name."""
    return list(csv.DictReader(path.read_text().splitlines()))


def locate_clones(
    clones_directory: Path, rows: Iterable[Mapping[str, str]], *, allow_unpinned: bool = False
) -> list[PinnedClone]:
    """Return the clone for each row of a repository list. Exit if one lacks its pinned commit.

    A row without a commit is an error, unless `allow_unpinned` pins it to the clone's HEAD.
    """
    clones = []
    for row in rows:
        name, pinned_id = row["repository"], row.get("commit")
        if not COMMIT_ID_PATTERN.fullmatch(pinned_id or "") and (pinned_id or not allow_unpinned):
            raise SystemExit(
                f"The column `commit` must hold a full commit id for {name}, got {pinned_id!r}."
            )
        path = clones_directory / name
        try:
            commit_id = open_repository(path).resolve_commit(pinned_id or None)
        except DormantError as error:
            raise SystemExit(
                f"Cannot read {name} at commit {pinned_id or 'HEAD'} from {path}. Clone the"
                f" repository there, or fetch that commit. Cause: {error}"
            ) from error
        clones.append(PinnedClone(name, path, commit_id))
    return clones


def map_clones(
    function: Callable[[PinnedClone], Result], clones: Iterable[PinnedClone], jobs: int
) -> list[Result]:
    """Return `function(clone)` for each of `clones` in order, computed by `jobs` processes."""
    return list(Parallel(jobs)(delayed(function)(clone) for clone in clones))


def write_weight_file(
    path: Path, model: msgspec.Struct, clones: Iterable[PinnedClone], indent: int = 1
) -> None:
    """Write `model` as JSON, with the commits of the `clones` that it was trained on."""
    document = msgspec.to_builtins(model)
    document[TRAINING_COMMITS_KEY] = {clone.name: clone.commit_id for clone in clones}
    path.write_text(json.dumps(document, indent=indent) + "\n")


def select_mature_releases(context: AnalysisContext, max_count: int) -> list[Release]:
    """Return up to `max_count` mature releases that are spread evenly over the history.

    They are at least `MIN_RELEASE_GAP_DAYS` apart, and the oldest is first.
    """
    max_date = context.ledger.observed_until - _MATURE_SECONDS
    spaced_releases = sample_periodically(
        context.history.get_releases(), MIN_RELEASE_GAP_DAYS, MIN_RELEASE_GAP_DAYS
    )
    mature_releases = [release for release in spaced_releases if release.date <= max_date]
    positions = np.linspace(0, len(mature_releases) - 1, min(max_count, len(mature_releases)))
    return [mature_releases[round(position)] for position in positions]


def select_mature_commits(history: History) -> list[Commit]:
    """Return the non-merge commits that edit code and reached the main line two years ago or more.

    The order is random with a fixed seed, so any prefix is a reproducible sample.
    """
    max_date = history.get_last_commit_date() - _MATURE_SECONDS
    ancestry_index = history.get_ancestry_index()
    commits = [
        commit
        for commit in history.get_commits()
        if len(commit.parents) == 1 and ancestry_index.is_merged(commit, max_date)
    ]
    random.Random(0).shuffle(commits)
    edited_revisions = history.load_edited_revisions()
    return [commit for commit in commits if edited_revisions[commit.index]]


def read_token_texts(history: History, blob_ids: set[str]) -> set[str]:
    """Return the lower-case tokens that occur in the blobs.

    The features hold only hashes of tokens. These texts give the hashes names in a weight file.
    """
    tokens: set[bytes] = set()
    for _, text in iter_blob_texts(history.objects, history.objects.read_sizes(blob_ids)):
        tokens.update(_TOKEN_PATTERN.findall(text))
    return {token.decode().lower() for token in tokens} | _NUMBER_TOKENS


def to_feature_scales(standard_deviations: FloatArray) -> FloatArray:
    """Return the divisors that standardise the features, with 1 for a feature that is constant."""
    return np.where(standard_deviations > _MIN_STANDARD_DEVIATION, standard_deviations, 1)


def stack_features(features: Mapping[str, FloatArray | float]) -> FloatArray:
    """Return a matrix with a column for each of `features`, in which a scalar is repeated."""
    return np.column_stack(np.broadcast_arrays(*features.values()))


def fit_calibration(
    matrices: Sequence[FloatArray],
    labels: Sequence[BoolArray],
    sample_weights: Sequence[FloatArray],
    inverse_penalty: float,
) -> FloatArray:
    """Return the coefficients of a logistic regression on the concatenated rows of all releases.

    It has no intercept of its own, because the calibration features include a constant.
    """
    regression = LogisticRegression(
        C=inverse_penalty, fit_intercept=False, solver="newton-cholesky"
    )
    regression.fit(np.concatenate(matrices), np.concatenate(labels), np.concatenate(sample_weights))
    return np.asarray(regression.coef_[0])


def name_coefficients(names: Iterable[str], coefficients: FloatArray) -> dict[str, float]:
    """Return `coefficients` by name, rounded to the four decimals that a weight file stores."""
    return dict(zip(names, coefficients.round(4).tolist(), strict=True))
