"""Parallel commands work without Unix-only modules, and with spawned processes."""

import json

WITHOUT_UNIX = """
import os, signal, sys
sys.modules.update(dict.fromkeys(["fcntl", "pwd", "grp", "resource", "termios"]))
for name in "fork", "killpg", "setsid", "getpgid":
    delattr(os, name)
del signal.SIGXFSZ
import threading  # a process with threads is never forked
threading.Thread(target=threading.Event().wait, daemon=True).start()
"""


def test_corpus_and_study_run_without_unix_features(demo, cli, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_UNIX)
    (tmp_path / "list.txt").write_text(str(demo))
    run_options = {"env": {"PYTHONPATH": str(tmp_path)}, "cwd": tmp_path}
    cli("corpus", "list.txt", "-o", "corpus", "--no-filter", "--offline", **run_options)
    small_study_flags = (
        "--max-snoring",
        "0.3",
        "--learner",
        "oner",
        "--permutations",
        "10",
        "--format",
        "json",
    )
    process = cli("study", "snoring", "corpus", "-o", "out", *small_study_flags, **run_options)
    assert len(json.loads(process.stdout)["projects"]) == 1
