"""Word lists that recognise chores, cleanups and cues in a lower-case commit message.

A *chore* corrects something other than the product's behaviour: a typo, a lint warning, a test or
a merge conflict. The fix model cannot learn this distinction, because projects label `fix: typo`
as a fix. A *cleanup* is a chore or any other change that preserves behaviour.

A *cue* is a word that indicates a fix. The model also gives weight to words such as "file", "path"
or "with", which only correlate with fixes. They raise the confidence in a message that has a cue,
but they do not make a neutral message a fix.
"""

from dormant.common.patterns import compile_lazily


def _create_word_pattern(alternatives: str) -> str:
    """Return a pattern for any of the whitespace-separated `alternatives`, as a whole word."""
    return rf"\b(?:{'|'.join(alternatives.split())})\b"


# These name a chore at any position in a clause.
_CHORE_TERMS = _create_word_pattern(
    r"""typos? typographical (?:mis)?spell(?:ings?|ed) grammar grammatical cosmetics?
    \w*lint(?:s|ers?|ing)? flake8 pep-?8 pyflakes ruff mypy pyright pytype pyrefly biome
    clang-(?:tidy|format) codespell isort pycodestyle (?:cpp|static)check docsrs rubocop clippy
    checkstyle (?:find|spot)bugs sonar\w* shellcheck (?:go|rust)fmt go\svet prettier phpcs phpstan
    psalm pre-commit cod(?:e|ing)\s?style deprecations? flaky\stests?
    warnings?(?=$|\W\W|[:.]|\s(?:in|on|of|for|from|with|about|regarding|by|fix\w*)\b)
    (?:task|play|handler)s?\s(?:names?|descriptions?|titles?) names?\sof\s(?:\w+\s)?tasks?
    merge\sconflicts? (?:review|pr)\s(?:comments?|feedback|findings) (?:code|after)\sreview
    (?:compil\w+|build|gcc|clang|msvc|ansible)\swarnings? unused\s(?:imports?|variables?|vars?)"""
)
# These name a chore only as the whole object: "Fix comments", but not "Fix comment parsing".
_CHORE_OBJECTS = _create_word_pattern(
    r"""(?:doc|java|go|js|php|rust)?docs? documentation docstrings? comments? readme changelog
    tests? testing specs? test\s?cases? (?:ci|travis)(?:\s(?:builds?|jobs?|pipelines?))? build
    format formatting style styling white\s?spaces? spacing wording naming
    licen[sc]e(?:\sheaders?)? copyright coverage typing type\s(?:hints?|annotations?)
    (?:[\w-]+\s){1,2}tests examples? merge rebase conflicts? nits? names imports?\sorder(?:ing)?
    line\slengths? deprecated\b.*"""
)
# These may stand between a verb and its object.
_FILLER_WORDS = _create_word_pattern(
    r"""a an the some few more all many several various minor small little trivial another other
    remaining last up of for in to code coding source unit integration failing broken bad wrong
    missing outdated trailing extra new yaml ansible python go js my our"""
)
_END_OF_OBJECT = (
    r"(?=\s*(?:$|[.,;:(\[#!]|(?:in|on|for|to|after|from|with|again|issues?|errors?|failures?"
    r"|problems?|warnings?|violations?|nits?)\b))"
)
_VERSION_BUMP = r"^prepar\w+ (?:(?:for|the|release|version) )*v?\d+\.\d|^bump\w* (?:the )?version\b"
_CHORE_PATTERN = compile_lazily(
    rf"{_CHORE_TERMS}|{_VERSION_BUMP}"
    rf"|(?:\bfix(?:e[sd]|ing)?|\bcorrect\w*|^resolve[sd]?):?\s+(?:{_FILLER_WORDS}\s+)*"
    rf"{_CHORE_OBJECTS}{_END_OF_OBJECT}"
    rf"|^(?:{_FILLER_WORDS}\s+)*{_CHORE_OBJECTS}\s+fix(?:e[sd])?\b"
)
# A typo that causes a malfunction is a real bug.
_MALFUNCTION_PATTERN = compile_lazily(r"\b(?:crash\w*|caus(?:es|ed|ing) (?!\w*lint|\w* ?warning))")
# A first line that is not a list item, and names the linter or warning that prompted the change.
_TOOL_REQUEST_PATTERN = compile_lazily(
    r"\s*[^*\s-].{0,150}?\b(?:\w*lint(?:er|ing)?|flake8|deprecation warning)s?\b"
)

