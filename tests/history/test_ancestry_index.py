"""Ancestry queries agree with exhaustive ancestor masks on random commit graphs."""

from hypothesis import given
from hypothesis import strategies as st

from dormant.history.ancestry_index import AncestryIndex
from dormant.history.graph import (
    Commit,
    iter_ancestor_masks,
    list_first_parent_chain,
    list_set_bits,
)
from dormant.history.releases import Release, compute_containing_release_masks
from dormant.labels.fixes.merges import list_merged_commits


@st.composite
def generate_commit_graph(draw):
    """Draw up to 14 commits, each of which has up to three earlier commits as its parents."""
    commits = []
    for index in range(draw(st.integers(1, 14))):
        parents = draw(st.lists(st.sampled_from(commits), max_size=3, unique=True)) if index else []
        commits.append(Commit(index, str(index), tuple(parents), index, index, 0, False, ""))
    return commits


@given(generate_commit_graph(), st.data())
def test_is_ancestor_agrees_with_ancestor_masks(commits, data):
    tagged_commits = data.draw(st.lists(st.sampled_from(commits), unique=True))
    releases = [Release(index, "", commit, ()) for index, commit in enumerate(tagged_commits)]
    main_line = list_first_parent_chain(data.draw(st.sampled_from(commits)))
    release_masks = compute_containing_release_masks(commits, releases)
    ancestry_index = AncestryIndex(commits, main_line, release_masks)
    for commit, ancestor_mask, _ in iter_ancestor_masks(commits):
        expected_indexes = list_set_bits(ancestor_mask)[:-1]  # The last is the commit itself.
        ancestor_indexes = [
            candidate.index
            for candidate in commits
            if ancestry_index.is_ancestor(candidate, commit)
        ]
        assert ancestor_indexes == expected_indexes


@given(generate_commit_graph())
def test_merged_commits_are_the_ancestors_that_the_first_parent_lacks(commits):
    for commit, ancestor_mask, parent_masks in iter_ancestor_masks(commits):
        if len(parent_masks) > 1:
            new_indexes = list_set_bits(ancestor_mask & ~parent_masks[0])
            expected_indexes = [index for index in new_indexes if len(commits[index].parents) < 2]
            merged_commits = list_merged_commits(commit, len(expected_indexes))
            assert sorted(merged.index for merged in merged_commits) == expected_indexes
