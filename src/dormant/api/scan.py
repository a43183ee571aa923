"""The public function of the `scan` command."""

from typing import TYPE_CHECKING, Unpack, overload

from dormant.analysis.scan import Scan, ScanOrder, ScanRequest, run_scan
from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.common.files import StrPath
from dormant.config.options import PathOrPaths, RepositoryOptions, to_string_list

if TYPE_CHECKING:
    from dormant.analysis.batch.scan import JointScan
    from dormant.models.file_model import FileModel


@overload
def scan(
    repo: RepositorySource = ".",
    *,
    top: int | None = None,
    under: PathOrPaths = None,
    order: ScanOrder = "risk",
    prior: "FileModel | None" = None,
    **options: Unpack[RepositoryOptions],
) -> Scan: ...
@overload
def scan(
    repo: list[StrPath],
    *,
    top: int | None = None,
    under: PathOrPaths = None,
    order: ScanOrder = "risk",
    prior: "FileModel | None" = None,
    **options: Unpack[RepositoryOptions],
) -> "JointScan": ...
@validate_keywords
def scan(
    repo: RepositorySource | list[StrPath] = ".",
    *,
    top: int | None = None,
    under: PathOrPaths = None,
    order: ScanOrder = "risk",
    prior: "FileModel | None" = None,
    **options: Unpack[RepositoryOptions],
) -> "Scan | JointScan":
    """Rank the files by risk or, with `order="effort"`, by expected bugs per character of code.

    `top` limits the number of files, and `under` lists only the files in some directories. Neither
    changes the risks or the summary. With `rev`, the result equals that of a scan at that
    revision. `prior` replaces the pretrained file model.

    If `repo` is a list of repositories, or of files that list some, the result is one joint scan.
    """
    request = ScanRequest(
        top=top, under=to_string_list(under), order=order, prior=prior, options=options
    )
    if isinstance(repo, list | tuple):
        from dormant.analysis.batch.scan import run_joint_scan

        return run_joint_scan(repo, request)
    return run_scan(repo, request)
