"""Run the MCP server on standard input and output."""

import gc
from _thread import interrupt_main
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib.metadata import version
from inspect import getdoc
from threading import Event, Thread
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.types import Tool, ToolAnnotations

from dormant.common.errors import DormantError, create_disk_error
from dormant.common.escaping import escape_for_terminal
from dormant.common.text import format_list, truncate_text
from dormant.mcp.checkouts import Checkouts
from dormant.mcp.replies import NOTICE, convert_options_for_agents
from dormant.mcp.tools import Tools

INSTRUCTIONS = (
    "Dormant knows where this repository's bugs have been. Call `explain` before you edit code, and"
    " `review` when you are done. If you work in a linked git worktree, pass its path as"
    " `checkout`. It changes nothing."
)
MAX_ERROR_LENGTH = 2_000  # characters
GC_THRESHOLD = 50_000  # allocations; the command line's threshold suits only a short-lived process


class _StrictServer(MCPServer):
    """Rejects unknown arguments, which the SDK ignores, and limits the length of error messages."""

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema = tool.input_schema | {"additionalProperties": False}
        return tools

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        try:
            await self._check_argument_names(name, arguments)
            return await super().call_tool(name, arguments, context)
        except UnexpectedToolError:
            raise
        except ToolError as error:
            message = truncate_text(escape_for_terminal(str(error)), MAX_ERROR_LENGTH)
            raise ToolError(f"{message} ({NOTICE})") from None

    async def _check_argument_names(self, tool_name: str, arguments: dict[str, Any]) -> None:
        for tool in await self.list_tools():
            parameters = tool.input_schema["properties"]
            unknown_names = [
                truncate_text(name, 50) for name in arguments if name not in parameters
            ]
            if tool.name == tool_name and unknown_names:
                raise ToolError(
                    f"Unknown argument for {tool_name}: {format_list(unknown_names)}."
                    f" Its arguments are: {', '.join(parameters)}."
                )


def serve(checkouts: Checkouts) -> None:
    """Respond to requests until the client closes standard input."""
    gc.set_threshold(GC_THRESHOLD)
    server = _StrictServer(
        "dormant", instructions=INSTRUCTIONS, version=version("dormant"), log_level=None
    )
    tools, annotations = (
        Tools(checkouts),
        ToolAnnotations(read_only_hint=True, open_world_hint=False),
    )
    for tool in tools.explain, tools.review, tools.plan, tools.affected:
        server.add_tool(
            _convert_errors(tool),
            description=getdoc(tool),
            annotations=annotations,
            structured_output=False,
        )
    is_ready = Event()

    def run_server() -> None:
        try:
            server.run("stdio")
        finally:
            if not is_ready.is_set():
                interrupt_main()

    # An agent starts its servers long before its first request, so the history is loaded now.
    # That runs in the main thread, which is the only one that can be interrupted.
    thread = Thread(target=run_server, daemon=True)
    thread.start()
    with suppress(KeyboardInterrupt):
        with suppress(DormantError, OSError):  # If the error persists, a tool call reports it.
            checkouts.get_project().prepare()
        is_ready.set()
        thread.join()


def _convert_errors(tool: Callable[..., str]) -> Callable[..., str]:
    """Wrap `tool` to raise `ToolError`, because the SDK hides the message of any other error."""

    @wraps(tool)
    def call_tool(**arguments: object) -> str:
        try:
            return tool(**arguments)
        except DormantError as error:
            raise ToolError(convert_options_for_agents(str(error))) from None
        except OSError as error:
            raise ToolError(str(create_disk_error(error))) from None

    return call_tool
