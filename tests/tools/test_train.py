"""The training scripts, and the consistency of the pretrained weight files with the code."""

import json
import random
import shutil
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import msgspec
import pytest

import dormant
from dormant.analysis.review.clones import model as clone_weights
from dormant.labels.fixes import model as fix_weights
from dormant.metrics.changes.features import CHANGE_FEATURES
from dormant.metrics.lines.features import LINE_FEATURES
from dormant.metrics.risk.features import FILE_FEATURES
from dormant.models.change_model import CHANGE_MODEL_PATH, ChangeModel, load_pretrained_change_model
from dormant.models.file_model import CALIBRATION_FEATURES, FILE_MODEL_PATH, FileModel
from dormant.models.line_model import LINE_MODEL_PATH, LineModel
from dormant.models.truncation_model import TRUNCATION_MODEL_PATH, TruncationModel
from tests.repos import Repo
from tools.train import (
    change_model,
    clone_model,
    file_model,
    fix_model,
    line_model,
    truncation_model,
)
from tools.train.common import (
    COMMIT_ID_PATTERN,
    TRAINING_COMMITS_KEY,
    PinnedClone,
    read_repository_list,
)
from tools.train.truncated_histories import read_change_samples

FILE_COUNT = 8
FIX_COUNT = 24


class Script(NamedTuple):
    """A training script, the type of its model, and its weight file in the package."""

    module: ModuleType
    model_type: type
    pretrained_path: Path
    repository_count: int = 2  # A script with a vocabulary needs more, to admit any token.

    @property
    def repository_names(self):
        return [f"owner/project{index}" for index in range(self.repository_count)]


SCRIPTS = {
    "file": Script(file_model, FileModel, FILE_MODEL_PATH),
    "line": Script(line_model, LineModel, LINE_MODEL_PATH, line_model.MIN_TOKEN_REPOSITORIES),
    "change": Script(
        change_model, ChangeModel, CHANGE_MODEL_PATH, change_model.MIN_TOKEN_REPOSITORIES
    ),
    "clone": Script(clone_model, clone_weights.CloneModel, clone_weights.WEIGHTS_PATH),
    "fix": Script(
        fix_model,
        fix_weights.FixModel,
        fix_weights.WEIGHTS_PATH,
        fix_model.MIN_FEATURE_REPOSITORIES,
    ),
}


def create_training_repo(path):
    """Return a repository with releases, labelled fixes, and duplicated bugs.

    Each feature adds the same faulty function to two files. The fix changes one copy, and every
    second time a later fix changes the other copy too.
    """
    repo, rng = Repo(path), random.Random(0)
    paths = [f"src/module{index}.py" for index in range(FILE_COUNT)]
    repo.commit("Start", {path: f"import os\n\nNAME = '{path}'\n" for path in paths})
    for index in range(FIX_COUNT):
        faulty_line = f"    total_{index} = compute_total_{index}(items, limit_{index} - 1)\n"
        fixed_line = faulty_line.replace(" - 1", " + offset")
        guard = f"    if not items:\n        return {index}\n" * (index % 3)
        function = f"\n\ndef handle_{index}(items):\n{guard}{faulty_line}    return total_{index}\n"
        first_path, second_path = rng.sample(paths, 2)
        files = {
            path: (repo.path / path).read_text() + function for path in (first_path, second_path)
        }
        repo.commit(f"feat: add handler {index} for APP-{100 + index}", files, days=35)
        repo.tag(f"v1.{index}")
        repo.edit(
            f"fix: crash in handler {index}, APP-{index + 1}", first_path, faulty_line, fixed_line
        )
        if index % 2:
            repo.edit(f"fix: wrong total in copy {index}", second_path, faulty_line, fixed_line)
    repo.commit("docs: add a guide", {"README.md": "A guide.\n"}, days=800)
    return repo


@pytest.fixture(scope="module")
def training_repo(tmp_path_factory):
    return create_training_repo(tmp_path_factory.mktemp("training") / "repo")


