"""Tests that run the GitHub Action, the recipes of docs/ci.md and the shell completion."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from tests.analysis.review.shop import undo_fix
from tests.git.remotes import clone_repository

ROOT = Path(__file__).parents[3]
BIN_DIRECTORY = Path(sys.executable).parent
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}
WORKFLOW, GITLAB_JOB, PRE_COMMIT_CONFIG = re.findall(
    r"(?ms)^```yaml\n(.*?)^```", (ROOT / "docs/ci.md").read_text()
)


def run_bash(script, cwd, **env):
    """Run `script` with the shell options of GitHub Actions, and return the finished process."""
    env = os.environ | {"PATH": f"{BIN_DIRECTORY}{os.pathsep}{os.environ['PATH']}"} | env
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


@pytest.fixture
def reverting_shop(shop):
    """Return a shop whose branch `topic` has one commit, which reverts a fix."""
    undo_fix(shop)
    shop.commit("Simplify")
    return shop


@pytest.fixture
def run_action(reverting_shop, tmp_path):
    """Return a function that runs the Action's review step and returns its outputs."""
    (tmp_path / "dormant-venv").symlink_to(BIN_DIRECTORY.parent)
    files = {name: str(tmp_path / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    env = dict.fromkeys(STEPS["review"]["env"].keys() - {"DORMANT_CACHE_DIR"}, "") | files
    env |= {"RUNNER_TEMP": str(tmp_path), "HEAD": "HEAD", "CHECKOUT": "."}

    def run_review_step(**inputs):
        process = run_bash(STEPS["review"]["run"], reverting_shop, **env | inputs)
        assert process.returncode == 0, process.stderr
        output_lines = (tmp_path / "GITHUB_OUTPUT").read_text().splitlines()
        return dict(line.split("=", 1) for line in output_lines)

    return run_review_step


def test_action_treats_a_branch_name_as_data(run_action, reverting_shop, tmp_path):
    name = "x$(touch${IFS}ran)\"';"
    reverting_shop.git("branch", name, "main")
    outputs = run_action(BASE=name, FAIL_ON="1%")
    assert (outputs["speaks-up"], outputs["status"]) == ("true", "1")
    assert json.loads(Path(outputs["sarif"]).read_text())["runs"][0]["results"]
    assert "Fix crash number 1" in (tmp_path / "GITHUB_STEP_SUMMARY").read_text()
    assert not (reverting_shop.path / "ran").exists()
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


def test_action_compares_a_new_branch_with_the_default_branch(run_action, reverting_shop):
    reverting_shop.git("update-ref", "refs/remotes/origin/main", "main")
    outputs = run_action(BEFORE="0" * 40, DEFAULT_BRANCH="main")
    assert (outputs["speaks-up"], outputs["status"]) == ("true", "0")
    with pytest.raises(AssertionError, match="is not a commit"):
        run_action(BASE="nope")


def test_action_saves_the_cache_that_the_review_uses_before_the_gate():
    restore_inputs, save_inputs = STEPS["restore"]["with"], STEPS["save"]["with"]
    assert restore_inputs["path"] == STEPS["review"]["env"]["DORMANT_CACHE_DIR"]
    assert restore_inputs["path"] == save_inputs["path"]
    assert "github.run_id" in restore_inputs["key"]
    assert restore_inputs["key"].startswith(restore_inputs["restore-keys"].splitlines()[0])
    step_ids = ["cache-key", "restore", "review", "save", "gate"]
    assert [step_id for step_id in STEPS if step_id in step_ids] == step_ids


def test_action_has_one_cache_key_prefix_for_each_checkout_and_config(tmp_path):
    for checkout, config in (".", ""), (".", ""), ("a, b", ""), (".", "strict.toml"):
        env = {"CHECKOUT": checkout, "CONFIG": config, "RUNNER_OS": "Linux"}
        run_bash(STEPS["cache-key"]["run"], tmp_path, GITHUB_OUTPUT="outputs", **env)
    outputs = (tmp_path / "outputs").read_text().splitlines()
    assert all(re.fullmatch(r"prefix=dormant-Linux-\d+-", output) for output in outputs)
    assert outputs[0] == outputs[1]
    assert len(set(outputs)) == 3


def test_action_does_not_pass_a_push_whose_previous_commit_is_missing(
    run_action, reverting_shop, tmp_path
):
    checkout = clone_repository(reverting_shop, tmp_path / "shallow", "--depth=1")
    previous_id = reverting_shop.git("rev-parse", "HEAD^")
    with pytest.raises(AssertionError, match=f"git fetch --unshallow origin {previous_id}"):
        run_action(CHECKOUT=str(checkout), BEFORE=previous_id, DEFAULT_BRANCH="topic")


def test_action_reviews_a_blobless_checkout(run_action, reverting_shop, tmp_path):
    checkout = clone_repository(reverting_shop, tmp_path / "blobless", "--filter=blob:none")
    inputs = {"CHECKOUT": str(checkout), "BASE": "origin/main", "FAIL_ON": "fixed-lines"}
    assert run_action(FETCH_BLOBS="true", **inputs)["status"] == "1"


def test_action_warns_about_a_shallow_checkout(shared_shop, tmp_path):
    shared_shop.git("clone", "-q", "--depth=1", f"file://{shared_shop}", str(tmp_path / "shallow"))
    process = run_bash(STEPS["checkout"]["run"], tmp_path, CHECKOUT="shallow")
    assert process.returncode == 0 and "fetch-depth: 0" in process.stdout
    assert run_bash(STEPS["checkout"]["run"], shared_shop, CHECKOUT=".").returncode == 0
    process = run_bash(STEPS["checkout"]["run"], tmp_path, CHECKOUT="nowhere")
    assert (
        process.returncode == 2
        and "nowhere" in process.stderr
        and "fetch-depth" not in process.stdout
    )


def test_action_sets_the_library_path_of_its_python(tmp_path):
    """The fake Python, like that of a self-hosted runner, starts only with LD_LIBRARY_PATH set."""
    python = tmp_path / "tools/bin/python"
    for directory in python.parent, tmp_path / "tools/lib":
        directory.mkdir(parents=True)
    python.write_text(
        f'#!/bin/sh\n[ "${{LD_LIBRARY_PATH%%:*}}" -ef "{tmp_path}/tools/lib" ] || exit 127\n'
        'mkdir -p "$3/bin" && ln -s /bin/true "$3/bin/pip"\n'
    )
    python.chmod(0o755)
    env = {"PYTHON": str(python), "RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": "outputs"}
    assert run_bash(STEPS["install"]["run"], tmp_path, **env).returncode == 0
    assert (tmp_path / "outputs").read_text().startswith(f"libraries={tmp_path}/tools/")
    assert "install.outputs.libraries" in STEPS["review"]["env"]["LD_LIBRARY_PATH"]


def test_recipes_install_the_tested_versions(tmp_path, repo):
    """pip is replaced by a script that prints the constraints file that it is given."""
    repo.commit("Start", {"constraints.txt": "numpy==2.0.0\n"})
    pip = tmp_path / "dormant-venv/bin/pip"
    pip.parent.mkdir(parents=True)
    pip.write_text('#!/bin/sh\nwhile [ "${1:?}" != --constraint ]; do shift; done\ncat "$2"\n')
    pip.chmod(0o755)
    env = {"PYTHON": "true", "RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": "outputs"}
    env |= {"GITHUB_ACTION_PATH": str(repo), "DORMANT_URL": repo.path.as_uri()}
    env |= {"PATH": f"{pip.parent}{os.pathsep}{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    gitlab_script = "\n".join(yaml.safe_load(GITLAB_JOB)["dormant"]["before_script"])
    for script in STEPS["install"]["run"], gitlab_script:
        assert run_bash(script, tmp_path, **env).stdout == "numpy==2.0.0\n"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_workflow_passes_actionlint(repo):
    # actionlint checks the inputs and outputs only of a local Action.
    local_workflow = WORKFLOW.replace("OWNER/dormant@main", "./dormant")
    repo.write({".github/workflows/a.yml": WORKFLOW, ".github/workflows/b.yml": local_workflow})
    repo.write({"dormant/action.yml": (ROOT / "action.yml").read_text()})
    process = run_bash("actionlint", repo)
    assert process.returncode == 0, process.stdout
    repo.write({".github/workflows/b.yml": local_workflow.replace("comment: true", "coment: true")})
    assert "coment" in run_bash("actionlint", repo).stdout


@pytest.fixture
def comment_server():
    """Yield the stored comments and the URL of a fake GitHub API for one pull request."""
    stored_comments = [
        {"id": 0, "user": {"type": "User"}, "body": "**Dormant:** quoted by a person"}
    ]

    class Handler(BaseHTTPRequestHandler):
        def handle_request(self):
            request_body = json.loads(
                self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}"
            )
            match self.command, self.path.split("?")[0].split("/")[1:]:
                case "POST", ["repos", "o", "r", "issues", "7", "comments"]:
                    stored_comments.append(
                        {"id": len(stored_comments), "user": {"type": "Bot"}} | request_body
                    )
                case "PATCH", ["repos", "o", "r", "issues", "comments", comment_id]:
                    stored_comments[int(comment_id)] |= request_body
            self.send_response(200 if self.path.startswith("/repos/o/r/") else 403)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(stored_comments).encode())

        do_GET = do_POST = do_PATCH = handle_request

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield stored_comments, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.skipif(not shutil.which("gh"), reason="gh is not on PATH")
def test_action_updates_a_single_comment(comment_server, tmp_path):
    stored_comments, url = comment_server
    env = {"GITHUB_API_URL": url, "NUMBER": "7", "MARKDOWN": "review.md", "HOME": str(tmp_path)}
    env |= dict.fromkeys(("GH_TOKEN", "GH_ENTERPRISE_TOKEN"), "none")
    env |= {"GH_NO_UPDATE_NOTIFIER": "1", "DO_NOT_TRACK": "1", "NO_PROXY": "127.0.0.1"}

    def run_comment_step(text, speaks_up, repository="o/r"):
        (tmp_path / "review.md").write_text(f"**Dormant:** {text}")
        script = STEPS["comment"]["run"]
        process = run_bash(
            script, tmp_path, SPEAKS_UP=speaks_up, GITHUB_REPOSITORY=repository, **env
        )
        assert process.returncode == 0, process.stderr
        return [item["body"].split()[1] for item in stored_comments], "::warning" in process.stdout

    assert run_comment_step("quiet", "false") == (["quoted"], False)
    assert run_comment_step("look", "true") == (["quoted", "look"], False)
    assert run_comment_step("settled", "false") == (["quoted", "settled"], False)
    assert run_comment_step("refused", "true", "a/fork") == (["quoted", "settled"], True)


def test_gitlab_job_writes_a_code_quality_report(reverting_shop):
    job = yaml.safe_load(GITLAB_JOB)["dormant"]
    base_id = reverting_shop.git("rev-parse", "main")
    assert (
        run_bash(*job["script"], reverting_shop, CI_MERGE_REQUEST_DIFF_BASE_SHA=base_id).returncode
        == 0
    )
    report = json.loads(
        (reverting_shop.path / job["artifacts"]["reports"]["codequality"]).read_text()
    )
    assert {issue["location"]["path"] for issue in report} == {"cart.py"}
    assert (
        run_bash(*job["script"], reverting_shop).returncode == 0
    )  # This is the job of the target branch.
    assert json.loads((reverting_shop.path / "dormant.json").read_text()) == []


def run_gitlab_job(checkout):
    """Run the job's script for a merge request into main. Return its report and its git trace."""
    job = yaml.safe_load(GITLAB_JOB)["dormant"]
    cache_directory = job["variables"]["DORMANT_CACHE_DIR"].replace(
        "$CI_PROJECT_DIR", str(checkout)
    )
    assert [Path(cache_directory)] == [checkout / path for path in job["cache"]["paths"]]
    # The wrapper also sees the git processes that Dormant starts with an isolated environment.
    wrapper = checkout / ".git/bin/git"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\necho "$@" >> "$0.log"\nexec {shutil.which("git")} "$@"\n')
    wrapper.chmod(0o755)
    process = run_bash(
        *job["script"],
        checkout,
        CI_MERGE_REQUEST_DIFF_BASE_SHA="main",
        DORMANT_CACHE_DIR=cache_directory,
        PATH=os.pathsep.join([str(wrapper.parent), str(BIN_DIRECTORY), os.environ["PATH"]]),
    )
    assert process.returncode == 0, process.stderr
    return (checkout / "dormant.json").read_text(), Path(f"{wrapper}.log").read_text()


def test_gitlab_job_diffs_nothing_in_a_fresh_clone_with_restored_cache(reverting_shop, tmp_path):
    cold_report, cold_trace = run_gitlab_job(reverting_shop.path)
    checkout = tmp_path / "next-job"
    reverting_shop.git("clone", "-q", "--no-local", ".", checkout)
    reverting_shop.git("-C", checkout, "branch", "main", "origin/main")
    shutil.copytree(reverting_shop.path / ".dormant-cache", checkout / ".dormant-cache")
    warm_report, warm_trace = run_gitlab_job(checkout)
    assert warm_report == cold_report
    assert "diff-tree -p" in cold_trace
    assert "diff-tree -p" not in warm_trace


def test_gitlab_job_discards_a_committed_cache(reverting_shop):
    reverting_shop.commit("Add a cache", {".dormant-cache/histories/forged.sqlite": "entries"})
    run_gitlab_job(reverting_shop.path)
    assert not (reverting_shop.path / ".dormant-cache/histories/forged.sqlite").exists()


def test_pre_commit_hook_reviews_only_staged_changes(shop):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    [configured_hook] = yaml.safe_load(PRE_COMMIT_CONFIG)["repos"][0]["hooks"]
    assert configured_hook["id"] == hook["id"]
    undo_fix(shop)
    shop.git("add", "cart.py")
    shop.write({"schema.py": "x = 1\n"})
    output = run_bash(f"{hook['entry']} {shlex.join(configured_hook['args'])}", shop).stdout
    assert "cart.py" in output and "schema.py" not in output


def test_shell_completion_suggests_formats(tmp_path):
    completion_env = {"COMP_WORDS": "dormant review --format s", "COMP_CWORD": "3"}
    assert (
        run_bash("dormant", tmp_path, _DORMANT_COMPLETE="complete_bash", **completion_env).stdout
        == "sarif\n"
    )
