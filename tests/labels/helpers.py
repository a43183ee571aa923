"""Helpers that build small repositories and read their labels."""

from dormant.analysis.workspace import open_history
from dormant.labels.ledger import build_ledger
from tests.repos import generate_python_source

TRACKER_COLUMNS = "key,created,resolved,affected_versions,commits"


def commit_modules(repo, *names):
    """Commit a generated Python module for each of `names`, and return the commit id."""
    return repo.commit("Start", {f"{name}.py": generate_python_source(name) for name in names})


def commit_line_change(repo, message, name, line=0, **options):
    """Give one `line` of a module from `commit_modules` a new value, and return the commit id."""
    lines = (repo.path / f"{name}.py").read_text().splitlines(keepends=True)
    lines[line] = f"{name}_{line} = changed({repo.now:%j}, {len(message)})\n"
    return repo.commit(message, {f"{name}.py": "".join(lines)}, **options)


def write_tracker_export(repo, *rows, columns=TRACKER_COLUMNS):
    """Write `rows` as a CSV export, padded with empty cells, and return its path."""
    path = repo.path.parent / "bugs.csv"
    padded_rows = (row + "," * (columns.count(",") - row.count(",")) for row in rows)
    path.write_text("\n".join([columns, *padded_rows]))
    return str(path)


def load_ledger(repo, rev=None, **settings):
    """Return the ledger of `repo`, with its tags as releases however few there are."""
    with open_history(repo, {"rev": rev, "releases": "tags"} | settings) as history:
        ledger = build_ledger(history)
        _ = ledger.load_defects()  # They must be computed while the history is open.
        return ledger


def get_defective_releases(repo, rev=None, **settings):
    """Return the space-separated names of the defective releases, by the path of each file."""
    with open_history(repo, {"rev": rev, "releases": "tags"} | settings) as history:
        ledger = build_ledger(history)
        release_names = {
            file.paths[-1]: [
                release.name
                for release in history.get_releases()
                if file in ledger.get_first_defects(release)
            ]
            for file in history.load_revisions().files
        }
    return {path: " ".join(names) for path, names in release_names.items() if names}


def assert_drafts_match_defects(repo, options):
    """Assert that the ledger's drafts, which are computed first, have the fields of its defects."""

    def list_fields(defects):
        return [
            (defect.fix, defect.file_fix, defect.known_at, defect.id, defect.is_repeat)
            for defect in defects
        ]

    with open_history(repo, options) as history:
        ledger = build_ledger(history)
        assert list_fields(ledger.load_defect_drafts()) == list_fields(ledger.load_defects())
