"""Determine from the reports of coverage tools which lines the tests execute.

`parsers` reads a report, `path_matching` maps its file names to repository paths, and
`line_coverage` combines the reports, using `statements` for the lines that they do not list.
"""
