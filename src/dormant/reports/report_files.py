"""Convert the ranked files to the JSON that the scripts in templates/report/ read."""

from collections.abc import Mapping

from dormant.analysis.explain.past_bugs import CommitInfo, PastBug
from dormant.analysis.plan.result import Passage
from dormant.common.text import format_line_ranges, format_percent
from dormant.formats.plan import format_advice
from dormant.formats.values import format_cell, format_duration
from dormant.reports.privacy import EmailRedactor
from dormant.reports.report_content import FileContent, RepositoryContent

# The colour of a file changes at these multiples of the mean risk per line.
RISK_LEVEL_THRESHOLDS = (0.5, 0.75, 1, 1.5, 2, 3)

JsonObject = dict[str, object]


class ReportFiles:
    """The files of all repositories in a report, ranked together by descending risk.

    In a joint report, the files of each repository appear in a directory with its name.
    """

    def __init__(self, contents: Mapping[str, RepositoryContent], *, is_joint: bool) -> None:
        """Rank the files of `contents`, which maps each repository's name to its content."""
        self._contents = contents
        self._is_joint = is_joint
        entries = ((name, file) for name, content in contents.items() for file in content.files)
        self._ranked_entries = sorted(entries, key=lambda entry: -entry[1].file_risk.risk)
        self._ranks = {
            (name, file.file_risk.path): rank
            for rank, (name, file) in enumerate(self._ranked_entries, start=1)
        }
        self.redactor = EmailRedactor(
            path
            for _, file in self._ranked_entries
            for path in (file.file_risk.path, *file.former_paths)
        )
        # Many files share a commit, so each commit is stored once and referenced by its index.
        self._commit_indexes: dict[tuple[str, CommitInfo], int] = {}

    def serialize(self) -> JsonObject:
        """Return the files, the commits that they refer to, and the colour thresholds."""
        # Serializing the files fills `_commit_indexes`, so it must come first.
        files = [self._serialize_file(name, file) for name, file in self._ranked_entries]
        repository_names = list(self._contents)
        commits = [
            (
                repository_names.index(name),
                commit.commit,
                format_cell(commit.date),
                self.redactor.redact_and_truncate(commit.subject),
            )
            for name, commit in self._commit_indexes
        ]
        forges = (content.forge for content in self._contents.values())
        return {
            "files": files,
            "commits": commits,
            "commitUrlPrefixes": [forge and forge.format_commit_url("") for forge in forges],
            "riskLevelThresholds": RISK_LEVEL_THRESHOLDS,
        }

    def get_display_path(self, repository_name: str, path: str) -> str:
        """Return the path that identifies a file in the page.

        Redacting e-mail addresses can make two paths equal, so such a path ends with its rank.
        """
        display_path = f"{repository_name}/{path}" if self._is_joint else path
        if self.redactor.redact(display_path) == display_path:
            return display_path
        return f"{display_path} ({self._ranks.get((repository_name, path), 0)})"

    def get_url(self, repository_name: str, path: str) -> str | None:
        """Return the file's URL on its forge, or None if there is none or it has an address."""
        content = self._contents[repository_name]
        if not content.forge or self.redactor.redact(path) != path:
            return None
        return content.forge.format_file_url(content.scan_summary.commit, path)

    def serialize_passage(self, repository_name: str, passage: Passage) -> JsonObject:
        """Return the texts that describe `passage`, and the URL fragment of its lines."""
        forge = self._contents[repository_name].forge
        return {
            "name": self.redactor.redact_and_truncate(passage.name),
            "risk": "<1%" if passage.risk < 0.01 else format_percent(passage.risk),
            "lineRange": format_line_ranges(range(passage.start, passage.end + 1)),
            "anchor": forge and forge.format_line_anchor(passage.start, passage.end),
            "reason": format_advice(passage),
        }

    def _serialize_file(self, repository_name: str, file: FileContent) -> JsonObject:
        file_risk = file.file_risk
        return {
            "path": self.get_display_path(repository_name, file_risk.path),
            "formerPaths": [
                self.get_display_path(repository_name, path) for path in file.former_paths
            ],
            "url": self.get_url(repository_name, file_risk.path),
            "risk": round(file_risk.risk, 2),
            "expectedBugs": float(f"{file.expected_bug_count:.3g}"),
            "flagged": file_risk.flagged,
            "lines": file_risk.lines,
            "reasons": file_risk.reasons,
            "passages": [
                self.serialize_passage(repository_name, passage) for passage in file.passages
            ],
            "bugs": [self._serialize_bug(repository_name, bug) for bug in file.bugs],
        }

    def _serialize_bug(self, repository_name: str, bug: PastBug) -> JsonObject:
        indexes = self._commit_indexes
        fix_index, *origin_indexes = (
            indexes.setdefault((repository_name, commit), len(indexes))
            for commit in (bug.fix, *bug.origins)
        )
        return {
            "fix": fix_index,
            "origins": origin_indexes,
            "introducedAt": format_cell(bug.introduced_at),
            "introduction": bug.start,
            "knownAt": format_cell(bug.known_at),
            "dormancy": format_duration(bug.slept_days),
            "evidence": bug.all_evidence,
        }
