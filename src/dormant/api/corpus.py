"""The public function of the `corpus` command."""

from datetime import date
from typing import Unpack

from dormant.analysis.repository_list import RepositoryList
from dormant.api.keywords import validate_keywords
from dormant.common.files import StrPath
from dormant.config.options import CorpusOptions, MiningOptions, WorkerOptions, select_options
from dormant.research.corpus.builder import Corpus
from dormant.research.corpus.command import CorpusRequest, run_corpus
from dormant.research.corpus.criteria import ThresholdOverrides, resolve_thresholds


@validate_keywords
def build_corpus(
    repositories: RepositoryList,
    folder: StrPath,
    *,
    filter: bool = True,
    thresholds: ThresholdOverrides | None = None,
    offline: bool = False,
    store: str | None = None,
    timeout: float | None = 1800,
    again: bool = False,
    prune: bool = False,
    as_of: str | date | None = None,
    **options: Unpack[CorpusOptions],
) -> Corpus:
    """Clone, score, filter and mine `repositories` into the directory `folder`.

    `repositories` is the path of a list, or an iterable of URLs, paths and results of `collect`.
    Only new or changed repositories are mined, unless `again` is set. One that fails, or exceeds
    `timeout` seconds, is recorded with the reason, and the run continues.

    With `filter`, a repository that fails a criterion of `score` is not mined. `prune` removes the
    repositories of earlier lists. `store` is a MongoDB URL that receives a copy of the corpus.
    """
    request = CorpusRequest(
        output_directory=folder,
        thresholds=resolve_thresholds(thresholds),
        apply_filter=filter,
        offline=offline,
        store_url=store,
        timeout_seconds=timeout,
        rebuild=again,
        prune=prune,
        as_of=as_of,
        workers=select_options(options, WorkerOptions),
        options=select_options(options, MiningOptions),
    )
    return run_corpus(repositories, request)
