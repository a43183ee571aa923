"""Coverage of the lines that continue a statement."""

import pytest

import dormant
from dormant.analysis.coverage.statements import extend_to_statements

# The first column is the line's state in the report, and the second is the expected state:
# + for executed, - for not executed.
PYTHON = '''\
++ def get_total(prices):
++     try:
++         total = sum(
 +             prices
 +         )
--     except (KeyError,
 -             TypeError):
--         total = 1 + \\
 -             2
--         log("""
 -         text""")
           if debug:  # pragma: no cover
               log(
                   total)
 +     finally:
++         close()
'''
JAVASCRIPT = """\
++ const handlers = {
--   first: () => call(
 -     1),
 +   second: 2,
 + };
 - const total =
--   compute(
 -     1);
-- register(
 -   () => {
--     close();
 -   },
 -   100,
 - );
-- client
 -   .open()
 -   .close();
"""
RUBY = """\
-- total = prices
 -   .map(&:net)
 -   .sum
   # :nocov:
   log(total)
"""


@pytest.mark.parametrize(
    ("path", "table"), [("a.py", PYTHON), ("a.js", JAVASCRIPT), ("a.rb", RUBY)]
)
def test_unlisted_lines_inherit_the_state_of_their_statement(path, table):
    rows = dict(enumerate(table.splitlines(), 1))
    listed_states, expected_states = (
        {number: row[column] == "+" for number, row in rows.items() if row[column] != " "}
        for column in (0, 1)
    )
    text = "".join(f"{row[3:]}\n" for row in rows.values())
    assert extend_to_statements(path, text.encode(), listed_states) == expected_states


@pytest.mark.parametrize(("hit_count", "expected_lines"), [(0, [3]), (1, [])])
def test_review_reports_edit_inside_unexecuted_statement(repo, tmp_path, hit_count, expected_lines):
    source = "def record(log, rate):\n    log.write(\n        rate=rate,\n    )\n"
    repo.commit("Add", {"audit.py": source})
    repo.write({"audit.py": source.replace("=rate", "=100 / rate")})
    report = tmp_path / "lcov.info"
    report.write_text(f"SF:audit.py\nDA:1,1\nDA:2,{hit_count}\nend_of_record\n")
    review = dormant.review(repo=repo, coverage=report)
    lines = [finding.line for finding in review.findings if finding.rule == "not-run"]
    assert lines == expected_lines
    assert "measures none of the new lines" not in " ".join(review.notes)
