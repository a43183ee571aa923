"""The features of the line model, and the metrics that expose them in a table of lines.

Each feature has one value for every line of code in a release. The keys of `LINE_FEATURES` name
the coefficients in the model's weight file. Constants that are added before a logarithm keep it
finite.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dormant.common.arrays import FloatArray
from dormant.common.dates import SECONDS_PER_DAY, SECONDS_PER_YEAR
from dormant.metrics.base import DORMANT_SOURCE, Metric, MetricFamily
from dormant.metrics.lines.code import CAPTION_LINE, CONDITION_LINE, IMPORT_STATEMENT_LINE
from dormant.metrics.lines.inputs import LineBatch, LineFeatureInputs
from dormant.metrics.lines.terms import LineFeature
from dormant.metrics.lines.tokens import BucketValues
from dormant.metrics.risk.features import (
    compute_event_weights,
    compute_group_indexes,
    compute_main_language_feature,
    compute_not_metadata_feature,
)
from dormant.metrics.risk.inputs import FileFeatureInputs

_SHORT_HALF_LIFE_YEARS = 0.5
_LONG_HALF_LIFE_YEARS = 3


def compute_activity_features(file_inputs: FileFeatureInputs) -> dict[str, float]:
    """Return by name the repository-wide features that predict the total number of future fixes."""
    changes = file_inputs.changes
    change_weights = changes.compute_decay_weights(_SHORT_HALF_LIFE_YEARS) / changes.sizes
    amounts = {
        "fixes_lately": _count_decayed_fixes(file_inputs, _SHORT_HALF_LIFE_YEARS).sum(),
        "fixes_faded": _count_decayed_fixes(file_inputs, _LONG_HALF_LIFE_YEARS).sum(),
        "commits_lately": change_weights.sum(),
        "lines": file_inputs.line_counts.sum(),
    }
    return {name: float(np.log(amount + 0.5)) for name, amount in amounts.items()}


def _compute_log(values: NDArray[np.number[Any]], offset: float = 0) -> FloatArray:
    """Return log(`values` + `offset`) in single precision, which is faster and precise enough."""
    logarithms: FloatArray = np.log(values + offset, dtype=np.float32)
    return logarithms


def _find_block_headers(lines: LineBatch) -> FloatArray:
    """Flag the first line of a function or task: it follows a gap and precedes a deeper line."""
    precedes_deeper_line = np.diff(lines.rows["indent"].astype(int), append=0) > 0
    follows_gap = np.diff(lines.rows["number"], prepend=-2) != 1
    return np.asarray(precedes_deeper_line & follows_gap)


def _compute_relative_nesting(lines: LineBatch) -> FloatArray:
    indents = lines.rows["indent"] + 2.0
    return _compute_log(indents / lines.compute_moving_average(indents, radius=30))


def _compute_log_unigram_counts(lines: LineFeatureInputs) -> BucketValues:
    return np.log1p(lines.unigrams.counts)


def _compute_bigram_rarity(lines: LineFeatureInputs) -> FloatArray:
    # The offset removes nearly all of a bigram's own occurrence from its count.
    return -_compute_log(lines.bigrams.counts.clip(1), offset=-0.9)


def _count_commit_lines(lines: LineBatch, *, is_whole_file: bool) -> FloatArray:
    """Return the log count of the lines from each line's commit in its run, or in its file."""
    run_keys, run_lengths = lines.commit_runs
    if not is_whole_file:
        return _compute_log(run_lengths).repeat(run_lengths)
    _, key_indexes = np.unique(run_keys, return_inverse=True)
    return _compute_log(np.bincount(key_indexes, run_lengths))[key_indexes].repeat(run_lengths)


def _count_decayed_fixes(file_inputs: FileFeatureInputs, half_life_years: float) -> FloatArray:
    """Return the decayed fixes of each file, with each fix divided among the files it repaired."""
    fixes = file_inputs.fixes
    return fixes.sum_by_file(fixes.compute_decay_weights(half_life_years) / fixes.sizes)


def _compute_file_fixes(lines: LineFeatureInputs, half_life_years: float) -> FloatArray:
    fix_counts = _count_decayed_fixes(lines.file_inputs, half_life_years)
    return np.log(fix_counts + 0.1)


def _compute_directory_fix_density(lines: LineFeatureInputs) -> FloatArray:
    directory_indexes = compute_group_indexes(
        [revision.path.rpartition("/")[0] for revision in lines.file_inputs.revisions]
    )
    file_fix_counts = _count_decayed_fixes(lines.file_inputs, _LONG_HALF_LIFE_YEARS)
    fix_counts = np.bincount(directory_indexes, file_fix_counts)
    line_counts = np.bincount(directory_indexes, lines.file_line_counts)
    fixes_per_line = (fix_counts + 0.2) / (line_counts + 30)
    return np.log(fixes_per_line)[directory_indexes]


