"""How `explain` resolves its path arguments, and its errors for invalid ones."""

import os
import re
import shlex

import pytest

from dormant import DormantError, explain
from dormant.cli.flags import convert_options_to_flags
from tests.repos import generate_python_source


@pytest.mark.parametrize(
    ("working_directory", "argument", "expected_path"),
    [
        (".", "./src//cart.py", "src/cart.py"),
        ("src", "cart.py", "src/cart.py"),
        ("src", "src/cart.py", "src/cart.py"),
        ("src", "util.py", "src/util.py"),
        ("src", "../util.py", "util.py"),
        ("..", "shop/src/cart.py", "src/cart.py"),
        ("..", "{root}/src/cart.py", "src/cart.py"),
    ],
)
def test_path_resolves_against_working_directory_or_root(
    shop, monkeypatch, working_directory, argument, expected_path
):
    monkeypatch.chdir(shop.path / working_directory)
    assert explain(argument.format(root=shop)).path == expected_path


def test_path_resolves_through_symlinked_directory_and_in_bare_clone(shop, tmp_path):
    (tmp_path / "alias").symlink_to(shop.path)
    assert explain(tmp_path / "alias/src/cart.py", shop).path == "src/cart.py"
    shop.git("clone", "-q", "--bare", ".", tmp_path / "bare")
    assert explain("./src/cart.py", tmp_path / "bare").path == "src/cart.py"


def test_path_that_is_not_utf8_is_accepted_raw_or_escaped(repo):
    raw_path = os.fsdecode(b"caf\xe9.py")
    repo.commit("Start", {raw_path: generate_python_source("a")})
    assert explain(raw_path, repo).path == explain("caf\\xe9.py", repo).path == "caf\\xe9.py"


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("src/crat.py", "Did you mean 'src/cart.py'"),
        ("cart.py", "Did you mean 'src/cart.py'"),
        ("SRC\\Cart.py", "Did you mean 'src/cart.py'"),
        ("src/cart.py:12", "has 7 lines"),
        ("src/cart.py:5-2", "has 7 lines"),
        ("src/crat.py:2", "Did you mean 'src/cart.py'"),
        ("src/basket.py", "renamed. Did you mean 'src/cart.py'"),
        ("zzz", "There is no zzz in shop"),
        ("src/", "is a directory"),
        ("link.py", "is a symbolic link"),
        ("/elsewhere/cart.py", "is outside shop"),
    ],
)
def test_error_for_invalid_path_names_the_cause(shop, argument, message):
    with pytest.raises(DormantError, match=message):
        explain(argument, shop)


def test_uncommitted_file_does_not_resolve_to_file_of_same_name_at_root(shop, monkeypatch):
    monkeypatch.chdir(shop.path / "src")
    with pytest.raises(DormantError, match=r"src/main\.py is not in shop .* Commit it first"):
        explain("main.py")


@pytest.mark.parametrize(
    ("path", "cause"),
    [("tests/test_cart.py", "(tests)"), ("README.md", "(docs)"), ("src/deleted.py", "was deleted")],
)
def test_option_that_error_suggests_makes_the_call_succeed(shop, path, cause):
    with pytest.raises(DormantError, match=re.escape(cause)) as error:
        explain(path, shop)
    message = convert_options_to_flags(str(error.value))
    option, value = shlex.split(message.partition("pass --")[2].removesuffix("."))
    assert explain(path, shop, **{option: value}).path == path
