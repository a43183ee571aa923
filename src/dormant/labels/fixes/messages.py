"""Parse a commit message into its parts, without the text that forges and tools add to it.

A forge is a hosting service such as GitHub. Unless stated otherwise, the patterns and private
functions of this module take lower-case text.
"""

import re
import tomllib
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from dormant.common.patterns import compile_lazily
from dormant.labels.fixes.keywords import is_cleanup

MAX_SUBJECT_LENGTH = 300
MAX_BODY_LENGTH = 5000

# The subjects that git, forges and merge queues generate for a merge.
_MERGE_SUBJECT_PATTERN = compile_lazily(
    r"""merge(?: pull request #\d+ (?:in \S+ )?from (?:[^/\s]+/(?=\S+$))?(?P<pull_branch>\S+)"""
    r"""| (?:remote[- ])?(?:tracking )?(?:branch|tag|commit) '(?P<git_branch>[^']*)'(?: of \S+)?"""
    r"""| "(?P<title>.*)"|d in (?P<bitbucket_branch>\S+)(?: \(pull request #\d+\))?)"""
    r"""(?: (?:in)?to \S+)?"""
    r"""|(?:auto|rollup) merge of #\d+ - (?:\S+:)?(?P<queue_branch>[^\s,]+)(?:, r=\S+)?"""
)
# Git lists the conflicts and, with --log, the merged subjects, which are classified separately.
_GIT_MERGE_LIST_PATTERN = compile_lazily(r"^(?:#? ?conflicts:|\* \S.*:$)", re.MULTILINE)
# One prefix of a subject, such as a pull request number, "Revert", an emoji, a key or a tag.
_SUBJECT_PREFIX_PATTERN = compile_lazily(
    r"""(?:merged? (?:pr |pull request )?[#!]?\d+|(?:backport )?(?:pr|mr|pull request) [#!]?\d+"""
    r"""|draft(?=:)|wip(?=\W)|(?:fixup|squash|amend)!|resolve(?= ")|\(?[#!]\d+\)?"""
    r"""|(?P<revert>revert(?:s|ed|ing)?\b(?:\([^)]*\))?|⏪|:rewind:)"""
    r"""|(?P<emoji>[🐛🚑🩹]|:[a-z_0-9+-]+:)|\[(?P<bracket_tag>[^\]]*)\]"""
    r"""|(?P<key>[a-z][a-z0-9]+-\d+\b(?!\.\d))"""
    r"""|(?P<tag>[\w/.-]+(?:, ?[\w/.-]+)*+) ?(?:\((?P<scope>[^)]*)\))?!?[:\uff1a](?!//|:)"""
    r"""|[^\w\s])[\s.,"']*""",
)
_BRANCH_TYPES = "feat(?:ure)?|enhancement|chores?|docs?|refactor|cleanup|style|tests?|ci"
# Some teams start every branch with "feature/", so "feature/fix login" is left to the model.
_BRANCH_PREFIX_PATTERN = compile_lazily(
    rf"(?:[\w.-]+/)?(?P<type>{_BRANCH_TYPES})/(?!\S*[:./]\w|\S*:)"
    r"(?!(?:(?<=feature/)|(?<=feat/))(?:(?:[a-z]+[- ])?#?\d+\W+)?(?:bug|hot)?fix\b)"
)
_SUBJECT_SUFFIX_PATTERN = compile_lazily(
    r"(?:\s*\((?:#|!|pull request #)\d+\)|\s*\[(?:skip ci|ci skip)\])+"
)
# A tracker's key such as abc-12. Names such as utf-8 and versions such as storm-1.0 are excluded.
_ISSUE_KEY_PATTERN = compile_lazily(r"\b(?!utf|sha|iso|cve)[a-z][a-z0-9]+-\d+\b(?!\.\d)")
_BUG_EMOJI = {"🐛", "🚑", "🩹", ":bug:", ":ambulance:", ":adhesive_bandage:"}
_ISSUE_REFERENCE = (
    r"(?:(?:[\w.-]+/[\w.-]+)?#|gh-|[a-z][a-z0-9]+-(?=\d+\b(?!\.\d))|https?://\S+[/=])\d+\b"
)
# A closing keyword with its issue, as in "fixes #12". Each keyword checks the word boundary after
# its first letter, because the regex engine can skip to a literal but not to a boundary.
CLOSING_REFERENCE_PATTERN = compile_lazily(
    r"(?P<verb>f(?<!\w.)ix(?:e[sd]|ing)?|c(?<!\w.)los(?:e[sd]?|ing)|r(?<!\w.)esolv(?:e[sd]?|ing))"
    rf"(?: for)?:?\s*(?:issue:?\s*)?\(?(?P<issue>{_ISSUE_REFERENCE})(?! from \S+/)\)?"
)
# A trailer that declares a bug fix, as in "closes-bug: #12" or "fixes: 0123abc".
BUG_TRAILER_PATTERN = compile_lazily(
    r"^[ \t]*(?:(?:clos|fix|resolv|partial)\w*[- ]bugs?\b:?\s*\S*?(?P<bug>\d+)"
    r"|fixes:\s*(?:commit )?(?=\d*[a-f]|\d{7})[0-9a-f]{7,64}\b|changelog: *(?:fixed|security)\b"
    r"|(?:closes|fixes|resolves):\s*(?:\S*(?:show_bug|\+bug|/bugs/)\S*|(?:rh)?bz\W*\d+))",
    re.MULTILINE,
)
# The keywords of Dalla Palma et al., Algorithm 1. Their tool matches only the start of a message.
PAPER_KEYWORD_PATTERN = compile_lazily(
    "bug|fix|error|crash|problem|fail|defect|patch", re.IGNORECASE
)

