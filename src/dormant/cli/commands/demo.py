"""The `dormant demo` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from dormant.cli.terminal import print_notes


def demo(directory: Annotated[Path, Argument(help="A new or empty directory.")]) -> None:
    """Write a generated repository on which to try Dormant."""
    from dormant.analysis.demo.command import DemoRequest, run_demo

    run_demo(DemoRequest(directory=directory))
    print_notes(f"Wrote a generated history to {directory}. It names no real project or person.")
