"""Explicit declarations of what a commit is: a type, a trailer or a changelog fragment.

A changelog fragment is a file that contains one entry of the next release notes.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dormant.common.patterns import compile_lazily
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.labels.fixes.messages import BUG_TRAILER_PATTERN, CommitMessage
from dormant.languages.definitions.ansible import ANSIBLE
from dormant.languages.registry import get_language

FEATURE_REASON = "a feature"
CHORE_REASON = "a chore"
MAX_FRAGMENT_BYTES = 20_000

_FIX_TYPE_PATTERN = compile_lazily(
    r"(?:^|[/, ])(?:(?:bug ?|hot|quick)?fix(?:e[sd])?|bug)(?:$|[/,])"
)
_FEATURE_TYPE_PATTERN = compile_lazily("feat|feature|enh|enhancement")
_CHORE_TYPE_PATTERN = compile_lazily(
    "docs?|documentation|readme|chores?|style|sty|refactor|cleanup|maint|mnt|tests?|tst|ci|build"
    "|bld|deps|deps-dev|release|lint|typos?|examples?"
)
_FRAGMENT_DIRECTORY_PATTERN = compile_lazily(
    r"(?:^|/)(?:\.?change(?:log)?s?(?:\.d)?|news(?:\.d|fragments)?|releasenotes|upcoming_changes)/",
    re.IGNORECASE,
)
_FIX_CATEGORIES = r"bug ?fix(?:es)?|bug|fix(?:e[sd])?|security(?:_fixes)?"
_OTHER_CATEGORIES = (
    "features?|new|added|improvement|enhancements?|change|m(?:in|aj)or_changes|docs?|misc|trivial"
    "|removal|deprecation|(?:removed|deprecated)_features"
)
_CATEGORY = rf"(?:(?P<fix>{_FIX_CATEGORIES})|{_OTHER_CATEGORIES})"
# A category in a file name, as in towncrier's 123.bugfix.rst, or in fix_the_thing.md.
_CATEGORY_SUFFIX_PATTERN = compile_lazily(rf"\.{_CATEGORY}(?:\.\d+)?(?:\.(?:rst|md|txt))?$")
_CATEGORY_PREFIX_PATTERN = compile_lazily(rf"{_CATEGORY}_")
# A category in the text, in the formats of Ansible, reno, scriv, changie, GitLab and go-changelog.
_CATEGORY_HEADING_PATTERN = compile_lazily(
    rf"^(?:#+ |(?:kind|type): *|```release-note:)?{_CATEGORY}(?::|\r?$)",
    re.IGNORECASE | re.MULTILINE,
)
_HTML_COMMENT_PATTERN = compile_lazily(r"(?s)<!--.*?(?:-->|\Z)")


# For each category of a fragment, whether it is a fix. A fragment can have none, or both kinds.
_FixFlags = set[bool]


class Declaration(NamedTuple):
    """A project's own statement that a commit is, or is not, a fix."""

    is_fix: bool
    reason: str  # The evidence of a fix, or the reason why the commit is not one.


def find_trailer_declaration(message: CommitMessage) -> Declaration | None:
    """Return the declaration of a trailer such as "Closes-Bug: #12", which always marks a fix."""
    match = BUG_TRAILER_PATTERN.search(message.body)
    return match and Declaration(True, f"trailer: {match[0].strip()}")


def find_type_declaration(message: CommitMessage) -> Declaration | None:
    """Return the declaration of the first tag of `message` that is a type, such as "fix:"."""
    for tag in message.tags:
        if _FIX_TYPE_PATTERN.search(tag):
            if _CHORE_TYPE_PATTERN.fullmatch(message.scope):  # As in "fix(docs):".
                return Declaration(False, CHORE_REASON)
            return Declaration(True, f'type: "{tag}"')
        if _FEATURE_TYPE_PATTERN.fullmatch(tag):
            return Declaration(False, FEATURE_REASON)
        if _CHORE_TYPE_PATTERN.fullmatch(tag):
            return Declaration(False, CHORE_REASON)
    return None


def is_changelog_fragment(path: str) -> bool:
    """Return whether `path` is in a directory of changelog fragments, and is not source code."""
    # A fragment in YAML has the same suffix as an Ansible file.
    return bool(_FRAGMENT_DIRECTORY_PATTERN.search(path)) and get_language(path) in (None, ANSIBLE)


def find_fragment_declarations(
    history: History, commits: Sequence[Commit]
) -> dict[Commit, Declaration]:
    """Return a declaration for each of `commits` that adds a changelog fragment with a category."""
    fragments = [
        (commit, path, new_blob)
        for commit, changes in zip(commits, history.load_path_changes(commits), strict=True)
        for path, old_blob, new_blob in changes
        if new_blob and not old_blob and is_changelog_fragment(path)
    ]
    fix_flags_by_blob = {blob: _classify_fragment_name(path) for _, path, blob in fragments}
    unclassified_blobs = [blob for blob, fix_flags in fix_flags_by_blob.items() if not fix_flags]
    fix_flags_by_blob |= _classify_fragment_texts(history, unclassified_blobs)

    fix_fragment_paths: dict[Commit, str] = {}
    other_work_commits = set()
    for commit, path, blob in fragments:
        fix_flags = _classify_fragment_name(path) or fix_flags_by_blob[blob]
        if True in fix_flags:
            fix_fragment_paths.setdefault(commit, path)
        if False in fix_flags:
            other_work_commits.add(commit)
    declarations = dict.fromkeys(
        other_work_commits - fix_fragment_paths.keys(),
        Declaration(False, "no fix, by the changelog"),
    )
    for commit, path in fix_fragment_paths.items():
        # A merge that adds fragments of both kinds does not identify which commits are fixes.
        if len(commit.parents) < 2 or commit not in other_work_commits:
            declarations[commit] = Declaration(True, f"changelog: {path}")
    return declarations


def _classify_fragment_name(path: str) -> _FixFlags:
    """Return the flag of the category in the file name, or no flag if it has none."""
    name = path.rpartition("/")[2].lower()
    match = _CATEGORY_SUFFIX_PATTERN.search(name)
    if not match and name.endswith(".md"):
        match = _CATEGORY_PREFIX_PATTERN.match(name)
    return {bool(match["fix"])} if match else set()


def _classify_fragment_texts(history: History, blobs: list[str]) -> dict[str, _FixFlags]:
    """Return the flags of the categories in each of `blobs` of at most `MAX_FRAGMENT_BYTES`."""
    sizes = history.objects.read_sizes(blobs)
    history.cache.record_missing_blobs(blob for blob in blobs if blob not in sizes)
    small_blobs = [blob for blob, size in sizes.items() if size <= MAX_FRAGMENT_BYTES]
    fix_flags_by_blob = {}
    for blob, content in zip(small_blobs, history.objects.read_blobs(small_blobs), strict=True):
        # A fragment's template may list every category in a comment.
        text = _HTML_COMMENT_PATTERN.sub("", (content or b"").decode("latin-1"))
        matches = _CATEGORY_HEADING_PATTERN.finditer(text)
        fix_flags_by_blob[blob] = {bool(match["fix"]) for match in matches}
    return fix_flags_by_blob