_GIT_SQUASH_HEADER = "squashed commit of the following:"
_GIT_LOG_HEADER_PATTERN = compile_lazily(r"^commit [0-9a-f]{7,64}\b.*(?:\n\w+:.*)*", re.MULTILINE)
# GitHub, GitLab, Gitea and Bitbucket list commits with "*". Git's two formats have a header.
_COMMIT_LIST_PATTERN = compile_lazily(
    rf"^(?:\* |{_GIT_SQUASH_HEADER}|commit [0-9a-f]{{7,64}}$|# this is the commit message #)",
    re.MULTILINE,
)
_DASH_LIST_PATTERN = compile_lazily(r"^- ", re.MULTILINE)
_PULL_REQUEST_SUBJECT_PATTERN = compile_lazily(r"^merged (?:pr|in) |\((?:#|!|pull request #)\d+\)")

_GLOSSARY_PATH = Path(__file__).with_name("glossary.toml")
_NON_LATIN_PATTERN = compile_lazily(r"[^\x00-\u024f\u2019]+")


@dataclass(frozen=True, slots=True)
class CommitMessage:
    """The parts of a commit message, in lower case."""

    subject: str  # Without prefixes, and with the words of the glossary translated to English.
    body: str
    tags: tuple[str, ...] = ()  # "fix(parser): [core] net: …" has the tags fix, core and net.
    scope: str = ""  # "parser" in that example.
    branch: str = ""  # The branch that the subject of a merge names.
    has_issue_key: bool = False  # Whether the subject names a tracker's issue, such as ABC-12.
    revert_count: int = 0  # 1 for a revert, and 2 for the revert of a revert.


class _SubjectPrefixes(NamedTuple):
    """What the prefixes of a subject declare. The first three fields are as in `CommitMessage`."""

    tags: tuple[str, ...]
    scope: str
    revert_count: int
    end_index: int  # The index in the subject of the text that follows the prefixes.


def parse_message(text: str) -> CommitMessage:
    """Return the parts of the raw commit message `text`.

    The generated subject of a merge or a squash is replaced by the title that describes its work.
    """
    subject, body = _split_message(text)
    branch, original_subject = "", subject
    if subject == _GIT_SQUASH_HEADER:
        subject, body = _split_message(_select_squash_message(body))
    if merge_match := _MERGE_SUBJECT_PATTERN.match(subject):
        subject, body, branch = _parse_merge_message(merge_match, body)
    subject = _SUBJECT_SUFFIX_PATTERN.sub("", subject).lstrip()
    tags, scope, revert_count, end_index = _parse_prefixes(subject)
    # "#0" preserves the reference to an issue, without making the project's name a word.
    english_subject = translate_to_english(_ISSUE_KEY_PATTERN.sub("#0", subject[end_index:]))
    # A key must be in upper case. In lower case it is as likely to be a branch, such as stable-2.
    has_issue_key = any(key.upper() in text for key in _ISSUE_KEY_PATTERN.findall(subject))
    body = _remove_commit_list(original_subject, body)
    return CommitMessage(english_subject, body, tags, scope, branch, has_issue_key, revert_count)


def is_revert(text: str) -> bool:
    """Return whether the raw message `text` is git's for a revert, and not for reverting one."""
    return text.lstrip().startswith('Revert "') and parse_message(text).revert_count % 2 == 1


def find_closed_issues(text: str) -> set[str]:
    """Return the references, in lower case, to the issues that the raw message `text` closes."""
    text = text[:MAX_BODY_LENGTH].lower()
    issues = {match["issue"] for match in CLOSING_REFERENCE_PATTERN.finditer(text)}
    bug_numbers = (match["bug"] for match in BUG_TRAILER_PATTERN.finditer(text))
    return issues | {f"#{number}" for number in bug_numbers if number}


def find_subject_key(subject: str) -> str | None:
    """Return the first issue key in the raw `subject`, in lower case, or None for a revert."""
    if "revert" in (lower_subject := subject.lower()):
        return None
    keys = _ISSUE_KEY_PATTERN.findall(lower_subject)
    return next((key for key in keys if key.upper() in subject), None)


@lru_cache(maxsize=256)  # Merges and backports repeat the subjects of recent commits.
def translate_to_english(text: str) -> str:
    """Return the lower-case `text` with the words of the glossary translated to English.

    Other words in non-Latin scripts are removed.
    """
    if not text.isascii():
        text = normalize("NFKC", text)
    pattern, translations = _load_glossary()
    text, translated_count = pattern.subn(
        lambda match: f" {translations[match.lastindex or 0]} ", text
    )
    text = _NON_LATIN_PATTERN.sub(" ", text)
    if not translated_count:
        return text
    words = text.split()
    # German and Japanese put the verb last, but the model expects it first.
    words.sort(key=lambda word: word not in ("fix", "add"))
    return " ".join(words)


