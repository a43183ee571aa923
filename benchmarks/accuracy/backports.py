"""Measure whether `affected` reports the branches that later received a backport.

A backport is a commit with a cherry-pick trailer. A *branch state* is a past commit of a maintained
branch. Each state is evaluated from the original fix alone, so a later backport cannot help.

- Recall: the fraction of backports whose branch is reported in its state just before the backport.
- Of the branches that are reported in their state at the date of a fix: the fraction that never
  received that fix.
"""

import argparse
import logging
import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from dormant.analysis.affected.branches import select_branches
from dormant.analysis.affected.evidence import EvidenceCollector
from dormant.analysis.affected.status import select_faulty_files
from dormant.analysis.affected.uncertainty import find_maintenance_reason, find_missing_cause_reason
from dormant.analysis.workspace import Workspace
from dormant.common.dates import SECONDS_PER_DAY, SECONDS_PER_YEAR
from dormant.history.graph import Commit, list_first_parent_chain
from dormant.history.history import History
from dormant.history.releases import create_release_mask
from dormant.labels.fixes.search import Fix
from dormant.labels.ledger import build_ledger

MAX_FIXES_PER_REPOSITORY = 150  # The limit applies to each of the two measures.
# A branch is active at a fix if it has a commit in the year before, and another this much later.
MIN_ACTIVITY_AFTER_FIX_SECONDS = 30 * SECONDS_PER_DAY

# The commit ids of the branch states to evaluate, by the commit id of a fix.
StatesByFix = Mapping[str, Collection[str]]


def is_on_main_line(history: History, commit: Commit) -> bool:
    """Return whether `commit` is reachable from the main line."""
    return history.get_ancestry_index().is_merged(commit, history.get_last_commit_date())


def find_backports(history: History) -> dict[Commit, list[Commit]]:
    """Return the backports of each main-line commit that has any."""
    backports_by_commit = defaultdict(list)
    for commit in history.get_commits():
        trailer = re.search(r"cherry picked from commit ([0-9a-f]{40})", commit.message)
        source = trailer and history.get_commits_by_id().get(trailer[1])
        if (
            source
            and len(commit.parents) == 1
            and is_on_main_line(history, source)
            and not is_on_main_line(history, commit)
        ):
            backports_by_commit[source].append(commit)
    return dict(backports_by_commit)


def list_unmerged_chains(history: History, tip_ids: Collection[str]) -> list[list[Commit]]:
    """Return for each branch its first-parent commits that are not on the main line, if any."""
    chains = []
    for tip_id in tip_ids:
        chain = list_first_parent_chain(history.get_commits_by_id()[tip_id])
        if unmerged_commits := [commit for commit in chain if not is_on_main_line(history, commit)]:
            chains.append(unmerged_commits)
    return chains


def find_active_states(chains: list[list[Commit]], fix_commit: Commit) -> set[str]:
    """Return the id of the last commit before `fix_commit` on each branch that was then active."""
    state_ids = set()
    for chain in chains:
        continues_after_fix = chain[-1].date > fix_commit.date + MIN_ACTIVITY_AFTER_FIX_SECONDS
        earlier_commits = [commit for commit in chain if commit.date <= fix_commit.date]
        if earlier_commits and continues_after_fix:
            state = earlier_commits[-1]
            if state.date > fix_commit.date - SECONDS_PER_YEAR:
                state_ids.add(state.id)
    return state_ids


def sample_states(history: History, tip_ids: Collection[str]) -> tuple[StatesByFix, StatesByFix]:
    """Return the states before each backport, and the active states, for samples of fixes."""
    defects = build_ledger(history).load_defects()
    fix_commits = sorted({defect.fix.commit for defect in defects}, key=lambda commit: commit.id)
    random.Random(0).shuffle(fix_commits)
    backports_by_commit = find_backports(history)
    backported_commits = [commit for commit in fix_commits if commit in backports_by_commit]
    backport_states = {
        commit.id: [backport.parents[0].id for backport in backports_by_commit[commit]]
        for commit in backported_commits[:MAX_FIXES_PER_REPOSITORY]
    }
    chains = list_unmerged_chains(history, tip_ids)
    active_states = [
        (commit.id, state_ids)
        for commit in fix_commits
        if is_on_main_line(history, commit) and (state_ids := find_active_states(chains, commit))
    ]
    return backport_states, dict(active_states[:MAX_FIXES_PER_REPOSITORY])


