"""The repository that the tests of `explain` share."""

import re

import pytest

from tests.repos import Repo, generate_python_source

CART_SOURCE = (
    "def add(a, b):\n    return a + b\n\n\ndef total(items):\n    n = 0\n    return sum(items)\n"
)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A repository in which src/cart.py has one bug, from `origin_commit` to `fix_commit`.

    It also has a renamed file, a deleted file, an uncommitted file and a symbolic link.
    """
    repo = Repo(tmp_path_factory.mktemp("explain") / "shop")
    paths = ["util.py", "main.py", "src/util.py", "src/deleted.py", "tests/test_cart.py"]
    files = {path: generate_python_source(re.sub(r"\W", "_", path)) for path in paths}
    (repo.path / "link.py").symlink_to("util.py")
    repo.commit("Start", files | {"src/basket.py": CART_SOURCE, "README.md": "Hello\n"})
    repo.origin_commit = repo.edit("Skip the first", "src/basket.py", "(items)\n", "(items[1:])\n")
    repo.rename("src/basket.py", "src/cart.py")
    repo.fix_commit = repo.edit("Fix wrong total \x1b[2J", "src/cart.py", "[1:]", "[:]", days=99)
    repo.commit("Drop it", {"src/deleted.py": None})
    repo.write({"src/main.py": generate_python_source("uncommitted")})
    return repo