def _compute_file_commits(lines: LineFeatureInputs) -> FloatArray:
    changes = lines.file_inputs.changes
    commit_counts = changes.sum_by_file(compute_event_weights(changes, half_life_years=1))
    return np.log(commit_counts + 0.1)


def _compute_file_age(lines: LineFeatureInputs) -> FloatArray:
    file_inputs, changes = lines.file_inputs, lines.file_inputs.changes
    age_years = np.zeros(changes.file_count)
    age_years[file_inputs.boundary_file_indexes] = file_inputs.repository_age_years
    np.maximum.at(age_years, changes.file_indexes, changes.age_years)
    return np.log(age_years + 0.1)


def _compute_file_comment_fraction(lines: LineFeatureInputs) -> FloatArray:
    commented_rows = np.flatnonzero(lines.rows["after_comment"])
    commented_counts = np.diff(np.searchsorted(commented_rows, lines.file_offsets))
    fractions = commented_counts / lines.file_line_counts.clip(1)
    return np.asarray(np.log(fractions + 0.03))


def _compute_local_recency(lines: LineBatch, radius: int) -> FloatArray:
    line_weights = lines.release_lines.recency_weights.take(lines.commit_indexes)
    return _compute_log(lines.compute_moving_average(line_weights, radius), offset=0.01)


