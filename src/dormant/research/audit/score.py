"""Compute the precision of the audited labels and the agreement between the raters."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import nan, sqrt
from statistics import NormalDist

from dormant.common.errors import DormantError
from dormant.common.files import StrPath
from dormant.evaluation.measures import compute_flag_measures
from dormant.research.audit.verdicts import Verdict
from dormant.research.audit.voting import Decision, read_decisions

_ANSWER_NAMES = {True: "yes", False: "no", None: "unsure"}


@dataclass(frozen=True, kw_only=True)
class AuditScoreRequest:
    """The options of `dormant audit score`."""

    confidence: float = 0.95  # The interval's confidence level, from `parse_proper_fraction`.


@dataclass(frozen=True)
class Agreement:
    """The agreement between two raters."""

    raters: tuple[str, str]
    items: int  # The number of items that both answered with yes or no.
    agreed: int  # The number of those on which their answers are equal.
    kappa: float  # Cohen's kappa. It is NaN if both gave one and the same answer to every item.


@dataclass(frozen=True)
class Disagreement:
    """An item on which raters differ. `path` and `origin` are empty if it judges the fix itself."""

    fix: str
    path: str
    origin: str
    verdicts: dict[str, str]  # Each rater's answer, with any wrong files, true origin and note.
    decided: str  # The majority's answer, "yes" or "no", or else "tie".

    def format_verdicts(self) -> str:
        """Return the verdicts on one line, such as "Ada: yes; Bob: no"."""
        return "; ".join(f"{rater}: {answer}" for rater, answer in self.verdicts.items())


@dataclass(frozen=True)
class Audit:
    """The result of `audit_score`."""

    of: str  # The kind of label: "fixes" or "origins".
    population: int  # The number of labels that the sample was drawn from, or 0 if it is unknown.
    judged: int  # The number of items with at least one verdict.
    decided: int  # The number of those with a majority. The others are tied or unsure.
    right: int  # The number of decided items whose label is correct.
    precision: float  # `right` divided by `decided`, or NaN if no item is decided.
    confidence: float
    interval: tuple[float, float]  # Wilson's interval, corrected for the finite population.
    agreements: tuple[Agreement, ...]
    disagreements: tuple[Disagreement, ...]


def run_audit_score(verdict_files: Sequence[StrPath], request: AuditScoreRequest) -> Audit:
    """Return the precision and the agreement according to `verdict_files`, one for each rater."""
    decisions = read_decisions(verdict_files)
    verdicts = [verdict for decision in decisions for verdict in decision.verdicts]
    label_kinds = {"origins" if decision.item.origin else "fixes" for decision in decisions}
    if len(label_kinds) > 1:
        raise DormantError(
            "The files contain verdicts on both fixes and origins. Score each kind separately."
        )
    population = max(verdict.population for verdict in verdicts)
    decided_count = sum(decision.is_correct is not None for decision in decisions)
    correct_count = sum(decision.is_correct is True for decision in decisions)
    disputed_decisions = (decision for decision in decisions if decision.is_disputed)
    return Audit(
        of=label_kinds.pop(),
        population=population,
        judged=len(decisions),
        decided=decided_count,
        right=correct_count,
        precision=correct_count / decided_count if decided_count else nan,
        confidence=request.confidence,
        interval=compute_wilson_interval(
            correct_count, decided_count, population, request.confidence
        ),
        agreements=tuple(_compute_agreements(decisions)),
        disagreements=tuple(map(describe_disagreement, disputed_decisions)),
    )


def describe_disagreement(decision: Decision) -> Disagreement:
    """Return `decision` with each rater's verdict and the outcome as text."""
    verdicts = {verdict.rater: _format_verdict(verdict) for verdict in decision.verdicts}
    outcome = "tie" if decision.is_correct is None else _ANSWER_NAMES[decision.is_correct]
    return Disagreement(*decision.item, verdicts, outcome)


def compute_wilson_interval(
    success_count: int, sample_size: int, population: int, confidence: float
) -> tuple[float, float]:
    """Return the bounds of Wilson's score interval for a proportion, or NaN for an empty sample.

    A `population` below `sample_size`, such as 0, is treated as infinite.
    """
    if not sample_size:
        return nan, nan
    finite_population_factor = (
        (population - sample_size) / max(population - 1, 1) if population >= sample_size else 1
    )
    z_score = NormalDist().inv_cdf((1 + confidence) / 2)
    scaled_z_squared = z_score**2 * finite_population_factor / sample_size
    proportion = success_count / sample_size
    center = proportion + scaled_z_squared / 2
    half_width = sqrt(scaled_z_squared * proportion * (1 - proportion) + scaled_z_squared**2 / 4)
    denominator = 1 + scaled_z_squared
    return max((center - half_width) / denominator, 0), min((center + half_width) / denominator, 1)


def _format_verdict(verdict: Verdict) -> str:
    text = _ANSWER_NAMES[verdict.is_correct]
    if verdict.true_origin:
        text += f", true origin {verdict.true_origin}"
    text += "".join(f", wrong file {path}" for path in verdict.wrong_files)
    return f"{text} ({verdict.note})" if verdict.note else text


def _compute_agreements(decisions: Sequence[Decision]) -> Iterator[Agreement]:
    """Yield the agreement of each pair of raters who both answered an item with yes or no."""
    answer_pairs_by_raters = defaultdict(list)
    for decision in decisions:
        answers = {
            verdict.rater: verdict.is_correct
            for verdict in decision.verdicts
            if verdict.is_correct is not None
        }
        for first_rater, second_rater in combinations(sorted(answers), 2):
            answer_pair = answers[first_rater], answers[second_rater]
            answer_pairs_by_raters[first_rater, second_rater].append(answer_pair)
    for raters, answer_pairs in sorted(answer_pairs_by_raters.items()):
        first_answers, second_answers = zip(*answer_pairs, strict=True)
        kappa = compute_flag_measures(first_answers, second_answers)["kappa"]
        agreed_count = sum(first == second for first, second in answer_pairs)
        yield Agreement(raters, len(answer_pairs), agreed_count, kappa)
