"""The metrics and features of a change: a commit, a range of commits or uncommitted work."""
