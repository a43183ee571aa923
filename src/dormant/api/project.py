"""`Project`: an open repository, with the public functions as its methods."""

from typing import TYPE_CHECKING, Literal, Unpack, overload

from dormant.analysis.affected.command import DEFAULT_LOOKBACK_DAYS
from dormant.analysis.plan.request import DEFAULT_BUDGET_LINES
from dormant.analysis.review.gate import FailOnValue
from dormant.analysis.scan import ScanOrder
from dormant.analysis.workspace import Workspace
from dormant.api.affected import affected
from dormant.api.audit import audit_sample
from dormant.api.dormancy import dormancy
from dormant.api.explain import explain
from dormant.api.files import files
from dormant.api.fixes import fixes, rejected_fixes
from dormant.api.keywords import validate_keywords
from dormant.api.mine import current_rows, mine, mine_dataset, mine_to
from dormant.api.plan import plan
from dormant.api.releases import releases
from dormant.api.report import report
from dormant.api.review import review
from dormant.api.scan import scan
from dormant.api.szz import szz
from dormant.api.trend import trend
from dormant.common.files import StrPath
from dormant.config.options import PathOrPaths, RepositoryOptions, StringOrStrings
from dormant.reports.report import Report

if TYPE_CHECKING:
    from dormant.analysis.affected.result import Affected
    from dormant.analysis.explain.explanation import Explanation
    from dormant.analysis.plan.result import Plan
    from dormant.analysis.review.result import Ranking, Review
    from dormant.analysis.scan import Scan, Summary
    from dormant.models.file_model import FileModel


class Project(Workspace):
    """An open repository. Each method calls the public function of the same name on it.

    A query reuses what earlier queries computed, and sees the commits and tags that exist when it
    starts. Threads may share a project, but its queries run one at a time.
    """

    # These functions are bound directly. The others are wrapped below, because they either take
    # the repository as a later parameter or have overloads, which type checkers cannot bind.
    releases = releases
    files = files
    fixes = fixes
    rejected_fixes = rejected_fixes
    szz = szz
    dormancy = dormancy
    trend = trend
    audit_sample = audit_sample
    mine = mine
    mine_dataset = mine_dataset
    mine_to = mine_to
    current_rows = current_rows

    @validate_keywords
    def plan(
        self,
        *,
        budget: int | str | None = DEFAULT_BUDGET_LINES,
        since: str | None = None,
        under: PathOrPaths = None,
        owner: StringOrStrings = None,
        coverage: PathOrPaths = None,
        **options: Unpack[RepositoryOptions],
    ) -> "Plan":
        """Call `dormant.plan` on this repository."""
        return plan(
            self, budget=budget, since=since, under=under, owner=owner, coverage=coverage, **options
        )

    @validate_keywords
    def scan(
        self,
        *,
        top: int | None = None,
        under: PathOrPaths = None,
        order: ScanOrder = "risk",
        prior: "FileModel | None" = None,
        **options: Unpack[RepositoryOptions],
    ) -> "Scan":
        """Call `dormant.scan` on this repository."""
        return scan(self, top=top, under=under, order=order, prior=prior, **options)

    @validate_keywords
    def report(
        self,
        output: StrPath | None = None,
        *,
        code: bool = False,
        **options: Unpack[RepositoryOptions],
    ) -> "Report[Summary]":
        """Call `dormant.report` on this repository."""
        return report(self, output, code=code, **options)

    def prepare(self) -> None:
        """Load the history now, so that the first `plan`, `explain` or other query is fast."""
        with self._lock:
            for passage in self.plan().passages[:1]:
                self.explain(passage.path)
            if not self.get_repository().read_shallow_ids():
                self.affected()

    @overload
    def explain(
        self, path: StrPath, *, top: int | None = None, **options: Unpack[RepositoryOptions]
    ) -> "Explanation": ...
    @overload
    def explain(
        self, path: list[StrPath], *, top: int | None = None, **options: Unpack[RepositoryOptions]
    ) -> list["Explanation"]: ...
    @validate_keywords
    def explain(
        self,
        path: StrPath | list[StrPath],
        *,
        top: int | None = None,
        **options: Unpack[RepositoryOptions],
    ) -> object:
        """Call `dormant.explain` on this repository."""
        return explain(path, self, top=top, **options)

    @validate_keywords
    def affected(
        self,
        fix: str | None = None,
        *,
        branch: StringOrStrings = None,
        days: int = DEFAULT_LOOKBACK_DAYS,
        **options: Unpack[RepositoryOptions],
    ) -> "Affected":
        """Call `dormant.affected` on this repository."""
        return affected(fix, self, branch=branch, days=days, **options)

    @overload
    def review(
        self,
        revisions: str | None = None,
        *,
        each: Literal[False] = False,
        staged: bool = False,
        fail_on: FailOnValue = None,
        ack: StringOrStrings = None,
        coverage: PathOrPaths = None,
        everything: bool = False,
        details: bool = True,
        **options: Unpack[RepositoryOptions],
    ) -> "Review": ...
    @overload
    def review(
        self, revisions: str, *, each: Literal[True], **options: Unpack[RepositoryOptions]
    ) -> "Ranking": ...
    @validate_keywords
    def review(
        self,
        revisions: str | None = None,
        *,
        each: bool = False,
        staged: bool = False,
        fail_on: FailOnValue = None,
        ack: StringOrStrings = None,
        coverage: PathOrPaths = None,
        everything: bool = False,
        details: bool = True,
        **options: Unpack[RepositoryOptions],
    ) -> object:
        """Call `dormant.review` on this repository."""
        return review(  # type: ignore[call-overload, misc]  # `each` selects the overload.
            revisions,
            self,
            each=each,
            staged=staged,
            fail_on=fail_on,
            ack=ack,
            coverage=coverage,
            everything=everything,
            details=details,
            **options,
        )
