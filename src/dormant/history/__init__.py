"""The commits, releases, file revisions and blame of a repository, read once and then cached.

`history.History` is the entry point. It builds each stage on demand from the previous ones:

1. The commit graph: `commit_dates`, `graph`, `tags`, `release_detection` and `releases`.
2. File identity: `path_changes`, `rename_tracking` and `revisions`.
3. The edit of each revision: `edit_index`, `diffing`, `formatting_changes` and `moved_lines`.
4. The origin of each line: `blame` and `line_history`.

`cache` and `commit_store` persist the stages between runs. `path_limited` is an alternative to
`History` that reads only a few paths, and `base` has what the two share. `contents` reads and
classifies file contents, and `notes` reports to the user how a history was read.
"""
