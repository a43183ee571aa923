"""The classification of commit messages, with the pretrained model."""

# ruff: noqa: RUF001

from math import log

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.labels.fixes.classification import classify_by_paper_keywords, classify_message
from dormant.labels.fixes.messages import find_closed_issues, parse_message
from dormant.labels.fixes.model import load_pretrained_fix_model

FIX_MESSAGES = r"""
Fix crash in parser
fix bug
Fixes #1
Closes #1
fixed
fix: off by one
fix(parser)!: reject empty input
BUG: wrong sign
[BUG] wrong sign
[Bugfix][Core] close the socket
hotfix for login
🐛 close the socket
:ambulance: close the socket
Revert "Cache the results"
Revert "Fix crash in parser"
Revert "Revert "Fix crash in parser""
Close the socket\n\nFixes: 0123abc456de ("Open a socket")
Add a mount\n\nCloses-Bug: #1863094
Raise the limit\n\nCloses: https://bugzilla.example.org/show_bug.cgi?id=16
Update the parser\n\nFixes #12
Tweak the timeout\n\nFixes: https://example.org/a/b/issues/12
Add a null check, fixes #12
Add missing become flag
Add crash fix for empty input
Create the pool once\n\naf9f6684 introduced a regression.
Avoid a deadlock on shutdown
unix: don't panic on empty input
APP-12. Client does not close its thread
Fix the typo that broke login
Fix typo in module name\n\nCloses-Bug: #12
Fix the login timeout and a typo
Fix comment parsing
Fix formatting of dates
Fix test discovery
Fix crash with deprecated options
Fix indentation
修复空指针异常
修改导出的bug
ログインの不具合を修正
Исправлена ошибка входа
Fehler beim Login behoben
Corrige el error de inicio
Arreglado el inicio de sesión
Correção do cálculo
Correction du calcul
修复登录时的空指针异常
修改bug：订单金额计算错误
解决并发下库存为负的问题
fix：购物车数量错误
ログイン時にクラッシュする不具合を修正
合計金額の計算ミスを修正
Absturz beim Speichern behoben
Fehler in der Summenberechnung korrigiert
Fehler beim Export beseitigt
Se arregla error al guardar
Поправил падение при входе
🩹 Round the total
🚑️ Restore login
fix: add a second timeout
✨ fix: round the total
Fix typo causing crash on login
fix: typo in SQL query causes data loss
fix: merge conflict detection misses renames
Add a timeout\n\nChangelog: fixed
Handle empty input correctly
Prevent a race on shutdown
"""
OTHER_MESSAGES = r"""
Set default port
Add prefix
debug output
Fix typo
Prepare 17.2.0 (#671)\n\n* Fix version
Prepare 26.4.0 release\n\nFixes #1525
fix: typos in messages
Fix a few comments
fix pyright type errors
Fix clang-tidy findings
docsrs cfg fixes
修复测试案例异常
Fix failing tests
Fix broken tests
Fix broken lint
Fix ansible-lint warnings
Fix ansible and yaml lint errors
Fix flake8
Fix the apt loops\n\nThis silences a deprecation warning.
Fix deprecation warnings
Fix task names
Fix merge conflicts
Fix formatting
Style fixes
Fix the docs
fix(docs): update the link
fix(deps): update left-pad
chore: fix imports
DOC: fix the example
feat: export to CSV\n\nFixes #12
Add support for IPv6, fixes #12
Fix #12: Add support for IPv6
Implement paging\n\nCloses #12
Release 1.2.0\n\nFixes #12
Send a watch event\n\nCloses #529 from someone/branch
Add a crash reporter
Add crash recovery page
Implement leak detection
Add bug report form
Add linear regression
Add an error page
Use a fixed seed
Add the --fix option
Rename fix_path
Add fixtures
Dispatch events
Add paging (#12)\n\n* Add paging\n* fix lint\n* fix the tests
Revert "Fix typo"
Revert "Revert "Cache the results""
修复错别字
新增导出功能
誤字を修正
Исправлена опечатка
Добавлен префикс
Tippfehler behoben
Corrige erratas
Corrige erro de digitação
Correction d'une faute de frappe
Ajoute les préfixes
修复文档错别字
解决冲突
解决合并冲突
新增支付解决方案
修复单元测试
検索機能を追加
デバッグログを追加
デバッグ用のコードを削除
コンフリクト解決
レビュー指摘の修正
テストを修正
設計を見直す
Export hinzugefügt
Merge-Konflikte behoben
Tests repariert
Corrige conflictos de merge
Arregla los tests
Solución inicial del módulo de pagos
Исправлены тесты
Исправил конфликты слияния
Исправления по ревью
💚 Fix CI build
🚨 Fix linter warnings
✏️ Fix typos
📝 Fix README
Fix review comments
Add debug logging
refactor: prevent a crash
Step 1
🐛 feat: add paging
Tidy total
Work on the parser
APP-1 step
"""


