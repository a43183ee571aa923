"""The predictions that the commands share: the risk of each file and line at the head commit."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from dormant.analysis.plan.line_origins import LineOrigins, build_line_origins
from dormant.analysis.plan.reasons import MAX_REASONS
from dormant.analysis.plan.scored_code import ScoredCode
from dormant.common.arrays import FloatArray, MetricColumns
from dormant.common.errors import DormantError
from dormant.common.log_messages import LogMessage, record_messages
from dormant.common.memoize import memoize, memoize_latest
from dormant.evaluation.prediction import Prediction
from dormant.evaluation.schedule import select_test_releases, select_training_releases
from dormant.history.cache import compute_digest
from dormant.history.contents import EXCLUSION_REASONS_BY_MODE, classify_files
from dormant.history.history import History
from dormant.history.notes import iter_rename_notes, list_history_notes
from dormant.history.releases import Release
from dormant.history.revisions import FileRevision, TrackedFile
from dormant.labels.defects import Defect
from dormant.labels.ledger import Ledger, build_ledger
from dormant.metrics.history_span import format_since, get_history_span
from dormant.metrics.lines.inputs import LineFeatureInputs
from dormant.metrics.risk.features import FILE_FEATURES, FileFeature, compute_risk_columns
from dormant.metrics.risk.inputs import FileFeatureInputs, iter_file_inputs
from dormant.models.file_model import FileModel, load_pretrained_file_model
from dormant.models.line_model import load_pretrained_line_model

MAX_CACHED_RELEASES = 100  # The number of releases whose results the persistent cache retains.


class RankedFile(Struct, frozen=True):
    """The file model's prediction for one file of the head commit."""

    revision: FileRevision
    code_line_count: int
    risk: float  # The probability that the file has a defect that a later commit will fix.
    flagged: bool  # Whether the file is predicted to be defective.
    reasons: tuple[str, ...]


class ReleaseSnapshot(Struct, frozen=True):
    """The features and labels of one release, with one row for each file, as `mine` writes them."""

    release: Release
    revisions: list[FileRevision]
    columns: MetricColumns
    known_at: FloatArray  # When each file was shown to be defective, or infinity if it never was.


class _CachedFeatures(Struct):
    """The part of a `ReleaseSnapshot` that later commits cannot change."""

    revision_indexes: list[int]
    columns: dict[str, bytes]  # The raw float64 values of each feature.


