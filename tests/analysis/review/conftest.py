"""Fixtures that provide the shop repository of the review tests."""

import shutil

import pytest

from tests.analysis.review.shop import build_shop
from tests.repos import Repo


@pytest.fixture(scope="session")
def shared_shop(tmp_path_factory):
    """Return the shop repository that all tests share. It must not be modified."""
    return build_shop(Repo(tmp_path_factory.mktemp("review") / "shop"))


@pytest.fixture
def shop(shared_shop, repo):
    """Return a modifiable copy of the shop repository, on the new branch `topic`."""
    shutil.copytree(shared_shop, repo, dirs_exist_ok=True)
    repo.now = shared_shop.now
    repo.branch("topic")
    return repo
