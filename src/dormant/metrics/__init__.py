"""The catalogue of metrics for files, commits, functions and lines.

*Product* metrics depend only on a file's content (`product`), and *process* metrics on the commits
that led to a release (`process`). The subpackages hold the metrics of the other grains and the
features of the pretrained models. All metrics that need the history query one `event_index`.
"""
