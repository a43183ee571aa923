"""The links between file revisions as flat lists, which the cache can store without the history."""

from msgspec import Struct

from dormant.common.memoize import memoize
from dormant.history.history import History
from dormant.history.patches import SAME_FILE, LineMapping, decode_line_mapping

_EMPTY_LINE_MAPPING = LineMapping((), [], {}, [])


class RevisionGraph(Struct, dict=True):
    """What is needed to follow lines through a history. It contains no source text.

    A revision is identified by its `FileRevision.index`, which indexes the first three lists.
    """

    parent_indexes: list[list[int]]
    commit_indexes: list[int]
    packed_line_mappings: list[bytes]  # Empty for a revision without an edit.
    edited_indexes_by_commit: list[list[int]]  # The indexes of `History.load_edited_revisions`.

    @memoize
    def get_line_mapping(self, revision_index: int) -> LineMapping:
        """Return the line mapping of a revision, which is empty if the revision has no edit."""
        packed_mapping = self.packed_line_mappings[revision_index]
        return decode_line_mapping(packed_mapping) if packed_mapping else _EMPTY_LINE_MAPPING

    def find_carried_source(self, revision_index: int, source_index: int) -> int:
        """Return the revision that had the lines with this `CarriedLines.source_index` before."""
        if source_index != SAME_FILE:
            commit_index = self.commit_indexes[revision_index]
            revision_index = self.edited_indexes_by_commit[commit_index][source_index]
        return self.parent_indexes[revision_index][0]


@memoize
def load_revision_graph(history: History) -> RevisionGraph:
    """Return the graph of all revisions of `history`, which is built once."""
    return build_revision_graph(history)


def build_revision_graph(history: History) -> RevisionGraph:
    """Return the graph of all revisions of `history`, with the edits that they have now."""
    revisions_by_commit = history.load_edited_revisions()  # This attaches the edits.
    revisions = history.load_revisions().revisions
    return RevisionGraph(
        parent_indexes=[[parent.index for parent in revision.parents] for revision in revisions],
        commit_indexes=[revision.commit.index for revision in revisions],
        packed_line_mappings=[
            revision.edit.packed_line_mapping if revision.edit else b"" for revision in revisions
        ],
        edited_indexes_by_commit=[
            [revision.index for revision in commit_revisions]
            for commit_revisions in revisions_by_commit
        ],
    )
