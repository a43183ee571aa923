"""Audit inferred labels with human raters.

`sample` draws the items, and `verdicts` writes and reads the raters' CSV files. `voting` decides
each item by majority. `score` and `correct` turn those decisions into a precision and into
a corrections file.
"""
