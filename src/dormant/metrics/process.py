"""Process metrics: what the commits in the window of one release did to a file."""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from dormant.metrics.base import IAC_PAPER, Metric, MetricFamily, compute_mean

SNORING_PAPER = "Ahluwalia et al."
# A contributor with less than this fraction of all contributors' lines is a minor contributor.
MINOR_CONTRIBUTOR_FRACTION = 0.05


class WindowSummary(NamedTuple):
    """The properties of a window that all its files share."""

    duration_days: float
    max_change_set_size: int  # A change set is the files of any kind that one commit changed.
    mean_change_set_size: float


class DiffSize(NamedTuple):
    """The size of one commit's diff of one file."""

    added_count: int
    deleted_count: int
    hunk_count: int


_EMPTY_DIFF = DiffSize(0, 0, 0)


class WindowRevision(NamedTuple):
    """One commit's change to the content of one file."""

    author_id: int | None  # None for a bot.
    age_days: float  # The time from the commit to the release.
    change_set_size: int
    fix_fingerprint: int | None  # Equal for copies of one fix, and None if the commit is no fix.
    diff_size: DiffSize | None  # None if the old or the new content could not be read.


class ProcessInputs:
    """The revisions of one file in a window, as the series that the process metrics aggregate."""

    def __init__(self, window: WindowSummary, revisions: Sequence[WindowRevision]) -> None:
        self.window = window
        self.revisions = revisions
        self.change_set_sizes = [revision.change_set_size for revision in revisions]
        self.has_all_diffs = all(revision.diff_size for revision in revisions)
        diffs = [revision.diff_size or _EMPTY_DIFF for revision in revisions]
        self.added_counts = [diff.added_count for diff in diffs]
        self.deleted_counts = [diff.deleted_count for diff in diffs]
        self.sorted_hunk_counts = sorted(diff.hunk_count for diff in diffs)
        self.churn_counts = [diff.added_count - diff.deleted_count for diff in diffs]
        self.touched_counts = [diff.added_count + diff.deleted_count for diff in diffs]
        lines_by_author: Counter[int] = Counter()
        for revision, touched_count in zip(revisions, self.touched_counts, strict=True):
            if revision.author_id is not None:
                lines_by_author[revision.author_id] += touched_count
        # For each human author, the number of lines that they added or deleted.
        self.contributor_line_counts = list(lines_by_author.values())


def _define_diff_metric(
    metric_id: str,
    definition: str,
    compute: Callable[[ProcessInputs], float],
    *,
    is_integer: bool = True,
) -> Metric[ProcessInputs]:
    """Return a metric that is missing if one of the file's diffs could not be read."""
    return Metric(
        metric_id,
        definition,
        lambda inputs: compute(inputs) if inputs.has_all_diffs else None,
        is_integer=is_integer,
    )


def _define_aggregate_metrics(
    metric_ids: tuple[str, str, str],
    quantity: str,
    get_series: Callable[[ProcessInputs], list[int]],
    define_metric: Callable[..., Metric[ProcessInputs]] = _define_diff_metric,
) -> tuple[Metric[ProcessInputs], ...]:
    """Return metrics for the sum, maximum and mean of a series, with `metric_ids` in that order.

    `quantity` describes one value of the series, as a noun phrase for the definitions.
    """
    sum_id, max_id, mean_id = metric_ids
    return (
        define_metric(
            sum_id,
            f"The sum, over all revisions, of {quantity}.",
            lambda inputs: sum(get_series(inputs)),
        ),
        define_metric(
            max_id,
            f"The maximum, over all revisions, of {quantity}.",
            lambda inputs: max(get_series(inputs), default=0),
        ),
        define_metric(
            mean_id,
            f"The mean, over all revisions, of {quantity}.",
            lambda inputs: compute_mean(get_series(inputs)),
            is_integer=False,
        ),
    )


def _count_minor_contributors(inputs: ProcessInputs) -> int:
    threshold = MINOR_CONTRIBUTOR_FRACTION * sum(inputs.contributor_line_counts)
    return sum(line_count < threshold for line_count in inputs.contributor_line_counts)


def _compute_top_contributor_percentage(inputs: ProcessInputs) -> float:
    line_counts = inputs.contributor_line_counts
    return 100 * max(line_counts, default=0) / (sum(line_counts) or 1)


