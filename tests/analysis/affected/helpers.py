"""Helpers that extract statuses from the result of `affected`."""

import dormant

FAULTY_JAVASCRIPT = "export function getLastItem(items) {\n  return items[items.length];\n}\n"
JAVASCRIPT_FIX = ("items.length", "items.length - 1")  # The old and the new text.


def get_statuses_by_name(refs):
    return {ref.name: ref.status for ref in refs}


def find_only_bug(repo, fix=None, **options):
    """Run `affected`, assert that it reports exactly one bug, and return that bug."""
    [bug] = dormant.affected(fix, repo, **options).bugs
    return bug


def find_ref_statuses(repo, fix=None, **options):
    """Return the status of each release and branch for the only bug, by name."""
    bug = find_only_bug(repo, fix, **options)
    return get_statuses_by_name(bug.releases + bug.branches)