def measure_repository(clone: Path) -> Counter[str]:
    """Return the counts of `count_reported_states` for the repository at `clone`."""
    with Workspace(clone) as workspace:
        branches = select_branches(workspace.get_repository()).tip_ids
        tip_ids = set(branches.values())
        with workspace.open_history({}, branches=branches) as history:
            backport_states, active_states = sample_states(history, tip_ids)
        # Each state is added as a branch, which makes it a release that has a status.
        state_branches = {
            state_id: state_id
            for state_ids in (*backport_states.values(), *active_states.values())
            for state_id in state_ids
        }
        with workspace.open_history({}, branches=branches | state_branches) as history:
            return count_reported_states(history, backport_states, active_states, tip_ids)


def count_reported_states(
    history: History, backport_states: StatesByFix, active_states: StatesByFix, tip_ids: set[str]
) -> Counter[str]:
    """Count the backports and the reported states. Each state must be a release of `history`."""
    ledger = build_ledger(history)
    collector = EvidenceCollector(history, ledger)
    releases_by_id = {release.commit.id: release for release in history.get_releases()}
    sampled_fix_ids = backport_states.keys() | active_states.keys()
    fixes = [fix for fix in ledger.fixes if fix.commit.id in sampled_fix_ids]
    collector.compare_code(
        {
            fix.commit: [
                releases_by_id[state_id]
                for states in (backport_states, active_states)
                for state_id in states.get(fix.commit.id, ())
            ]
            for fix in fixes
        }
    )

    def is_reported(fix: Fix, state_id: str) -> bool:
        """Return whether the list of missing fixes would give the state the status `affected`."""
        release = releases_by_id[state_id]
        if find_maintenance_reason(collector, fix):
            return False
        if find_missing_cause_reason(collector, fix.commit, release):
            return False
        return bool(select_faulty_files(collector.collect_evidence(fix.commit, release)))

    counts = Counter[str]()
    tip_mask = create_release_mask(releases_by_id[tip_id] for tip_id in tip_ids)
    for fix in fixes:
        for state_id in backport_states.get(fix.commit.id, ()):
            counts["backports"] += 1
            counts["reported before backport"] += is_reported(fix, state_id)
        fixed_tip_mask = collector.get_release_mask(collector.list_equivalent_fixes(fix)) & tip_mask
        for state_id in active_states.get(fix.commit.id, ()):
            if is_reported(fix, state_id):
                descendant_mask = collector.get_release_mask([releases_by_id[state_id].commit])
                counts["reported"] += 1
                counts["never fixed"] += not fixed_tip_mask & descendant_mask
    return counts


def print_row(name: object, counts: Counter[str]) -> None:
    """Print one row of the Markdown table."""
    recall = counts["reported before backport"] / (counts["backports"] or 1)
    unfixed_fraction = counts["never fixed"] / (counts["reported"] or 1)
    cells = (
        name,
        counts["backports"],
        f"{recall:.1%}",
        counts["reported"],
        f"{unfixed_fraction:.0%}",
    )
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    """Print a table row for each repository on the command line, and one for their total."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", type=Path, help="paths of clones")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print(
        "| Repository | Backports | Target branch reported | Branches reported for other fixes"
        " | Of those, never backported |"
    )
    total_counts = Counter[str]()
    for repo in arguments.repos:
        counts = measure_repository(repo)
        total_counts += counts
        print_row(repo, counts)
    print_row("All", total_counts)


if __name__ == "__main__":
    main()