ONE_LINE_DIFF_FEATURES = dict.fromkeys(["lines removed", "lines added", "places", "files"], log(2))


def predict_confidence(message):
    """Return the confidence for a commit that rewrites one line, the most typical diff of a fix."""
    model = load_pretrained_fix_model()
    classification = classify_message(parse_message(message.replace(r"\n", "\n")), model)
    if not classification or not classification.is_fix:
        return 0
    if classification.log_odds is None:
        return 1
    return model.predict_confidence(classification.log_odds, ONE_LINE_DIFF_FEATURES)


def is_fix(message):
    return predict_confidence(message) >= load_pretrained_fix_model().threshold


@pytest.mark.parametrize("message", FIX_MESSAGES.strip().split("\n"))
def test_fix_message_is_classified_as_fix(message):
    assert is_fix(message)


@pytest.mark.parametrize("message", OTHER_MESSAGES.strip().split("\n"))
def test_other_message_is_not_classified_as_fix(message):
    assert not is_fix(message)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Merge pull request #1 from ada/patch-1\n\nFix crash", True),
        ("Merge pull request #1 from ada/fix-login\n\nClose the socket", True),
        ("Merge pull request #1 from ada/fix-12\n\nfeat: add paging", False),
        ("Auto merge of #1 - ada:paging, r=bob\n\nFix crash", True),
        ("Merged in paging (pull request #1)\n\nAdd paging", False),
        ("Merge pull request #1 from bug-hunter/paging\n\nPaging", False),
        ("Merge pull request #1 from ada/prefix", False),
        ("Merge pull request #1 from ada/b Fixes #2", True),
        ("Merge branch 'b' into 'main'\n\nClose the socket\n\nFixes #2", True),
        ("Merge branch 'b': fixes #1", True),
        ("Merge branch 'hotfix/login'", True),
        ("Merge branch 'fix-typos'", False),
        ("Merge branch 'paging' into fix-login", False),
        ("Merge branch 'paging'\n\nConflicts:\n\tsrc/bug.py", False),
        ('Merge "Fix crash" into stable/one', True),
        ("Merge b\n\nFixes #1", True),
    ],
)
def test_merge_is_classified_by_its_title_and_branch(message, expected):
    assert is_fix(message) == expected


@pytest.mark.parametrize(
    "prefix",
    [
        "Merged PR 4711: ",
        "Pull request #12: ",
        "Backport PR #12: ",
        "[PR #12/0a1b2c backport][stable-1] ",
        "[3.x] ",
        "Draft: ",
        "WIP: ",
        "fixup! ",
        "(#12) ",
        "🔧 ",
        "✨ ",
        "♻️ ",
        "👷‍♀️ ",
        ":wrench: ",
        "* ",
        "Merge pull request #1 from ada/topic\n\n",
        "Merged in topic (pull request #1)\n\n",
    ],
)
def test_forge_or_emoji_prefix_does_not_change_confidence(prefix):
    messages = [message for message in (FIX_MESSAGES + OTHER_MESSAGES).split("\n") if message]
    assert [
        message
        for message in messages
        if predict_confidence(prefix + message) != predict_confidence(message)
    ] == []


def test_paper_keywords_match_only_at_start_of_message():
    fix_messages = ["Fix typo", "bugfix", "Patching the role", "fail2ban: add a filter"]
    other_messages = [
        "Make fail2ban pluggable",
        "Add prefix",
        "hotfix",
        "nginx: fix",
        "Edit\n\nFix it",
    ]
    assert [
        message for message in fix_messages + other_messages if classify_by_paper_keywords(message)
    ] == fix_messages


