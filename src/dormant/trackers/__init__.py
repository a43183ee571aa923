"""Read the fixed bugs of issue trackers and of their export files.

`sources.load_tracker_data` is the entry point. Issues come from `services` for a live tracker, or
from `exports` for a file. `issue.BugRules` then selects the fixed bugs among them.
"""
