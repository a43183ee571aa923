import inspect
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import pytest

import dormant
from dormant.analysis.workspace import MAX_CACHED_HISTORIES
from dormant.config.options import LearningOptions, RepositoryOptions
from dormant.config.settings import Settings
from dormant.history.blame import BlameTracker
from dormant.models.training_config import TrainingConfig
from tests.labels.helpers import commit_line_change, commit_modules, write_tracker_export


def test_methods_return_the_same_results_as_the_functions(demo):
    with dormant.Project(demo) as project:
        assert project.scan(top=3) == dormant.scan(demo, top=3)
        assert project.scan(rev="v1.9.0") == dormant.scan(demo, rev="v1.9.0")
        assert project.explain("shop/search.py") == dormant.explain("shop/search.py", demo)
        assert project.review("HEAD~3..") == dormant.review("HEAD~3..", demo)
        assert project.dormancy() == dormant.dormancy(demo)
        assert project.mine().equals(dormant.mine(demo))
        assert dormant.fixes(project) == project.fixes() == dormant.fixes(demo)
    with pytest.raises(dormant.DormantError, match="closed"):
        project.scan()


def test_queries_see_new_commits_tags_settings_and_bugs(repo):
    commit_modules(repo, "a", "b")
    commit_line_change(repo, "APP-1", "a")
    bugs = write_tracker_export(repo, "APP-1")
    with dormant.Project(repo, bugs=bugs, releases="tags") as project:

        def get_scan_counts():
            summary = project.scan().summary
            return summary.fixes, summary.releases, summary.files

        assert get_scan_counts() == (1, 0, 2)
        commit_line_change(repo, "APP-2", "b")
        assert get_scan_counts() == (1, 0, 2)
        write_tracker_export(repo, "APP-1", "APP-2")
        assert get_scan_counts() == (2, 0, 2)
        repo.tag("v1")
        assert get_scan_counts() == (2, 1, 2)
        repo.git("reset", "--hard", "HEAD~")
        repo.write({"dormant.toml": "exclude = ['b.py']"})
        assert get_scan_counts() == (1, 0, 1)
        assert project.scan(exclude=[]).summary.files == 2


def test_project_is_thread_safe(demo):
    paths = [file.path for file in dormant.scan(demo).files]
    with dormant.Project(demo) as project, ThreadPoolExecutor(4) as pool:
        explanations = list(pool.map(project.explain, paths))
    assert [explanation.rank for explanation in explanations] == list(range(1, len(paths) + 1))


def test_project_stays_usable_after_an_error(demo):
    with dormant.Project(demo) as project:
        with pytest.raises(dormant.DormantError):
            project.explain("nothing.py")
        assert project.explain("shop/search.py").bugs


def test_report_and_explain_blame_each_revision_once(demo, monkeypatch):
    blamed_revisions = []
    compute_blame = BlameTracker._compute_blame

    def record_call(tracker, revision, *arguments):
        blamed_revisions.append((type(tracker), revision))
        return compute_blame(tracker, revision, *arguments)

    monkeypatch.setattr(BlameTracker, "_compute_blame", record_call)
    with dormant.Project(demo) as project:
        project.report()
        project.explain("shop/search.py")
    assert len(blamed_revisions) == len(set(blamed_revisions)) > 300


def test_every_keyword_argument_is_typed():
    assert [*RepositoryOptions.__annotations__] == [
        "rev",
        "config",
        "fetch_blobs",
        *(field.name for field in fields(Settings)),
    ]
    assert ["learner", *LearningOptions.__annotations__] == [
        field.name for field in fields(TrainingConfig)
    ]
    for function in filter(
        inspect.isfunction, (getattr(dormant, name) for name in dormant.__all__)
    ):
        for parameter in inspect.signature(function).parameters.values():
            assert parameter.kind != parameter.VAR_KEYWORD or "Options" in str(parameter.annotation)


def test_relative_path_survives_a_change_of_working_directory(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(demo)
    with dormant.Project(".") as project:
        monkeypatch.chdir(tmp_path)
        assert project.scan() == dormant.scan(demo)


@pytest.mark.parametrize("use_url", [False, True])
def test_project_recovers_from_deleted_cache(repo, cache_dir, use_url):
    commit_modules(repo, "a", "b")
    commit_line_change(repo, "Fix crash", "a")
    source = repo.path.as_uri() if use_url else repo
    expected = dormant.explain("a.py", source)
    with dormant.Project(source) as project:
        project.scan()
        shutil.rmtree(cache_dir)
        assert project.explain("a.py") == expected
        assert len([*cache_dir.rglob("*.sqlite")]) == 1


COUNT_LIVE_HISTORIES = """
import gc, sys
import dormant
from dormant.history.history import History

gc.set_threshold(10**9)  # as in a large program, where full collections are rare
project = dormant.Project(sys.argv[1])
for index in range(16):
    with project.open_history({"rev": f"HEAD~{index}"}) as history:
        history.payload = [history, *([number] for number in range(100_000))]
print(sum(type(value) is History for value in gc.get_objects()))
"""


def test_evicted_histories_are_freed(demo):
    output = subprocess.check_output([sys.executable, "-c", COUNT_LIVE_HISTORIES, demo])
    assert int(output) <= 2 * MAX_CACHED_HISTORIES


def test_invalid_option_is_rejected_by_the_constructor(demo):
    with pytest.raises(dormant.DormantError, match="Unknown preset"):
        dormant.Project(demo, preset="x")