class AnalysisContext:
    """The features and predictions for a history's head commit, each computed on first use.

    `history` must exclude the tags that are later than its head commit. `prior` replaces the
    pretrained file model.
    """

    def __init__(self, history: History, ledger: Ledger, prior: FileModel | None) -> None:
        self.history = history
        self.ledger = ledger
        self.prior = prior or load_pretrained_file_model()
        self.ledger_messages: list[LogMessage] = []  # What building the ledger has logged.
        self._snapshots: dict[Release, ReleaseSnapshot] = {}

    @memoize
    def load_file_inputs(self) -> FileFeatureInputs:
        """Return the feature inputs of the selected files. It is an error if there are none."""
        [file_inputs] = iter_file_inputs(
            self.history, self.ledger, [self.history.get_head_release()]
        )
        if not file_inputs.revisions:
            counts = [f"{reason} ({count:,})" for reason, count in self.count_exclusions().items()]
            cause = "the commit is empty"
            if counts:
                cause = f"all files are excluded: {', '.join(counts)}"
            raise DormantError(
                f"There is no file to rank, because {cause}. `dormant files` shows the reason for"
                " each file. Select more files with `add=`, or relax the other patterns.",
                code="nothing-selected",
            )
        return file_inputs

    @memoize
    def load_line_inputs(self) -> LineFeatureInputs:
        """Return the feature inputs of all lines of code of the selected files."""
        return LineFeatureInputs(self.history, self.load_file_inputs())

    @memoize
    def score_code(self) -> ScoredCode:
        """Return the lines of code, with predicted fractions of the future fixes that sum to 1."""
        fix_fractions = load_pretrained_line_model().predict_fix_fractions(self.load_line_inputs())
        return ScoredCode.from_inputs(self.load_line_inputs(), fix_fractions)

    @memoize
    def load_line_origins(self) -> LineOrigins:
        """Return the commits that wrote and fixed the lines of `scored_code`."""
        return build_line_origins(
            self.history, self.load_line_inputs(), self.ledger.load_defect_drafts()
        )

    @memoize
    def get_file_indexes(self) -> dict[FileRevision, int]:
        """Return the index of each selected file in `file_inputs`."""
        return {revision: index for index, revision in enumerate(self.load_file_inputs().revisions)}

    @memoize
    def group_defects_by_file(self) -> dict[TrackedFile, list[Defect]]:
        """Return each file's defects, in the ledger's order."""
        defects_by_file: dict[TrackedFile, list[Defect]] = {}
        for defect in self.ledger.load_defects():
            defects_by_file.setdefault(defect.file, []).append(defect)
        return defects_by_file

    @memoize
    def rank_files(self) -> list[RankedFile]:
        """Return the selected files, riskiest first. Ties are ordered by path."""
        # The model needs the ledger's defects, so fitting it first saves computing their drafts.
        model = self.fit_model_as_of(self.ledger.observed_until)
        inputs = self.load_file_inputs()
        columns = compute_risk_columns(inputs)
        prediction = model.predict_release(columns, inputs.history_span)
        risks, flags = prediction.risk.tolist(), prediction.flagged.tolist()
        features = {name: inputs.get_feature(compute) for name, compute in FILE_FEATURES.items()}
        files = [
            RankedFile(
                revision=inputs.revisions[row],
                code_line_count=inputs.contents[row].code_line_count,
                risk=risks[row],
                flagged=flags[row],
                reasons=_list_file_reasons(features, row, risk_factors, flags[row]),
            )
            for row, risk_factors in enumerate(model.find_risk_factors(columns))
        ]
        return sorted(files, key=lambda file: (-file.risk, file.revision.path))

    @memoize
    def count_exclusions(self) -> dict[str, int]:
        """Return the number of excluded entries of the head commit by reason, most common first."""
        history = self.history
        contents = classify_files(history, history.load_tree(history.get_head_release()))
        reasons = [content.exclusion_reason for content in contents.values()]
        reasons += [
            EXCLUSION_REASONS_BY_MODE.get(entry.mode) for entry in history.get_head_entries()
        ]
        return dict(Counter(filter(None, reasons)).most_common())

    @memoize
    def predict_past_releases(self) -> list[tuple[ReleaseSnapshot, Prediction]]:
        """Predict the last mature releases, each from only what was known at that release."""
        releases = self.history.load_sampled_releases()
        test_releases = select_test_releases(releases, self.ledger.observed_until)
        if test_releases:
            # Loading all the snapshots in one call reads the history only once.
            training_releases = select_training_releases(releases, test_releases[0].date)
            self.load_snapshots([*training_releases, *test_releases])
        return [
            (snapshot, self._predict_snapshot(snapshot))
            for snapshot in self.load_snapshots(test_releases)
            if snapshot.revisions
        ]

    def is_training_repository(self, repositories: Mapping[str, str]) -> bool:
        """Return whether this is one of `repositories`, which maps names to root commit ids."""
        objects = self.history.objects
        if objects.shallow_ids:  # The clone lacks its root commit.
            url = (objects.repository.read_remote_url() or "").lower().replace(":", "/")
            url_path = url.rstrip("/").removesuffix(".git")
            return any(url_path.endswith(f"/{name.lower()}") for name in repositories)
        # A window lacks the root commit too, so the clone is searched and not the history.
        return bool(objects.expand_commit_ids(repositories.values()))

    def fit_model_as_of(self, date: float) -> FileModel:
        """Adapt the prior to earlier releases, using only the labels known at Unix time `date`."""
        releases = select_training_releases(self.history.load_sampled_releases(), date)
        snapshots = self.load_snapshots(releases)
        return self.prior.adapt_to_releases(
            [(snapshot.columns, snapshot.known_at <= date) for snapshot in snapshots]
        )

    def load_snapshots(self, releases: Sequence[Release]) -> list[ReleaseSnapshot]:
        """Return the snapshot of each of `releases`, in the same order."""
        new_releases = [release for release in releases if release not in self._snapshots]
        # The labels come first, because the features then reuse the defects and SZZ's blame.
        defects_by_release = {
            release: self.ledger.get_first_defects(release) for release in new_releases
        }
        for release, features in self._load_features(new_releases).items():
            first_defects = defects_by_release[release]
            self._snapshots[release] = self._build_snapshot(release, features, first_defects)
        return [self._snapshots[release] for release in releases]

    def _predict_snapshot(self, snapshot: ReleaseSnapshot) -> Prediction:
        date = snapshot.release.date
        span = get_history_span(self.history, date)
        return self.fit_model_as_of(date).predict_release(snapshot.columns, span)

    def _load_features(self, releases: Sequence[Release]) -> dict[Release, _CachedFeatures]:
        """Read each release's features from the persistent cache, or compute and store them."""
        cache, prefix_hashes = self.history.cache, self.history.get_prefix_hashes()
        keys = {
            release: compute_digest(
                self.ledger.cache_key, prefix_hashes[release.commit.index], release.commit.id
            )
            for release in releases
        }
        features_by_key = cache.get_many("rows", keys.values(), _CachedFeatures)
        uncached_releases = [release for release, key in keys.items() if key not in features_by_key]
        if uncached_releases:
            all_inputs = iter_file_inputs(self.history, self.ledger, uncached_releases)
            new_features = {
                keys[release]: _compute_features(inputs)
                for release, inputs in zip(uncached_releases, all_inputs, strict=True)
            }
            cache.put_many("rows", new_features, max_digests=MAX_CACHED_RELEASES)
            features_by_key |= new_features
        return {release: features_by_key[key] for release, key in keys.items()}

    def _build_snapshot(
        self,
        release: Release,
        features: _CachedFeatures,
        first_defects: Mapping[TrackedFile, Defect],
    ) -> ReleaseSnapshot:
        """Combine a release's features with its result of `Ledger.get_first_defects`."""
        all_revisions = self.history.load_revisions().revisions
        revisions = [all_revisions[index] for index in features.revision_indexes]
        columns = {name: np.frombuffer(values) for name, values in features.columns.items()}
        known_at_by_file = {file: defect.known_at for file, defect in first_defects.items()}
        known_at = np.array([known_at_by_file.get(revision.file, np.inf) for revision in revisions])
        return ReleaseSnapshot(release, revisions, columns, known_at)


