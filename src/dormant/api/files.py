"""The public function of the `files` command."""

from typing import Unpack

from dormant.analysis.files import FileInfo, FilesRequest, run_files
from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.config.options import RepositoryOptions


@validate_keywords
def files(repo: RepositorySource = ".", **options: Unpack[RepositoryOptions]) -> list[FileInfo]:
    """Return every file of the last commit, or of `rev`, sorted by path.

    Each entry states whether the file is selected for analysis, and why. See docs/files.md.
    """
    return run_files(repo, FilesRequest(options=options))
