"""Find clones: duplicates of the lines that a change edits, which the change left unedited.

`edits` extracts the edit patterns, `line_index` finds similar lines in the repository, `search`
verifies those candidates, and `model` selects the clones to report.
"""