def run_script(script_name, directory, repo_path, commit_id):
    """Run a script on links to `repo_path` that are pinned to `commit_id`, and return its JSON."""
    (directory / "owner").mkdir(parents=True)
    rows = ["repository,labels,kind,set,commit"]
    for name in SCRIPTS[script_name].repository_names:
        (directory / name).symlink_to(repo_path, target_is_directory=True)
        labels = "jira" if name == "owner/project0" else "types"
        rows.append(f"{name},{labels},other,training,{commit_id}")
    (directory / "list.csv").write_text("\n".join(rows))
    bug_keys = [f"APP-{index + 1}" for index in range(FIX_COUNT)]
    (directory / "project0.csv").write_text("\n".join(["key", *bug_keys]))
    output_path = directory / "weights.json"
    jira_arguments = [directory] if script_name == "fix" else []
    flags = ["--list", directory / "list.csv", "--output", output_path, "--jobs", 1]
    SCRIPTS[script_name].module.main(list(map(str, [directory, *jira_arguments, *flags])))
    return json.loads(output_path.read_text())


@pytest.fixture(scope="module")
def trained_weights(training_repo, tmp_path_factory):
    """The weight file that each script writes for `training_repo`, by script name."""
    return {
        name: run_script(
            name, tmp_path_factory.mktemp(name), training_repo.path, training_repo.head
        )
        for name in SCRIPTS
    }


def read_pretrained_weights(script_name):
    return json.loads(SCRIPTS[script_name].pretrained_path.read_text())


@pytest.mark.parametrize("script_name", SCRIPTS)
def test_script_writes_a_valid_weight_file_with_the_pinned_commits(
    script_name, trained_weights, training_repo
):
    document = trained_weights[script_name]
    model = msgspec.convert(document, SCRIPTS[script_name].model_type)
    assert any(model.coefficients.values())
    assert all(abs(coefficient) < 100 for coefficient in model.coefficients.values())
    assert document[TRAINING_COMMITS_KEY] == dict.fromkeys(
        SCRIPTS[script_name].repository_names, training_repo.head
    )
    assert list(document) == list(read_pretrained_weights(script_name))


@pytest.mark.parametrize("script_name", SCRIPTS)
def test_commits_and_tags_after_the_pinned_commit_do_not_change_the_weights(
    script_name, trained_weights, training_repo, tmp_path
):
    newer_repo = Repo(tmp_path / "newer")
    shutil.copytree(training_repo.path, newer_repo.path, dirs_exist_ok=True)
    newer_repo.now = training_repo.now
    newer_repo.branch("maintenance", "v1.20")
    newer_repo.edit("fix: crash at startup", "src/module0.py", "import os", "import sys", days=300)
    newer_repo.tag("v1.20.1")
    newer_repo.switch("main")
    newer_repo.edit("fix: wrong name", "src/module1.py", "NAME =", "TITLE =", days=300)
    newer_repo.tag("v2.0")
    weights = run_script(script_name, tmp_path / "clones", newer_repo.path, training_repo.head)
    assert weights == trained_weights[script_name]


@pytest.mark.parametrize("script_name", SCRIPTS)
@pytest.mark.parametrize(
    ("commit_id", "expected_message"),
    [("1" * 40, "Cannot read owner/project0 at commit 1111"), ("main", "full commit id")],
)
def test_script_refuses_a_clone_without_the_pinned_commit(
    script_name, commit_id, expected_message, training_repo, tmp_path
):
    with pytest.raises(SystemExit, match=expected_message):
        run_script(script_name, tmp_path, training_repo.path, commit_id)
    assert not (tmp_path / "weights.json").exists()


@pytest.mark.parametrize(
    ("script_name", "key", "feature_names"),
    [
        ("file", "slopes", FILE_FEATURES),
        ("file", "level", CALIBRATION_FEATURES),
        ("line", "slopes", LINE_FEATURES),
        ("change", "slopes", CHANGE_FEATURES),
    ],
)
def test_pretrained_weights_match_the_declared_features(script_name, key, feature_names):
    assert list(read_pretrained_weights(script_name)[key]) == list(feature_names)


