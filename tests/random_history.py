"""A generator of random git histories for property tests."""

from itertools import count

from tests.repos import generate_python_source

SUBJECTS = ["fix: crash", "feat: more", "BUG-{}: it fails", "Fix the wrong total of an empty cart"]


class RandomHistory:
    """Applies random git operations to a repository, as its developers would."""

    def __init__(self, repo, rng):
        self.repo = repo
        self.rng = rng
        self.unique_numbers = count(1)
        files = {f"{name}.py": generate_python_source(name, 12) for name in "abc"}
        files["docs/d.txt"] = generate_python_source("d")
        self.commit_ids = [repo.commit("Start", files)]
        repo.tag("v0")
        repo.git("branch", "stable")
        repo.git("branch", "topic")

    def apply_random_operation(self):
        common_operations = [self.edit_files] * 3 + [
            self.tag_head,
            self.backport_commit,
            self.merge_branch,
        ]
        rare_operations = [
            self.tag_past_commit,
            self.rename_file,
            self.amend_commit,
            self.ignore_commit,
        ]
        self.rng.choice(common_operations * 2 + rare_operations)()

    def edit_files(self):
        number = next(self.unique_numbers)
        files = {}
        for path in self.rng.sample(self.list_paths(), self.rng.choice([1, 1, 2])):
            lines = (self.repo.path / path).read_text().splitlines(keepends=True)
            index = self.rng.randrange(len(lines))
            replaced_count = self.rng.randrange(2)
            lines[index : index + replaced_count] = [f"value_{number} = other({number})\n"]
            files[path] = "".join(lines)
        subject = self.rng.choice(SUBJECTS).format(self.rng.randrange(1, 6))
        self.commit_ids.append(self.repo.commit(subject, files, days=self.choose_delay_days()))

    def tag_head(self):
        self.repo.tag(f"v1.{next(self.unique_numbers)}")

    def tag_past_commit(self):
        self.repo.git("tag", f"v1.{next(self.unique_numbers)}", self.rng.choice(self.commit_ids))

    def backport_commit(self):
        self.repo.switch("stable")
        self.repo.advance_clock(self.choose_delay_days())
        trailer_flags = self.rng.choice([["-x"], []])
        commit_id = self.rng.choice(self.commit_ids[-4:])
        self.repo.git("cherry-pick", *trailer_flags, commit_id, check=False)
        self.repo.git("reset", "--hard")  # This abandons the cherry-pick if it has a conflict.
        if self.rng.random() < 0.5:
            self.edit_files()
        self.tag_head()
        self.repo.switch("main")

    def merge_branch(self):
        branch = self.rng.choice(["topic", "topic", "stable"])
        self.repo.switch(branch)
        self.edit_files()
        self.repo.switch("main")
        self.repo.advance_clock(self.choose_delay_days())
        subject = self.rng.choice(["Merge", "Merge the fix of a crash"])
        self.repo.git("merge", "--no-ff", "-Xtheirs", "-m", subject, branch, check=False)
        if self.repo.git("status", "--porcelain"):  # The merge stopped at a conflict.
            self.repo.commit(subject, days=0)

    def rename_file(self):
        path = self.rng.choice(self.list_paths())
        self.repo.rename(path, f"moved{next(self.unique_numbers)}.py")

    def amend_commit(self):
        subject = f"fix: sum {next(self.unique_numbers)}"
        self.repo.git("commit", "--amend", "--allow-empty", "-m", subject)

    def ignore_commit(self):
        self.repo.commit("Ignore", {".git-blame-ignore-revs": self.rng.choice(self.commit_ids)})

    def list_paths(self):
        return self.repo.git("ls-files", "*.py", "*.txt").split()

    def choose_delay_days(self):
        return self.rng.choice([0, 1, 40, 200])