def _compute_median_hunks(inputs: ProcessInputs) -> float:
    count = len(inputs.sorted_hunk_counts)
    middle_values = inputs.sorted_hunk_counts[(count - 1) // 2 : count // 2 + 1]
    return compute_mean(middle_values)


def _count_distinct_fixes(inputs: ProcessInputs) -> int:
    return len({revision.fix_fingerprint for revision in inputs.revisions} - {None})


def _compute_weighted_age(inputs: ProcessInputs) -> float:
    weighted_ages = (
        revision.age_days * touched_count
        for revision, touched_count in zip(inputs.revisions, inputs.touched_counts, strict=True)
    )
    return sum(weighted_ages) / (sum(inputs.touched_counts) or 1)


_BOTH_PAPERS_FAMILY: MetricFamily[ProcessInputs] = MetricFamily(
    title="Process, in both papers",
    description=(
        "`dormant mine` computes these metrics over the [window](datasets.md#windows) of a "
        "release. A *revision* is a commit in the window, other than a merge, that changed the "
        "file's content. Table 5 is the list of metrics in the snoring paper by Ahluwalia et al."
    ),
    source=f"{IAC_PAPER}; {SNORING_PAPER}",
    sets=("process", "snoring"),
    metrics=(
        Metric(
            "commits_count",
            "The number of revisions. This is NR in Table 5.",
            lambda inputs: len(inputs.revisions),
        ),
        Metric(
            "contributors_count",
            "The number of authors of the revisions, excluding bots. This is Nauth in Table 5.",
            lambda inputs: len(inputs.contributor_line_counts),
        ),
        *_define_aggregate_metrics(
            ("additions", "additions_max", "additions_avg"),
            "the number of lines added",
            attrgetter("added_counts"),
        ),
        *_define_aggregate_metrics(
            ("code_churn_count", "code_churn_max", "code_churn_avg"),
            "the churn, which is lines added minus lines deleted",
            attrgetter("churn_counts"),
        ),
    ),
)
_IAC_FAMILY: MetricFamily[ProcessInputs] = MetricFamily(
    title="Process, in the IaC paper",
    description=(
        "The lines of a contributor are those that their revisions added or deleted. The two "
        "`change_set_` metrics describe the whole window, so they are equal for all files of a "
        "release."
    ),
    source=IAC_PAPER,
    sets=("process",),
    metrics=(
        *_define_aggregate_metrics(
            ("deletions", "deletions_max", "deletions_avg"),
            "the number of lines deleted",
            attrgetter("deleted_counts"),
        ),
        _define_diff_metric(
            "minor_contributors_count",
            "The number of contributors who have less than 5% of all contributors' lines.",
            _count_minor_contributors,
        ),
        _define_diff_metric(
            "highest_contributor_experience",
            "The percentage of all contributors' lines that belongs to the largest contributor.",
            _compute_top_contributor_percentage,
            is_integer=False,
        ),
        _define_diff_metric(
            "hunks_median",
            "The median, over all revisions, of the number of separate runs of changed lines.",
            _compute_median_hunks,
            is_integer=False,
        ),
        Metric(
            "change_set_max",
            "The maximum number of files that one commit in the window changed.",
            lambda inputs: inputs.window.max_change_set_size,
        ),
        Metric(
            "change_set_avg",
            "The mean number of files that a commit in the window changed.",
            lambda inputs: inputs.window.mean_change_set_size,
            is_integer=False,
        ),
    ),
)
_SNORING_FAMILY: MetricFamily[ProcessInputs] = MetricFamily(
    title="Process, in the snoring paper",
    description=(
        "Together with the process metrics that both papers use, and with `lines_code` as Size, "
        "these are the 16 metrics of Table 5 in the snoring paper."
    ),
    source=SNORING_PAPER,
    sets=("snoring",),
    metrics=(
        _define_diff_metric(
            "fixes_count",
            "The number of revisions that were known at the release to fix a bug. Copies of one "
            "fix count once. This is Nfix in Table 5.",
            _count_distinct_fixes,
        ),
        _define_diff_metric(
            "lines_touched",
            "The sum, over all revisions, of lines added plus lines deleted.",
            lambda inputs: sum(inputs.touched_counts),
        ),
        *_define_aggregate_metrics(
            ("file_change_set_size", "file_change_set_max", "file_change_set_avg"),
            "the number of files in the commit, including this one",
            attrgetter("change_set_sizes"),
            define_metric=Metric,
        ),
        Metric(
            "age",
            "The number of days since the predecessor, or since the first commit if there is none.",
            lambda inputs: inputs.window.duration_days,
            is_integer=False,
        ),
        _define_diff_metric(
            "weighted_age",
            "The mean age of the revisions at the release, in days, weighted by lines touched.",
            _compute_weighted_age,
            is_integer=False,
        ),
    ),
)
PROCESS_FAMILIES = (_BOTH_PAPERS_FAMILY, _IAC_FAMILY, _SNORING_FAMILY)
