"""The commit graph, with its commits ordered by the date on which they landed.

A commit *lands* when it first becomes reachable from the main line or from a release tag, so the
commits of a branch land with its merge. In this order, parents always precede their children.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from msgspec import Struct

from dormant.common.dates import Timestamp
from dormant.common.text import abbreviate_id
from dormant.git.objects import RawCommit, get_subject

# A set of commits, stored as an integer in which bit `commit.index` is set for each member.
CommitMask: TypeAlias = int

_BOT_NAME = re.compile(r"\[bot\]|[-_ ]bot$|^(dependabot|renovate|github[- ]actions)", re.IGNORECASE)


class Commit(Struct, eq=False):
    """A node of the commit graph. Commits are compared by identity, within one history."""

    index: int  # The position in the landing order.
    id: str
    parents: tuple["Commit", ...]
    date: Timestamp  # The committer date, as corrected by `CommitDateResolver`.
    landed_at: Timestamp
    author_id: int  # Equal for commits whose authors share an email address or a name.
    is_bot: bool
    message: str
    # Whether the commit stands for all older ones in a truncated history; see `history.window`.
    is_boundary: bool = False

    @property
    def subject(self) -> str:
        """Return the first line of the message."""
        return get_subject(self.message)

    def __repr__(self) -> str:
        return f"Commit({abbreviate_id(self.id)})"


def get_chronological_key(commit: Commit) -> tuple[Timestamp, int]:
    """Return a key that sorts commits by their own date, and not by the date of their landing."""
    return commit.date, commit.index


def order_commits(
    raw_commits: Sequence[RawCommit],
    dates: Mapping[str, Timestamp],
    landing_ids: Iterable[str],
    boundary_ids: Collection[str] = (),
) -> list[Commit]:
    """Build the graph of `landing_ids` and their ancestors, and return it in landing order.

    `raw_commits` must be ordered children first. `landing_ids` are the commits that make others
    land: those of the main line and of the release tags. They are processed by date, and each is
    preceded by those of its ancestors that have not landed before.
    """
    raw_commits_by_id = {commit.id: commit for commit in raw_commits}
    depths = _compute_depths(raw_commits)

    def get_sort_key(commit_id: str) -> tuple[Timestamp, int, str]:
        # Among commits with equal dates, the depth puts a parent before its child.
        return dates[commit_id], depths[commit_id], commit_id

    commits_by_id: dict[str, Commit] = {}
    author_ids_by_alias: dict[str, int] = {}
    author_fields_by_signature: dict[tuple[str, str], tuple[int, bool]] = {}
    for landed_at, _, landing_id in sorted(map(get_sort_key, landing_ids)):
        new_ids, visited_ids = [landing_id], {landing_id}
        for commit_id in new_ids:  # The list grows during this breadth-first search.
            for parent_id in raw_commits_by_id[commit_id].parents:
                if parent_id not in commits_by_id and parent_id not in visited_ids:
                    visited_ids.add(parent_id)
                    new_ids.append(parent_id)
        if len(new_ids) > 1:
            new_ids.sort(key=get_sort_key)
        for commit_id in new_ids:
            raw_commit = raw_commits_by_id[commit_id]
            signature = raw_commit.author_name, raw_commit.author_email
            if signature not in author_fields_by_signature:
                author_fields_by_signature[signature] = (
                    _assign_author_id(author_ids_by_alias, *signature),
                    bool(_BOT_NAME.search(raw_commit.author_name)),
                )
            commits_by_id[commit_id] = Commit(
                len(commits_by_id),
                commit_id,
                tuple(map(commits_by_id.__getitem__, raw_commit.parents)),
                dates[commit_id],
                landed_at,
                *author_fields_by_signature[signature],
                raw_commit.message,
                commit_id in boundary_ids,
            )
    return list(commits_by_id.values())


def find_ancestor_ids(raw_commits: Sequence[RawCommit], tip_id: str) -> set[str]:
    """Return `tip_id` and the ids of its ancestors. `raw_commits` has children first."""
    ancestor_ids = {tip_id}
    for commit in raw_commits:
        if commit.id in ancestor_ids:
            ancestor_ids.update(commit.parents)
    return ancestor_ids


def find_descendant_ids(raw_commits: Sequence[RawCommit], ancestor_id: str) -> set[str]:
    """Return the ids of the descendants of `ancestor_id`. `raw_commits` has children first."""
    descendant_ids = {ancestor_id}
    for commit in reversed(raw_commits):
        if not descendant_ids.isdisjoint(commit.parents):
            descendant_ids.add(commit.id)
    return descendant_ids - {ancestor_id}


def iter_ancestor_masks(
    commits: Sequence[Commit],
) -> Iterator[tuple[Commit, CommitMask, list[CommitMask]]]:
    """Yield each of `commits` with its ancestor mask and with the ancestor mask of each parent.

    A commit's ancestor mask includes the commit itself. A mask is freed after the commit's last
    child, because keeping all of them would take quadratic memory.
    """
    remaining_child_counts = Counter(parent for commit in commits for parent in commit.parents)
    masks_by_commit: dict[Commit, CommitMask] = {}
    for commit in commits:
        parent_masks = [masks_by_commit[parent] for parent in commit.parents]
        ancestor_mask = 1 << commit.index
        for parent, parent_mask in zip(commit.parents, parent_masks, strict=True):
            ancestor_mask |= parent_mask
            remaining_child_counts[parent] -= 1
            if not remaining_child_counts[parent]:
                del masks_by_commit[parent]
        if commit in remaining_child_counts:
            masks_by_commit[commit] = ancestor_mask
        yield commit, ancestor_mask, parent_masks


def list_set_bits(mask: int) -> list[int]:
    """Return the indexes of the set bits of a commit or release mask, in ascending order."""
    if not mask:
        return []
    # Searching the binary string is linear. Shifting a large integer bit by bit is quadratic.
    lowest_index = (mask & -mask).bit_length() - 1
    digits_from_lowest = bin(mask >> lowest_index)[:1:-1]
    return [lowest_index + match.start() for match in re.finditer("1", digits_from_lowest)]


def list_first_parent_chain(tip: Commit) -> list[Commit]:
    """Return `tip` and its first parents back to the root, oldest first."""
    chain = [tip]
    while chain[-1].parents:
        chain.append(chain[-1].parents[0])
    return chain[::-1]


def _compute_depths(raw_commits: Sequence[RawCommit]) -> dict[str, int]:
    """Return the length of the longest path from each commit to a root, by commit id."""
    depths: dict[str, int] = {}
    for commit in reversed(raw_commits):
        depth = 0
        for parent_id in commit.parents:
            if depths[parent_id] >= depth:
                depth = depths[parent_id] + 1
        depths[commit.id] = depth
    return depths


def _assign_author_id(author_ids_by_alias: dict[str, int], name: str, email: str) -> int:
    """Return the id of the first author who used `email`, or else `name`, or else a new id.

    Both are registered in `author_ids_by_alias`, where they are compared case-insensitively.
    """
    aliases = [alias.casefold() for alias in (email and f"<{email}>", name) if alias]
    author_id = next(
        (author_ids_by_alias[alias] for alias in aliases if alias in author_ids_by_alias),
        len(author_ids_by_alias),
    )
    for alias in aliases:
        author_ids_by_alias.setdefault(alias, author_id)
    return author_id