@pytest.mark.parametrize(("script_name", "key"), [("line", "level"), ("clone", "slopes")])
def test_pretrained_weights_match_the_computed_features(script_name, key, trained_weights):
    assert list(read_pretrained_weights(script_name)[key]) == list(
        trained_weights[script_name][key]
    )


def test_pretrained_fix_weights_match_the_computed_diff_features(training_repo):
    with PinnedClone("repo", training_repo.path, training_repo.head).open_history() as history:
        diff_features = fix_weights.compute_diff_features(history, history.get_commits()[:1])
    # The name of a word feature starts with a punctuation mark.
    feature_names = {
        name for name in read_pretrained_weights("fix")["weights"] if name[0].isalpha()
    }
    assert feature_names == {*diff_features, fix_weights.ISSUE_KEY_FEATURE}


@pytest.mark.parametrize("script_name", SCRIPTS)
def test_pretrained_weights_record_the_pinned_commit_of_every_training_repository(script_name):
    if script_name == "fix":
        all_rows = read_repository_list(fix_model.FIX_REPOSITORY_LIST_PATH)
        rows = [row for row in all_rows if row["set"] == "training"]
    else:
        rows = read_repository_list()
    document = read_pretrained_weights(script_name)
    commit_ids = document[TRAINING_COMMITS_KEY]
    assert commit_ids == {row["repository"]: row["commit"] for row in rows}
    assert all(COMMIT_ID_PATTERN.fullmatch(commit_id) for commit_id in commit_ids.values())
    if "repositories" in document:
        assert list(document["repositories"]) == list(commit_ids)


def test_truncation_script_writes_the_structure_of_the_pretrained_weights(
    training_repo, tmp_path, monkeypatch
):
    monkeypatch.setattr(truncation_model, "MAX_RELEASES", 1)
    list_path, output_path = tmp_path / "list.csv", tmp_path / "weights.json"
    rows = ["repository,set,commit", f"repo,development,{training_repo.head}", "absent,aside,"]
    list_path.write_text("\n".join(rows))
    flags = ["--list", list_path, "--output", output_path, "--jobs", 1]
    truncation_model.main(list(map(str, [training_repo.path.parent, *flags])))

    for path in output_path, TRUNCATION_MODEL_PATH:
        model = msgspec.json.decode(path.read_bytes(), type=TruncationModel)
        lines = model.line_scores
        for coefficients in lines.missing_coefficients, lines.boundary_coefficients:
            assert list(coefficients) == list(LINE_FEATURES)
            assert any(coefficients.values())
        for correction in model.passage_risk, model.file_risk, model.change_risk:
            assert all(correction.intercepts + correction.slopes)
    commit_ids = json.loads(TRUNCATION_MODEL_PATH.read_text())[TRAINING_COMMITS_KEY]
    development_commit_ids = {
        row["repository"]: row["commit"]
        for row in read_repository_list()
        if row["set"] == "development"
    }
    assert commit_ids
    assert commit_ids.items() <= development_commit_ids.items()


def test_simulated_depth_gives_the_risk_of_a_real_shallow_clone(training_repo, tmp_path):
    with PinnedClone("repo", training_repo.path, training_repo.head).open_history() as history:
        samples = read_change_samples(history, max_commits=100)
    all_inputs = [sample.inputs_by_extent.get("depth 50") for sample in samples]
    last_inputs = max(filter(None, all_inputs), key=lambda inputs: inputs.history_span.end_date)
    # The head changes no code, so the last change is HEAD~, and its base has a depth of 52 - 2.
    training_repo.git("clone", "--depth=52", training_repo.path.as_uri(), str(tmp_path / "shallow"))
    review = dormant.review("HEAD~^!", tmp_path / "shallow")
    assert review.risk == load_pretrained_change_model().predict(last_inputs)