@cache
def _load_glossary() -> tuple[re.Pattern[str], list[str]]:
    """Return a pattern for all foreign words, and the English translation by group number."""
    glossary = tomllib.loads(_GLOSSARY_PATH.read_text("utf-8"))
    unspaced_groups, spaced_groups = (
        "|".join(f"({'|'.join(words.split())})" for words in glossary[section].values())
        for section in ("unspaced", "spaced")
    )
    pattern = re.compile(rf"(?=[\u3000-\ud7af])(?:{unspaced_groups})|\b(?=\w)(?:{spaced_groups})\b")
    return pattern, ["", *glossary["unspaced"], *glossary["spaced"]]


def _split_message(text: str) -> tuple[str, str]:
    """Return the subject and the body of `text`, truncated and in lower case."""
    subject, _, body = text.strip().partition("\n")
    if len(body) > MAX_BODY_LENGTH:  # The middle is removed, because trailers are at the end.
        body = f"{body[: MAX_BODY_LENGTH // 2]}\n{body[-MAX_BODY_LENGTH // 2 :]}"
    return " ".join(subject[:MAX_SUBJECT_LENGTH].lower().split()), body.lower()


def _parse_prefixes(subject: str) -> _SubjectPrefixes:
    tags: list[str] = []
    scope, has_bug_emoji = "", False
    index = revert_count = 0
    while prefix := _SUBJECT_PREFIX_PATTERN.match(subject, index):
        if CLOSING_REFERENCE_PATTERN.match(subject, index):  # "fixes: #12" is not a tag.
            break
        index, scope = prefix.end(), scope or prefix["scope"] or ""
        revert_count += bool(prefix["revert"])
        if tag := prefix["tag"] or prefix["bracket_tag"]:
            tags.append(tag)
        has_bug_emoji |= prefix["emoji"] in _BUG_EMOJI
    if branch_prefix := _BRANCH_PREFIX_PATTERN.match(subject, index):
        index = branch_prefix.end()
        tags.append(branch_prefix["type"])
    if has_bug_emoji:  # This tag comes last, because a type in words takes precedence.
        tags.append("fix")
    return _SubjectPrefixes(tuple(tags), scope, revert_count, index)


def _parse_merge_message(match: re.Match[str], body: str) -> tuple[str, str, str]:
    """Return the title, description and branch of a merge whose subject is matched by `match`."""
    branch = (
        match["pull_branch"]
        or match["git_branch"]
        or match["bitbucket_branch"]
        or match["queue_branch"]
        or ""
    )
    inline_title = match["title"] or match.string[match.end() :].strip(" .,:-")
    description = _GIT_MERGE_LIST_PATTERN.split(body, maxsplit=1)[0]
    # Without a title in the subject, the first line of the body becomes the title.
    title, description = _split_message(f"{inline_title}\n{description}")
    branch_title = _format_branch_title(branch)
    # In a branch whose prefix declares other work, such as "docs/fix-links", "fix" is not a cue.
    if _BRANCH_PREFIX_PATTERN.match(branch_title):
        branch = ""
    return title or branch_title, description, branch


def _format_branch_title(branch: str) -> str:
    """Return the title that a forge proposes for `branch`, with a "/" after its type."""
    return re.sub("[-_]+", " ", re.sub(rf"^({_BRANCH_TYPES})[-_]", r"\1/", branch))


def _select_squash_message(body: str) -> str:
    """Return the message that states the purpose of a `git merge --squash` without a title.

    That is the oldest message in `body` that is not a cleanup. Git lists the newest first.
    """
    entries = reversed(_GIT_LOG_HEADER_PATTERN.split(body))
    messages = [entry.strip() for entry in entries if entry.strip()]
    substantive_messages = [text for text in messages if not is_cleanup(text.partition("\n")[0])]
    return next(iter(substantive_messages or messages), "")


def _remove_commit_list(subject: str, body: str) -> str:
    """Return `body` without a squash's list of commits, but with the issues that those close.

    The later commits of a branch mostly correct its earlier ones, so a "fix" in such a list is no
    evidence that the branch fixed a bug of the main line.
    """
    start_index = _find_commit_list(subject, body)
    references = (
        match[0]
        for pattern in (CLOSING_REFERENCE_PATTERN, BUG_TRAILER_PATTERN)
        for match in pattern.finditer(body, start_index)
    )
    return "\n".join([body[:start_index], *references])


def _find_commit_list(subject: str, body: str) -> int:
    """Return the index in `body` at which squashed commits are listed, or `len(body)`."""
    matches = [_COMMIT_LIST_PATTERN.search(body)]
    if _PULL_REQUEST_SUBJECT_PATTERN.search(subject):  # Azure DevOps lists commits with "-".
        matches.append(_DASH_LIST_PATTERN.search(body))
    return min((match.start() for match in matches if match), default=len(body))
