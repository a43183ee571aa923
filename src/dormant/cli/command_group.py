"""The list of all commands. A command is imported and built only when it is used."""

from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup
from typer.main import get_group

from dormant.cli.command import DormantCommand

# The sections of --help. The command NAME is `dormant.cli.commands.NAME.NAME`.
COMMANDS_BY_TASK = {
    "Find risky code": ("plan", "scan", "explain", "report"),
    "Check a change": ("review", "affected", "mcp"),
    "Follow bugs over time": ("trend", "dormancy"),
    "Inspect the inputs and labels": ("files", "releases", "bugs", "fixes", "szz", "audit"),
    "Build data sets": ("mine", "metrics", "collect", "score", "corpus"),
    "Train and compare models": ("train", "predict", "evaluate", "study"),
    "Try Dormant": ("demo",),
}
_COMMAND_NAMES = [name for names in COMMANDS_BY_TASK.values() for name in names]

# A command's function, or an application with subcommands.
_CommandDefinition = Callable[..., None] | typer.Typer


class DormantGroup(TyperGroup):
    """The class of the top-level command, `dormant`."""

    def __init__(self, **attributes: Any) -> None:
        super().__init__(**attributes)
        self.commands = _LazyCommands()  # type: ignore[assignment]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """List the commands in one section for each task."""
        name_width = max(map(len, _COMMAND_NAMES))
        for task, names in COMMANDS_BY_TASK.items():
            rows = [(f"{name:{name_width}}", _get_summary(name)) for name in names]
            with formatter.section(task):
                formatter.write_dl(rows)


class _LazyCommands(Mapping[str, object]):
    """The commands by name. Building all of them would take longer than reading a cached result."""

    def __getitem__(self, name: str) -> object:
        if name not in _COMMAND_NAMES:
            raise KeyError(name)
        definition, summary = _import_definition(name), _get_summary(name)
        app = typer.Typer(rich_markup_mode=None)
        if isinstance(definition, typer.Typer):
            app.add_typer(definition, name=name, short_help=summary)
        else:
            app.command(name, cls=DormantCommand, short_help=summary)(definition)
        return get_group(app).commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_COMMAND_NAMES)

    def __len__(self) -> int:
        return len(_COMMAND_NAMES)


def _import_definition(name: str) -> _CommandDefinition:
    module = import_module(f"dormant.cli.commands.{name}")
    definition: _CommandDefinition = getattr(module, name)
    return definition


def _get_summary(name: str) -> str:
    """Return the first line of the help text of the command `name`."""
    definition = _import_definition(name)
    help_text = definition.info.help if isinstance(definition, typer.Typer) else definition.__doc__
    return (help_text or "").partition("\n")[0]