def get_analysis_context(history: History, prior: FileModel | None = None) -> AnalysisContext:
    """Return the context of `history`. Consecutive calls with the same `prior` share one."""
    with record_messages() as messages:
        ledger = build_ledger(history)
    context = _create_context(history, ledger, prior)
    context.ledger_messages = messages
    return context


@memoize_latest
def _create_context(history: History, ledger: Ledger, prior: FileModel | None) -> AnalysisContext:
    return AnalysisContext(history, ledger, prior)


def list_ranking_notes(context: AnalysisContext) -> list[str]:
    """Return the caveats about the history and the labels that apply to every ranking."""
    history, ledger = context.history, context.ledger
    notes = list_history_notes(history)
    if ledger.statistics.bug_count:
        notes += ledger.statistics.format_notes()
    if not ledger.load_defect_drafts():
        notes.append(_describe_missing_fixes(history))
    return [*notes, *iter_rename_notes(history)]


def _describe_missing_fixes(history: History) -> str:
    span = get_history_span(history, history.get_head_commit().date)
    note = (
        f"No fixes were found{format_since(span)}, so the ranking uses only size and activity,"
        " with weights that were learned from other repositories."
    )
    if (window := history.get_window()) and window.is_shallow:
        return note  # The likely cause is the missing history, which another note explains.
    return f"{note} Identify your fixes with `bugs=`, or with fix_patterns in dormant.toml."


def _compute_features(inputs: FileFeatureInputs) -> _CachedFeatures:
    columns = compute_risk_columns(inputs) | {"lines_code": inputs.line_counts}
    return _CachedFeatures(
        revision_indexes=[revision.index for revision in inputs.revisions],
        columns={name: values.tobytes() for name, values in columns.items()},
    )


def _list_file_reasons(
    features: dict[str, FileFeature], row: int, risk_factors: list[str], is_flagged: bool
) -> tuple[str, ...]:
    """Describe the features that raise the risk of the file in `row`. There is always a reason."""
    reasons = [reason for name in risk_factors if (reason := features[name].get_reason(row))]
    if not reasons and is_flagged:
        # The file resembles the other files, which are all risky, so every feature is relevant.
        reasons = [reason for feature in features.values() if (reason := feature.get_reason(row))]
    if not reasons:
        reasons = [f"no risk factor stands out; {features['risk_size'].get_reason(row)}"]
    return tuple(reasons[:MAX_REASONS])
