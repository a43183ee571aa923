"""The `trend` command: the bugs in each release, and the change of the bug rate."""
