"""Parse tag names as version numbers."""

import re
from functools import lru_cache
from typing import NamedTuple

from dormant.common.patterns import compile_lazily

# All patterns apply to the name in lower case. This one splits it into prefix, version and suffix.
_TAG_PARTS = compile_lazily(r"(.*?)(?<!\d)(\d+(?:[._-]\d+)+|\d+(?=$|[-_.]?(?:alpha|beta|rc)))(.*)")
# A single number is a version only with no prefix, or after a prefix such as "v" or "release-".
_SINGLE_NUMBER_PREFIX = compile_lazily(
    r"(?:.*[-_/@])?(?:v|r|rel|release|ver|version|stable)[-_/.]?|"
)
_FINAL_RELEASE_SUFFIX = compile_lazily(
    r"(?:[-_.+]?(?:final|ga|release|stable|lts|incubating|incubator|post|patch|hotfix|sp|p|u|r"
    r"|fix|rel)?[-_.]?\d*|[a-z]|\+.*)"
)
_EDITION_SUFFIX = compile_lazily(
    r"[-_.](?:ce|ee|oss|foss|community|enterprise|ent|pro|free|lite|public|jre)(?:[-_.]?\d+)?"
)
_PRERELEASE_WORD = compile_lazily(
    r"(?<![a-z])(?:alpha|beta|rc|cr|pre|preview|dev|snapshot|nightly|canary|next|milestone|test"
    r"|candidate|ea|unstable|experimental)(?![a-z])"
)
_SHORT_PRERELEASE_SUFFIX = compile_lazily(r"[-_.]?[abcm][-_.]?\d+|[-_.]?[ab]")
# A tag such as before-2.0 mentions a version, but marks another commit than that release.
_NON_RELEASE_WORD = compile_lazily(
    r"(?<![a-z])(?:before|after|backup|archive|branch|branchpoint|merge|merged|start|eol|eom|em"
    r"|tmp|temp|old|wip)(?![a-z])"
)
_GENERIC_PREFIX_TEXT = compile_lazily(
    r"(?<![a-z])(?:v|r|rel|releases?|ver|version)(?![a-z])|[^a-z]"
)


class VersionTag(NamedTuple):
    """The parts of a tag name. For example, api-v2.1.0-ce is ("api", (2, 1, 0), False, "-ce")."""

    series: str  # The letters before the version, without words such as "v" and "release".
    version: tuple[int, ...]
    is_prerelease: bool
    edition: str  # A suffix that denotes neither a pre-release nor a final release, or "".


def parse_tag(name: str) -> VersionTag | None:
    """Parse a name such as v1.2, release-3.4.0, REL_1_2, r7 or 2.0rc1. Return None for others."""
    tag = _parse_with_any_suffix(name)
    return tag if tag and (not tag.edition or _EDITION_SUFFIX.fullmatch(tag.edition)) else None


def parse_tag_with_unknown_suffix(name: str) -> VersionTag | None:
    """Parse a name such as v2.1.0-acme, which `parse_tag` rejects only because of its suffix.

    Return None for all other names, and for a name such as 2.1.x, which marks the end of a branch.
    """
    if name.lower().endswith(".x") or parse_tag(name):
        return None
    return _parse_with_any_suffix(name)


@lru_cache(10_000)
def _parse_with_any_suffix(name: str) -> VersionTag | None:
    name = name.lower()
    match = _TAG_PARTS.fullmatch(name)
    if not match or _NON_RELEASE_WORD.search(name):
        return None
    prefix, version_text, suffix = match.groups()
    version = tuple(map(int, re.findall(r"\d+", version_text)))
    if len(version) == 1 and not _SINGLE_NUMBER_PREFIX.fullmatch(prefix):
        return None
    series = _GENERIC_PREFIX_TEXT.sub("", prefix)
    has_prerelease_suffix = bool(
        _PRERELEASE_WORD.search(suffix) or _SHORT_PRERELEASE_SUFFIX.fullmatch(suffix)
    )
    is_prerelease = has_prerelease_suffix or bool(_PRERELEASE_WORD.fullmatch(series))
    edition = "" if has_prerelease_suffix or _FINAL_RELEASE_SUFFIX.fullmatch(suffix) else suffix
    return VersionTag(series, version, is_prerelease, edition)
