"""One module per grain: files, commits, functions and lines.

Each has a function `iter_parts(history, ledger, releases, metric_ids)` that yields the rows of its
grain as data frames with the identifying columns, `known_at` and the metrics.
"""
