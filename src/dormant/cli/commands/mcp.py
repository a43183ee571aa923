"""The `dormant mcp` command."""

from typing import Annotated

from dormant.cli.arguments import RepoArgument
from dormant.cli.flag_groups import LABEL_FLAGS, expand_flag_groups
from dormant.common.errors import require_extra
from dormant.config.options import RepositoryOptions


@expand_flag_groups
def mcp(repo: RepoArgument = ".", *, options: Annotated[RepositoryOptions, LABEL_FLAGS]) -> None:
    """Serve plan, explain, review and affected to a coding agent over MCP."""
    require_extra("mcp", "mcp")
    from dormant.mcp.checkouts import Checkouts
    from dormant.mcp.server import serve

    serve(Checkouts(repo, **options))
