"""Fit the model that recognises bug fixes by their messages and diffs, and write its weight file.

The samples are commits that their own project labelled: by a Jira key, a conventional commit type,
a changelog fragment or a trailer. The text that gives the label away is removed from the message.
Only the repositories of the list whose `set` is "training" are used.
"""

import random
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.labels.fixes.declarations import (
    find_fragment_declarations,
    find_trailer_declaration,
    find_type_declaration,
)
from dormant.labels.fixes.keywords import is_chore
from dormant.labels.fixes.messages import (
    BUG_TRAILER_PATTERN,
    CommitMessage,
    is_revert,
    parse_message,
)
from dormant.labels.fixes.model import (
    FIX_WITH_ISSUE_KEY_FEATURE,
    ISSUE_KEY_FEATURE,
    WEIGHTS_PATH,
    FixModel,
    compute_diff_features,
    extract_features,
)
from dormant.trackers.issue import BugRules
from dormant.trackers.sources import load_tracker_data
from tools.train.common import (
    PinnedClone,
    add_output_argument,
    create_argument_parser,
    locate_clones,
    read_repository_list,
    write_weight_file,
)

FIX_REPOSITORY_LIST_PATH = Path(__file__).with_name("fix_repositories.csv")
MAX_COMMITS = 4000  # for each repository
REPOSITORY_WEIGHT = 1500  # The total weight of one repository's commits.
MAX_COMMIT_WEIGHT = 2  # This limits the weight of a commit in a small repository.
# A Jira label counts double, because the issue was classified independently of the message.
JIRA_WEIGHT_FACTOR = 2
MIN_FEATURE_REPOSITORIES = 8  # A feature that fewer repositories use may be one project's jargon.
# A feature whose effective number of repositories is lower than this is penalised more strongly.
FULL_SCALE_REPOSITORY_COUNT = 20
L2_PENALTY = 10
# The value of a repository's indicator. It is large, so that its coefficient is barely penalised.
REPOSITORY_INDICATOR_VALUE = 3
MIN_WORD_COEFFICIENT = 0.05  # In log odds. A word whose coefficient is closer to 0 is not stored.
CONFIDENCE_THRESHOLD = 0.52
MIN_EVIDENCE_LOG_ODDS = 0.6
TRAILERS_START_TIMESTAMP = 1_388_534_400  # 2014-01-01, by when OpenStack used Closes-Bug trailers.
# A feature with this prefix only controls for a bias of the training data, and is not stored.
_CONTROL_PREFIX = "@"
# Commit types that are not fixes in the listed projects, but that could mean anything elsewhere.
_PROJECT_SPECIFIC_TYPE_PATTERN = re.compile(
    "minor|medium|major|reorg|imp|add|mig|ref|cln|perf|typ|types|meta"
)


@dataclass(frozen=True)
class LabelledCommit:
    """A commit that changes code, with the label that its project gave it."""

    commit: str
    message: CommitMessage  # Without its type, its scope and its bug trailers.
    diff: dict[str, float]  # The result of `compute_diff_features`.
    is_fix: bool


@dataclass(frozen=True)
class LabelSource:
    """One row of the repository list. The field names are its columns."""

    repository: str
    labels: str  # How the project labels commits: "jira", "types", "trailers" or "fragments".
    kind: str  # The kind of code, by which the benchmark groups its results.
    set: str  # "training", or "aside" for a repository that is reserved for testing.
    commit: str

    def locate_clone(self, clones_directory: Path) -> PinnedClone:
        """Return the clone of the repository. Exit if it lacks `commit`."""
        [clone] = locate_clones(clones_directory, [vars(self)])
        return clone


def read_label_sources(path: Path = FIX_REPOSITORY_LIST_PATH) -> list[LabelSource]:
    """Return the rows of the repository list at `path`."""
    return [LabelSource(**row) for row in read_repository_list(path)]


def find_jira_export(jira_directory: Path, source: LabelSource) -> str:
    """Return the path of the file that is named after the repository. Exit if there is none."""
    project_name = source.repository.partition("/")[2]
    for path in jira_directory.glob(f"{project_name}.*"):
        return str(path)
    raise SystemExit(f"{jira_directory} has no {project_name}.csv or {project_name}.json.")