def test_find_closed_issues_returns_closing_references_and_trailers():
    message = "Fixes #1, see #2\n\nCloses-Bug: 3\nResolves: APP-4"
    assert find_closed_issues(message) == {"#1", "#3", "app-4"}


MESSAGE_FRAGMENTS = [
    "fix",
    "Revert ",
    '"',
    "#1",
    "\n",
    ": ",
    "(",
    ")",
    "[",
    "]",
    " and ",
    "typo",
    "Merge ",
]


@given(st.lists(st.sampled_from(MESSAGE_FRAGMENTS) | st.text(max_size=5)).map("".join))
def test_classification_of_arbitrary_text_has_reason(message):
    classification = classify_message(parse_message(message), load_pretrained_fix_model())
    assert classification is None or classification.reason


@pytest.mark.parametrize("fragment", ["a", "fix ", "fixes:", " ", "\n", "a-", "http://"])
def test_trailer_at_end_of_huge_message_is_found(fragment):
    assert is_fix(f"{fragment * 500_000}x\n{fragment * 500_000}\n\nCloses-Bug: #1")


NEUTRAL_SUBJECTS = [
    "File upload",
    "Copy files",
    "Change the file path",
    "Use the index with auth",
    "Forward headers",
    "Work on URL values",
    "Post to the search channel",
    "Rename get_path to avoid confusion",
    "Refactor the loader to call super properly",
]


@pytest.mark.parametrize("subject", NEUTRAL_SUBJECTS)
def test_neutral_subject_with_one_line_diff_is_not_fix(subject):
    assert not is_fix(subject)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Feature/fixed header (#17)", False),
        ("Merged PR 17: Feature/fixed header", False),
        ("Feat/error page (#17)", False),
        ("Ada/feature/bug report form (#17)", False),
        ("Chore/fix imports (#17)", False),
        ("Docs/fix broken link", False),
        ("Refactor/crash handler", False),
        ("Merge branch 'feature/fixed-header'", False),
        ("Merge branch 'feature-fixed-header' into 'main'", False),
        ("Merged in feature/bug-report (pull request #9)", False),
        ("Merge pull request #1 from ada/feature/fixed-header\n\nSticky header", False),
        ("Merge pull request #1 from ada/feature/login\n\nFix crash on login", True),
        ("Merge branch 'feature/APP-12-fix-login-crash'", True),
        ("Feature/fix crash on login (#17)", True),
        ("Fix/cart total (#15)", True),
        ("Bugfix/cart total (#16)", True),
        ("test/runner.py: fix crash", True),
    ],
)
def test_branch_prefix_declares_type_of_work(message, expected):
    assert is_fix(message) == expected


def format_git_squash(*subjects):
    """Return git's default message for a squash of commits with `subjects`, oldest first."""
    entries = [
        f"commit {'a' * 40}\nAuthor: Ada\nDate:   Mon\n\n    {subject}\n" for subject in subjects
    ]
    return "Squashed commit of the following:\n\n" + "\n".join(reversed(entries))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("CSV export (#14)\n\n* fix the header", False),
        ("CSV export (#14)\n\n* wip\n\n* fix the header\n\nIt was broken.\n\n* review", False),
        ("CSV export\n\n* fix bug in writer\n\n* writer\n\nSee merge request shop/app!14", False),
        ("Merged PR 14: CSV export\n\n- writer\n- fix the header", False),
        ("Merged in csv (pull request #14)\n\nCSV export\n\n* fix the header\n* writer", False),
        ("CSV export\n\n# This is the commit message #2:\n\nfix the header", False),
        ("CSV export\n\n" + format_git_squash("writer", "fix the header"), False),
        (format_git_squash("CSV export", "fix the header"), False),
        (format_git_squash("Add a test", "Fix crash on empty cart", "review"), True),
        ("Fix crash on empty cart (#14)\n\n* add a guard\n\n* add a test", True),
        ("Cart total (#14)\n\nThis fixes a crash.\n\n* wip", True),
        ("Cart total (#14)\n\n* wip\n\n* round\n\nFixes #12", True),
        ("Cart total (#14)\n\n* wip\n\n* round\n\nCloses-Bug: #12", True),
    ],
)
def test_commit_list_in_squash_body_is_ignored(message, expected):
    assert is_fix(message) == expected