# These describe restructuring or the maintenance of a branch, with no change of behaviour.
_RESTRUCTURING_VERBS = _create_word_pattern(
    r"""refactor\w* factor\w*\s(?:out|in) renam(?:e[sd]?|ing) clean(?:s|ed|ing)?[\s-]?ups?
    tid(?:y|ied|ying) simplif\w+ reword\w* rephras\w+ reformat\w* restructur\w+ reorgani[sz]\w+
    restyl\w+ polish\w* document(?:ed|ing)?(?=\s(?:the|how|that|why|new)\b) documented"""
)
_MAINTENANCE_TOPICS = _create_word_pattern(
    r"""styl(?:e|ing|istic) nit(?:s|picks?)? format(?:ting|ter)? black white\s?spaces? wording
    readability naming (?:doc|java|go|js)?docs? documentation docstrings? comments? readme
    change\s?log changes(?:\.\w+)?$ news release\snotes? (?:type\s)(?:hints?|annotations?)
    tests? test\s?cases? specs? coverage reviews? reviewers?(?:'s?)? feedback suggest(?:ions?|ed)
    remarks (?:requested\s)changes changes\srequested clean\w* refactor\w*
    (?:unused|dead|useless|redundant|debug(?:ging)?|leftover)\b.*"""
)
_MAINTENANCE_VERBS = _create_word_pattern(
    r"""add\w* updat\w+ improv\w+ adjust\w* tweak\w* appl(?:y|ie[sd]|ying) address\w*
    incorporat\w+ implement\w* respond\w* remov\w+ drop\w* delet\w+ kill\w* run ran writ\w+
    extend\w* expand\w* clarif\w+ better chang\w+ fix\w* make made per as now pr regression"""
)
_CLEANUP_PATTERN = compile_lazily(
    rf"^(?:(?:{_FILLER_WORDS}|{_MAINTENANCE_VERBS})\s+)*+"
    rf"(?:{_RESTRUCTURING_VERBS}|{_MAINTENANCE_TOPICS})"
    r"|^(?:extract\w*|inlin\w+|document)\b|^mov\w+ .*\b(?:helpers?|module|function|method)s?$"
    r"|^(?:use|prefer|switch\w* to|convert\w* (?:\w+ )?to) (?:an? )?(?:f-?string|format string"
    r"|(?:\w+ )?comprehension|template literal|arrow function|early return|\w+ quote)s?\b"
    r"|^(?:add|improv)\w* (?:some |more )?(?:debug )?(?:logging|logs?|log \w+)$"
    r"|^(?:sort|reorder|organi[sz]e)\w* (?:the )?imports|\b(?:readability|clarity|clean-?up)$"
    r"|\b(?:per|from|after|on|to|by|for) (?:\S+ )?(?:review|feedback)\b|\bas (?:suggest|request)ed"
)
_LEADING_RESTRUCTURING_PATTERN = compile_lazily(rf"(?:{_FILLER_WORDS}\s+)*+{_RESTRUCTURING_VERBS}")

_SYMPTOM_WORDS = r"""bugs? crash(?:es|ed|ing)? br(?:oken?|eaks) fail(?:s|ed|ing|ures?)? wrong(?:ly)?
    incorrect(?:ly)? invalid bad(?:ly)? missing leak(?:s|ed|ing)? race deadlocks? hang(?:s|ing)
    panics? segfaults? npe corrupt\w* undefined stale accidental(?:ly)? unexpected(?:ly)? ignored
    unable cannot should must dont do(?:es)?n't can't not"""
_CORRECTION_WORDS = r"""fix correct(?:ly)? proper(?:ly)? prevent avoid ensure sure restore preserve
    handle honou?r respect treat reject ignore catch guard saniti[sz]e harden actually gracefully
    escape workaround"""
# Features also use these words: "error page", "close button", "show a spinner when loading".
_AMBIGUOUS_WORDS = r"""errors? exceptions? problems? regression caus\w+ introduced fail break null
    empty unknown duplicates? double twice overflow resolve handling quote strip close reset
    clear fallback stop skip keep when only always never before after during while again
    even until once still too no non without instead \w+n't (?:closes|fixes)\s\#
    issues? conflicts? between (?:in)?compatib\w+ normali[sz]e check"""

_STRONG_CUE_PATTERN = compile_lazily("|".join(f"{_SYMPTOM_WORDS} {_CORRECTION_WORDS}".split()))
_WEAK_CUE_PATTERN = compile_lazily("|".join(_AMBIGUOUS_WORDS.split()))
_FEATURE_NAME_SYMPTOM_PATTERN = compile_lazily(
    r"^((?:add|implement|introduc|creat)\w* (?:an? |the |new )*)(?:crash|bug|leak|panic|deadlock)"
    r" (?=[a-z])(?!fix|guard|workaround|protection|prevention|check)"
)
# At the start of a subject, "fixed size" without a hyphen is more often a verb and its object.
_FIXED_AS_ADJECTIVE_PATTERN = compile_lazily(
    r"(?:\bfixed-|(?<=[a-z] )fixed )(?=(?:width|point|size|length)\b)"
)


def is_chore(clause: str) -> bool:
    """Return whether `clause` names a chore, and no malfunction that it caused."""
    return bool(_CHORE_PATTERN.search(clause)) and not _MALFUNCTION_PATTERN.search(clause)


def is_cleanup(subject: str) -> bool:
    """Return whether `subject` names a chore, a refactoring, tests, docs or review changes."""
    if is_chore(subject):
        return True
    return bool(_CLEANUP_PATTERN.search(subject)) and not _MALFUNCTION_PATTERN.search(subject)


def is_restructuring(subject: str) -> bool:
    """Return whether `subject` starts with a verb that implies unchanged behaviour."""
    return bool(_LEADING_RESTRUCTURING_PATTERN.match(subject))


def is_requested_by_tool(body: str) -> bool:
    """Return whether `body` opens by naming a linter or a deprecation warning."""
    return bool(_TOOL_REQUEST_PATTERN.match(body))


def remove_false_cues(subject: str) -> str:
    """Return `subject` without cues that only name a feature: "add crash page", "fixed-width"."""
    return _FIXED_AS_ADJECTIVE_PATTERN.sub("", _FEATURE_NAME_SYMPTOM_PATTERN.sub(r"\1", subject))


def is_strong_cue(word: str) -> bool:
    """Return whether `word` names a symptom or a correction."""
    return bool(_STRONG_CUE_PATTERN.fullmatch(word))


def is_cue(word: str) -> bool:
    """Return whether `word` is a strong cue, or one that needs the support of other words."""
    return is_strong_cue(word) or bool(_WEAK_CUE_PATTERN.fullmatch(word))
