"""The authors of commits, and masks of commits and releases."""

from hypothesis import given
from hypothesis import strategies as st

from dormant.analysis.workspace import open_history
from dormant.history.graph import list_set_bits
from dormant.history.releases import Release, contains_release, create_release_mask


def test_aliases_of_one_author_share_an_author_id(repo):
    for author in [
        ("Ada", "ada@example.org"),
        ("A. Lovelace", "ADA@example.org"),
        ("Countess", "countess@example.org"),
        ("-f", ""),
        ("Nobody", ""),
        ("dependabot[bot]", "bot@example.org"),
    ]:
        repo.commit("Work", author=author)
    repo.commit("Map", {".mailmap": "Ada <ada@example.org> <countess@example.org>\n"})
    with open_history(repo) as history:
        commits = history.get_commits()
    author_ids = [commit.author_id for commit in commits]
    assert author_ids[0] == author_ids[1] == author_ids[2] == author_ids[6]
    assert len(set(author_ids)) == 4
    assert sum(commit.is_bot for commit in commits) == 1


@given(st.sets(st.integers(0, 199)))
def test_release_mask_contains_exactly_its_members(member_indexes):
    releases = [Release(index, f"v{index}", None, ()) for index in range(200)]
    mask = create_release_mask(releases[index] for index in member_indexes)
    assert {release.index for release in releases if contains_release(mask, release)} == (
        member_indexes
    )
    assert list_set_bits(mask) == sorted(member_indexes)
