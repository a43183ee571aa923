"""The `affected` command: which releases and branches have a bug, and which have its fix.

`command` is the entry point, and `queries` builds the result. For each release, `evidence` collects
what the commit graph and `matching` show about the bug, and `status` decides from that.
"""
