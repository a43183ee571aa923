"""A range in a shallow clone is that of the complete history, or an error with a remedy."""

import random

import pytest

from dormant.common.errors import DormantError
from dormant.git.repository import open_repository
from dormant.git.revision_ranges import resolve_range
from dormant.git.shallow_ranges import find_unverified_commits
from tests.git.remotes import check_out_pull_request, clone_repository, run_suggested_command
from tests.repos import Repo


def import_graph(repo, parents_by_commit):
    """Create a commit for each list of parent indexes, all with one date, and return their ids."""
    commands = ""
    for index, parents in enumerate(parents_by_commit):
        commands += f"commit refs/heads/c{index:02}\ncommitter A <a> 0 +0000\ndata 2\n{index:02}\n"
        for position, parent in enumerate(parents):
            commands += f"{'merge' if position else 'from'} refs/heads/c{parent:02}\n"
    repo.git("fast-import", "--quiet", stdin=commands.encode())
    return repo.git("for-each-ref", "--format=%(objectname)").split()


def test_verified_range_equals_that_of_the_complete_history(repo):
    generator = random.Random(0)
    parents_by_commit = [[], [0]]
    for index in range(2, 30):
        parents_by_commit.append(generator.sample(range(max(index - 4, 0), index), 1 + index % 2))
    commit_ids = import_graph(repo, parents_by_commit)
    ancestors = []
    for index, parents in enumerate(parents_by_commit):
        ancestors.append({commit_ids[index]}.union(*(ancestors[parent] for parent in parents)))
    repository, outcomes = open_repository(repo), set()
    for _ in range(40):
        shallow_ids = generator.sample(commit_ids[1:], 2)
        (repo.path / ".git/shallow").write_text("\n".join(shallow_ids) + "\n")
        base, head = sorted(generator.sample(range(10, 30), 2))
        range_ids = set(repo.git("rev-list", commit_ids[head], f"^{commit_ids[base]}").split())
        unverified_ids = find_unverified_commits(repository, commit_ids[base], commit_ids[head])
        assert not (range_ids - unverified_ids) & ancestors[base]
        is_correct = range_ids == ancestors[head] - ancestors[base]
        outcomes.add((bool(unverified_ids), is_correct))
    assert outcomes == {(False, True), (True, True), (True, False)}


def test_merge_base_is_rejected_if_a_better_one_can_be_hidden(repo):
    # The base 4 merged the head's parent 1 through the commit 3, at which the clone is cut.
    commit_ids = import_graph(repo, [[], [0], [1], [1], [0, 3]])
    revisions = f"{commit_ids[4]}..{commit_ids[2]}"
    assert resolve_range(open_repository(repo), revisions)[0] == commit_ids[1]
    (repo.path / ".git/shallow").write_text(f"{commit_ids[3]}\n")
    assert repo.git("merge-base", commit_ids[4], commit_ids[2]) == commit_ids[0]
    with pytest.raises(DormantError, match="too little history to determine the merge base"):
        resolve_range(open_repository(repo), revisions)


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A repository whose branches main and topic have diverged, and whose HEAD merges them."""
    repo = Repo(tmp_path_factory.mktemp("ranges") / "origin")
    repo.commit("Start")
    repo.git("tag", "-am", "Release", "v1.0")
    repo.commit("Fork point")
    for name, start in ("topic", "main"), ("other", "main"):
        repo.branch(name, start)
        for index in range(3):
            repo.commit(f"Change {index} of {name}")
    repo.git("branch", "-M", "main")
    repo.git("checkout", "--detach")
    repo.merge("topic")
    return repo


@pytest.mark.parametrize(
    ("shape", "revisions", "expected_start"),
    [
        ("pull request", "HEAD^!", "--deepen=1 origin"),
        ("pull request", "HEAD^2~2..HEAD", "--deepen=3 origin"),
        ("pull request", "origin/main...HEAD", "--unshallow origin main:refs/remotes/origin/main"),
        ("pull request", "v1.0", "--unshallow origin tag v1.0"),
        ("one branch", "main", "--unshallow gitlab main:main"),
        ("one branch", "{main}", "--unshallow gitlab {main}"),
        ("one branch", "HEAD~3", "--deepen=3 gitlab"),
        ("all branches", "gitlab/main", "--unshallow gitlab"),
    ],
)
def test_suggested_command_makes_the_range_resolvable(
    origin, tmp_path, shape, revisions, expected_start
):
    clone_path, main_id = tmp_path / "clone", origin.git("rev-parse", "main")
    if shape == "pull request":
        check_out_pull_request(origin, clone_path, origin.head, depth=1)
    else:
        branch_option = "--single-branch" if shape == "one branch" else "--no-single-branch"
        clone_repository(origin, clone_path, "--depth=1", "-ogitlab", "-btopic", branch_option)
        origin.git("-C", clone_path, "commit", "--allow-empty", "-m", "Not pushed")
    revisions = revisions.format(main=main_id)
    with pytest.raises(DormantError, match="shallow clone") as error_info:
        resolve_range(open_repository(clone_path), revisions)
    command = run_suggested_command(clone_path, error_info.value)
    assert command.startswith(f"git fetch {expected_start.format(main=main_id)}")
    result = resolve_range(open_repository(clone_path), revisions)
    if (clone_path / ".git/shallow").exists():
        origin.git("-C", clone_path, "fetch", "--unshallow")
    assert resolve_range(open_repository(clone_path), revisions) == result