LINE_FEATURES = {
    # The code of the line.
    "width": LineFeature(
        "The number of characters of code in the line.",
        by_line=lambda lines: _compute_log(lines.rows["width"]),
    ),
    "long": LineFeature(
        "The number of characters of code in the line, or 40 if there are fewer.",
        by_line=lambda lines: _compute_log(lines.rows["width"].clip(40)),
    ),
    "symbols": LineFeature(
        "The number of operators and opening parentheses in the line.",
        by_line=lambda lines: _compute_log(lines.rows["symbols"], offset=1),
    ),
    "condition": LineFeature(
        "1 if the line starts a condition or a loop, otherwise 0.",
        by_line=lambda lines: lines.rows["kind"] == CONDITION_LINE,
    ),
    "caption": LineFeature(
        "1 if the line holds the name of a task or a description, otherwise 0.",
        by_line=lambda lines: lines.rows["kind"] == CAPTION_LINE,
    ),
    "import": LineFeature(
        "1 if the line is part of an import statement, otherwise 0.",
        by_line=lambda lines: lines.rows["kind"] == IMPORT_STATEMENT_LINE,
    ),
    "opens": LineFeature(
        "1 if the line follows a blank or comment line and starts an indented block, otherwise 0.",
        by_line=_find_block_headers,
    ),
    "nesting": LineFeature(
        "The ratio of the line's indentation to the mean indentation within 30 lines of it.",
        by_line=_compute_relative_nesting,
    ),
    "after_comment": LineFeature(
        "1 if the previous line is a comment, otherwise 0.",
        by_line=lambda lines: lines.rows["after_comment"],
    ),
    "conditions_near": LineFeature(
        "The fraction of conditions among the 25 lines centred on the line.",
        by_line=lambda lines: lines.compute_moving_average(
            lines.rows["kind"] == CONDITION_LINE, radius=12
        ),
    ),
    # The code of the line, compared with all other code in the release.
    "copies": LineFeature(
        "The number of times that the same line occurs in the release.",
        by_line=lambda lines: _compute_log(lines.release_lines.copy_counts[lines.row_slice]),
    ),
    "common_words": LineFeature(
        "The mean frequency of the line's tokens in the release.",
        by_unigram=_compute_log_unigram_counts,
    ),
    "surprise": LineFeature(
        "The mean improbability of each token after the previous token, in the release's code.",
        by_unigram=_compute_log_unigram_counts,
        by_bigram=_compute_bigram_rarity,
    ),
    "fixed_words": LineFeature(
        "The mean over-representation of the line's tokens in the lines that fixes wrote.",
        by_unigram=lambda lines: lines.compute_log_lift(lines.unigrams, lines.fix_recency_weights),
    ),
    "fixed_pairs": LineFeature(
        "The mean over-representation of the line's token pairs in the lines that fixes wrote.",
        by_bigram=lambda lines: lines.compute_log_lift(lines.bigrams, lines.fix_recency_weights),
    ),
    "young_pairs": LineFeature(
        "The mean over-representation of the line's token pairs in recently written lines.",
        by_bigram=lambda lines: lines.compute_log_lift(lines.bigrams, lines.recency_weights),
    ),
    # The commits that wrote the line and its neighbours.
    "just_written": LineFeature(
        "A weight that is 1 for a new line and has a half-life of 37 days.",
        by_commit=lambda lines: 0.5 ** (lines.file_inputs.commits.age_years * 10),
    ),
    "age": LineFeature(
        "The time since the line was written, in years.",
        by_commit=lambda lines: np.log(lines.file_inputs.commits.age_years + 0.1),
    ),
    "by_fix": LineFeature(
        "1 if a known fix wrote the line, otherwise 0.",
        by_commit=lambda lines: lines.file_inputs.commits.is_fix.astype(float),
    ),
    "run": LineFeature(
        "The length of the run of consecutive lines, including this one, that its commit wrote.",
        by_line=lambda lines: _count_commit_lines(lines, is_whole_file=False),
    ),
    "commit_in_file": LineFeature(
        "The number of surviving lines that the line's commit wrote in the same file.",
        by_line=lambda lines: _count_commit_lines(lines, is_whole_file=True),
    ),
    "commit_lines": LineFeature(
        "The number of surviving lines that the line's commit wrote in all files.",
        by_commit=lambda lines: np.log1p(lines.surviving_line_counts),
    ),
    "commit_files": LineFeature(
        "The number of files that the line's commit changed.",
        by_commit=lambda lines: np.log1p(lines.file_inputs.commits.file_counts),
    ),
    "heat_beside": LineFeature(
        "The mean recency of the 7 lines centred on the line. Lines of large commits weigh less.",
        by_line=lambda lines: _compute_local_recency(lines, radius=3),
    ),
    "heat_near": LineFeature(
        "The mean recency of the 25 lines centred on the line. Lines of large commits weigh less.",
        by_line=lambda lines: _compute_local_recency(lines, radius=12),
    ),
    # The file and the directory of the line.
    "file_lines": LineFeature(
        "The number of lines of code in the file.",
        by_file=lambda lines: np.log1p(lines.file_line_counts),
    ),
    "file_age": LineFeature(
        "The time since the file's first commit, in years.",
        by_file=_compute_file_age,
    ),
    "file_comments": LineFeature(
        "The fraction of the file's lines of code that follow a comment.",
        by_file=_compute_file_comment_fraction,
    ),
    "file_commits": LineFeature(
        "The number of commits that changed the file, with a half-life of one year. Commits that "
        "changed many files weigh less.",
        by_file=_compute_file_commits,
    ),
    "file_fixes": LineFeature(
        "The number of bugs that have been fixed in the file.",
        by_file=lambda lines: np.log(lines.file_inputs.fixes.sum_by_file() + 0.5),
    ),
    "file_fixes_lately": LineFeature(
        "The number of the file's fixes, with a half-life of six months. Each fix is divided among "
        "the files that it repaired.",
        by_file=lambda lines: _compute_file_fixes(lines, _SHORT_HALF_LIFE_YEARS),
    ),
    "file_fixes_faded": LineFeature(
        "The same count as `risk_file_fixes_lately`, with a half-life of three years.",
        by_file=lambda lines: _compute_file_fixes(lines, _LONG_HALF_LIFE_YEARS),
    ),
    "folder_fixes": LineFeature(
        "The same count as `risk_file_fixes_faded` for the file's directory, per line of code.",
        by_file=_compute_directory_fix_density,
    ),
    "main_language": LineFeature(
        "1 if the file is in the most common language of the release, otherwise 0.",
        by_file=lambda lines: lines.file_inputs.get_feature(compute_main_language_feature).values,
    ),
    "not_metadata": LineFeature(
        "0 if the file holds Ansible metadata, otherwise 1.",
        by_file=lambda lines: lines.file_inputs.get_feature(compute_not_metadata_feature).values,
    ),
}

LINE_FAMILY: MetricFamily[LineFeatureInputs] = MetricFamily(
    title="Lines",
    description=(
        "These are the columns of [a table of lines](datasets.md#commits-functions-and-lines). The "
        "`risk_` metrics are the inputs of "
        "[the model behind `plan`](how-it-works.md#the-risk-of-a-passage). Their counts, ratios "
        "and ages are natural logarithms, taken after a small constant is added."
    ),
    source=DORMANT_SOURCE,
    sets=("lines",),
    metrics=(
        Metric(
            "characters",
            "The number of characters of code in the line, without white space.",
            lambda lines: lines.rows["width"],
        ),
        Metric(
            "age",
            "The time since the line was written, in days.",
            lambda lines: lines.age_years * SECONDS_PER_YEAR / SECONDS_PER_DAY,
            is_integer=False,
        ),
        *(
            Metric(f"risk_{name}", feature.definition, feature, is_integer=False)
            for name, feature in LINE_FEATURES.items()
        ),
    ),
)