def read_jira_labels(history: History, export_path: str) -> dict[Commit, bool]:
    """Return whether each commit that names an issue names one of the export's fixed bugs.

    Commits from outside the period that the export covers are omitted.
    """
    bugs = load_tracker_data([export_path], BugRules()).bugs
    bug_keys = {bug.key for bug in bugs}
    key_prefix = bugs[0].key.rstrip("0123456789")
    key_pattern = re.compile(rf"\b{key_prefix}\d+\b", re.IGNORECASE)
    labels = {}
    for commit in history.get_commits():
        if len(commit.parents) == 1 and (issue_keys := key_pattern.findall(commit.message)):
            names_bug = not bug_keys.isdisjoint(map(str.upper, issue_keys))
            labels[commit] = names_bug and not is_revert(commit.message)
    if report_dates := [bug.reported_at.timestamp() for bug in bugs if bug.reported_at]:
        start_date, end_date = 0, max(report_dates)
    else:
        # A list of keys has no dates, so the fixes define the period. A few are late backports.
        fix_dates = [commit.date for commit, is_fix in labels.items() if is_fix]
        start_date, end_date = np.quantile(fix_dates, [0.01, 0.98])
    return {
        commit: is_fix for commit, is_fix in labels.items() if start_date <= commit.date < end_date
    }


def read_labelled_commits(
    source: LabelSource, clones_directory: Path, jira_directory: Path
) -> list[LabelledCommit]:
    """Return up to `MAX_COMMITS` random labelled commits that change code.

    Only the first commit with each subject is eligible, because backports repeat a commit.
    """
    with source.locate_clone(clones_directory).open_history() as history:
        if source.labels == "jira":
            labels = read_jira_labels(history, find_jira_export(jira_directory, source))
        else:
            labels = dict(_iter_declared_labels(history, source.labels))
        commits_by_subject: dict[str, LabelledCommit] = {}
        for commit, is_fix in labels.items():
            diff_features = compute_diff_features(history, [commit])
            if not diff_features["files"]:
                continue
            message = parse_message(commit.message)
            body = BUG_TRAILER_PATTERN.sub("", message.body)
            masked_message = replace(message, tags=(), scope="", body=body)
            commits_by_subject.setdefault(
                message.subject, LabelledCommit(commit.id, masked_message, diff_features, is_fix)
            )
    commits = list(commits_by_subject.values())
    return random.Random(0).sample(commits, min(len(commits), MAX_COMMITS))


def train_fix_model(commits_by_source: Mapping[LabelSource, Sequence[LabelledCommit]]) -> FixModel:
    """Return a logistic regression on the words of the messages and the sizes of the diffs.

    During the fit each repository has its own intercept, so that no word can act as a proxy for a
    repository with many fixes.
    """
    sources, feature_rows, labels, weights = [], [], [], []
    for source, commits in commits_by_source.items():
        for commit in commits:
            # Fixed rules classify chores, regardless of how a project labelled them.
            if not is_chore(commit.message.subject):
                sources.append(source)
                feature_rows.append(_extract_training_features(source, commit))
                labels.append(commit.is_fix)
                weights.append(_compute_commit_weight(source, len(commits)))
    scales = _compute_feature_scales(sources, feature_rows, weights)

    vectorizer = DictVectorizer()
    X = vectorizer.fit_transform(
        {name: value * scales[name] for name, value in features.items() if name in scales}
        | {_get_indicator_name(source): REPOSITORY_INDICATOR_VALUE}
        for source, features in zip(sources, feature_rows, strict=True)
    )
    # liblinear accepts only 32-bit indexes.
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    regression = LogisticRegression(C=1 / L2_PENALTY, solver="liblinear", intercept_scaling=10)
    regression.fit(X, labels, sample_weight=weights)
    coefficients = {
        name: round(value * scales.get(name, REPOSITORY_INDICATOR_VALUE), 2)
        for name, value in zip(vectorizer.feature_names_, regression.coef_[0].tolist(), strict=True)
    }
    return _build_model(coefficients, regression.intercept_[0], commits_by_source)


def _iter_declared_labels(history: History, label_kind: str) -> Iterator[tuple[Commit, bool]]:
    """Yield each commit whose type, trailer or changelog fragment states whether it is a fix."""
    commits = history.get_commits()
    fragment_declarations = (
        {} if label_kind == "types" else find_fragment_declarations(history, commits)
    )
    for commit in commits:
        message = parse_message(commit.message)
        if len(commit.parents) != 1 or message.revert_count:
            continue
        if label_kind == "types":
            declaration = find_type_declaration(message)
            is_clean_by_default = bool(
                message.tags and _PROJECT_SPECIFIC_TYPE_PATTERN.fullmatch(message.tags[0])
            )
        elif label_kind == "trailers":
            declaration = find_trailer_declaration(message) or fragment_declarations.get(commit)
            is_clean_by_default = commit.date > TRAILERS_START_TIMESTAMP
        else:
            declaration, is_clean_by_default = fragment_declarations.get(commit), False
        if declaration:
            yield commit, declaration.is_fix
        elif is_clean_by_default:
            yield commit, False


