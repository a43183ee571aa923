"""The benchmarks use internal modules, so a rename in the package can break them."""

from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULE_NAMES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in ROOT.glob("benchmarks/**/*.py")
)


def test_every_kind_of_benchmark_is_collected():
    assert {name.split(".")[1] for name in MODULE_NAMES} == {"accuracy", "replication", "speed"}


@pytest.mark.parametrize("module_name", MODULE_NAMES)
def test_benchmark_imports_without_running(module_name, capsys):
    import_module(module_name)
    assert capsys.readouterr().out == ""
