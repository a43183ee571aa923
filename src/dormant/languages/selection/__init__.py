"""Decide which files of a repository are its own source code.

`file_selection.FileSelection` combines the user's patterns with the repository's `.gitattributes`
and with the default rules in `path_rules` and `content_rules`.
"""
