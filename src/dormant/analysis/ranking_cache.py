"""Cache the parts of a ranking that no budget, scope or order changes.

This module imports numpy and the models only on a cache miss.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from dormant.common.log_messages import replay_messages
from dormant.common.memoize import memoize
from dormant.history.history import History

if TYPE_CHECKING:
    from dormant.analysis.code_prefetch import PrefetchScope
    from dormant.analysis.context import AnalysisContext
    from dormant.analysis.plan.scored_code import ScoredCode
    from dormant.models.file_model import FileModel

Part = TypeVar("Part")

# A part has an entry for every line or file, so fewer are retained than of other cached results.
MAX_CACHED_RANKINGS = 3


class RankingCache:
    """Loads parts of the head commit's ranking, and reads the history only to compute a new one.

    `prior` replaces the pretrained file model. `context` is that of `history` and `prior`, if the
    caller already has it.
    """

    def __init__(
        self,
        history: History,
        prior: "FileModel | None" = None,
        context: "AnalysisContext | None" = None,
    ) -> None:
        self.history = history
        self._prior = prior
        self._context = context

    def load_context(self, prefetch_scope: "PrefetchScope" = "code") -> "AnalysisContext":
        """Return the context of the history.

        The first call loads all commits and fixes, and meanwhile prefetches `prefetch_scope`.
        """
        if self._context is None:
            from dormant.analysis.code_prefetch import prefetch_code

            prefetch_code(self.history, prefetch_scope)
            # This import overlaps with the prefetch.
            from dormant.analysis.context import get_analysis_context

            self._context = get_analysis_context(self.history, self._prior)
        return self._context

    def load_part(
        self,
        part_type: type[Part],
        compute: Callable[["AnalysisContext"], Part],
        prefetch_scope: "PrefetchScope" = "code",
    ) -> Part:
        """Return `compute(context)`, which the persistent cache stores under `part_type`.

        Every part is stored with the warnings from loading the history, whichever part loaded it.
        """

        def compute_part() -> Part:
            context = self.load_context(prefetch_scope)
            replay_messages(context.ledger_messages)
            return compute(context)

        return self.history.get_cached_result(
            part_type, self._prior, compute_part, max_results=MAX_CACHED_RANKINGS
        )

    @memoize
    def load_scored_code(self) -> "ScoredCode":
        """Return the scores of the head commit's lines, which `plan` and `scan` share."""
        from dormant.analysis.plan.scored_code import ScoredCode, StoredScores

        code = None

        def compute_scores(context: "AnalysisContext") -> StoredScores:
            nonlocal code
            code = context.score_code()
            return code.to_stored()

        stored_scores = self.load_part(StoredScores, compute_scores)
        return code or ScoredCode.from_stored(self.history, stored_scores)
