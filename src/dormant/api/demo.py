"""The public function of the `demo` command."""

from pathlib import Path

from dormant.analysis.demo.command import DemoRequest, run_demo
from dormant.common.files import StrPath


def demo(folder: StrPath) -> Path:
    """Write a generated repository into the new or empty directory `folder`, and return its path.

    The repository has six years of history, and is the same on every call.
    """
    return run_demo(DemoRequest(directory=Path(folder)))
