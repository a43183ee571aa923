"""The tables and the repository on which `train`, `predict` and `evaluate` are tested."""

from tests.repos import Repo
from tests.tables import generate_table

TABLE = generate_table(release_count=6)
UNDATED_TABLE = TABLE.drop("commit", "released_at", "known_at", "observed_until", "file_id")


def create_buggy_repo(path):
    """Return a repository in which each release has a bug in large.py, which is fixed after it."""
    repo = Repo(path)
    source = "".join(f"x{index} = {index}\n" for index in range(30))
    repo.commit("Start", {"large.py": source, "small.py": "a = 1\n", "tiny.py": "b = 2\n"})
    for index in range(6):
        old_line, buggy_line = f"x{index} = {index}\n", f"x{index} = wrong({index})\n"
        repo.edit("Add a feature", "large.py", old_line, buggy_line, days=200)
        repo.tag(f"v1.{index}")
        repo.edit("Fix a crash", "large.py", f"wrong({index})", f"right({index})", days=100)
    return repo
