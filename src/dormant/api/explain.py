"""The public function of the `explain` command."""

import os
from typing import Unpack, overload

from dormant.analysis.explain.command import ExplainRequest, run_explain
from dormant.analysis.explain.explanation import Explanation
from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.common.files import StrPath
from dormant.config.options import RepositoryOptions


@overload
def explain(
    path: StrPath,
    repo: RepositorySource | None = None,
    *,
    top: int | None = None,
    **options: Unpack[RepositoryOptions],
) -> Explanation: ...
@overload
def explain(
    path: list[StrPath],
    repo: RepositorySource | None = None,
    *,
    top: int | None = None,
    **options: Unpack[RepositoryOptions],
) -> list[Explanation]: ...
@validate_keywords
def explain(
    path: StrPath | list[StrPath],
    repo: RepositorySource | None = None,
    *,
    top: int | None = None,
    **options: Unpack[RepositoryOptions],
) -> Explanation | list[Explanation]:
    """Return a file's risk, rank and reasons as in `scan`, with its passages, units and past bugs.

    `path` is absolute, or relative to the current directory, to `repo` or to the repository's root.
    It may end in `:LINE` or `:FIRST-LAST`. A list of paths returns a list of explanations.

    `repo` defaults to the repository that contains the first path. `top` limits the number of
    passages and of units, which is faster for a large file.
    """
    is_single_path = isinstance(path, str | os.PathLike)
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    explanations = run_explain(repo, ExplainRequest(paths=paths, top=top, options=options))
    return explanations[0] if is_single_path else explanations