def _extract_training_features(source: LabelSource, commit: LabelledCommit) -> dict[str, float]:
    """Return the features of `commit`, with those that its label distorts made controls."""
    features = extract_features(commit.message, commit.diff)
    if source.labels == "types":
        # A subject rarely repeats "fix" after the type `fix:`, but often says it after `test:`.
        for name in ("^fix", "=fix", FIX_WITH_ISSUE_KEY_FEATURE):
            if name in features:
                features[_CONTROL_PREFIX + name] = features.pop(name)
    return features


def _compute_commit_weight(source: LabelSource, commit_count: int) -> float:
    """Return the weight of one of the `commit_count` commits of `source`."""
    weight = min(REPOSITORY_WEIGHT / commit_count, MAX_COMMIT_WEIGHT)
    return weight * JIRA_WEIGHT_FACTOR if source.labels == "jira" else weight


def _compute_feature_scales(
    sources: Sequence[LabelSource],
    feature_rows: Sequence[Mapping[str, float]],
    weights: Sequence[float],
) -> dict[str, float]:
    """Return a factor of at most 1 for each feature that enough repositories use.

    Scaling a feature down strengthens its L2 penalty. The factor depends on the effective number
    of repositories, which is low if most of the feature's uses are in a few of them.
    """
    weights_by_feature: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for source, features, weight in zip(sources, feature_rows, weights, strict=True):
        for name in features:
            weights_by_feature[name][source.repository] += weight
    scales = {}
    for name, weights_by_repository in weights_by_feature.items():
        totals = weights_by_repository.values()
        if len(totals) >= MIN_FEATURE_REPOSITORIES:
            effective_count = sum(totals) ** 2 / sum(total**2 for total in totals)
            scales[name] = min(effective_count / FULL_SCALE_REPOSITORY_COUNT, 1) ** 0.5
    return scales


def _get_indicator_name(source: LabelSource) -> str:
    """Return the name of the feature whose coefficient is the repository's own intercept."""
    return f"{_CONTROL_PREFIX}Repository {source.repository}"


def _build_model(
    coefficients: Mapping[str, float], intercept: float, sources: Collection[LabelSource]
) -> FixModel:
    """Return the model without the control features and without negligible words.

    The remaining difference between the repositories is whether their commits name issues. The
    mean intercept of those without Jira becomes the model's intercept, and the excess of those
    with Jira is added to the coefficient of an issue key.
    """
    intercepts = {source: coefficients[_get_indicator_name(source)] for source in sources}
    jira_mean = np.mean([intercepts[source] for source in sources if source.labels == "jira"])
    other_mean = np.mean([intercepts[source] for source in sources if source.labels != "jira"])
    # The name of a word feature starts with a punctuation mark. All other features are stored.
    stored_coefficients = {
        name: value
        for name, value in coefficients.items()
        if not name.startswith(_CONTROL_PREFIX)
        and (name[0].isalpha() or abs(value) >= MIN_WORD_COEFFICIENT)
    }
    issue_key_coefficient = stored_coefficients[ISSUE_KEY_FEATURE] + jira_mean - other_mean
    stored_coefficients[ISSUE_KEY_FEATURE] = round(float(issue_key_coefficient), 2)
    return FixModel(
        coefficients=stored_coefficients,
        intercept=round(float(intercept + other_mean), 2),
        threshold=CONFIDENCE_THRESHOLD,
        min_evidence_log_odds=MIN_EVIDENCE_LOG_ODDS,
        repositories=[source.repository for source in sources],
    )


def main(argv: Sequence[str] | None = None) -> None:
    """Train on the listed repositories, and write the weight file."""
    parser = create_argument_parser(__doc__, FIX_REPOSITORY_LIST_PATH)
    parser.add_argument(
        "jira",
        type=Path,
        help="a directory with NAME.csv or NAME.json for each repository that Jira labels: an"
        " export, or only the keys of its fixed bugs",
    )
    add_output_argument(parser, WEIGHTS_PATH)
    arguments = parser.parse_args(argv)
    sources = [source for source in read_label_sources(arguments.list) if source.set == "training"]
    clones = [source.locate_clone(arguments.clones) for source in sources]
    commit_lists = Parallel(arguments.jobs)(
        delayed(read_labelled_commits)(source, arguments.clones, arguments.jira)
        for source in sources
    )
    model = train_fix_model(dict(zip(sources, commit_lists, strict=True)))
    write_weight_file(arguments.output, model, clones, indent=0)


if __name__ == "__main__":
    main()
