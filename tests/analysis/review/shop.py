"""Build the shop repository, and helpers for the review tests.

In its history, cart.py has five fixes, schema.py always changes together with store.py, and the
files stable0.py to stable5.py are extended but never fixed.
"""

from tests.repos import generate_python_source

STABLE_FILE_COUNT = 6


def generate_function(name, line_count=6):
    """Return the source of a Python function with `line_count` statements."""
    lines = generate_python_source(name, line_count).splitlines()
    body = "".join(f"    {line}\n" for line in lines)
    return f"def {name}():\n{body}\n\n"


def generate_branching_code(name, function_count):
    """Return the source of functions with conditions, which raise the risk of a change."""
    return "".join(
        f"def {name}_{index}(order, limit):\n"
        f"    if order.items[{index}] > limit * {index} or not order.paid:\n"
        f"        return order.{name}_{index} / (limit - {index})\n\n\n"
        for index in range(function_count)
    )


def build_shop(repo):
    """Commit the shop's history to the empty `repo`, and return it."""
    stable_names = [f"stable{index}" for index in range(STABLE_FILE_COUNT)]
    coupled_names = ["schema", "store"]
    files = {f"{name}.py": generate_python_source(name) for name in stable_names + coupled_names}
    files["cart.py"] = "".join(map(generate_function, ("add", "total", "pay", "ship")))
    files["README.md"] = "A shop\n"
    repo.commit("Start", files)
    for index in range(5):
        faulty_call, fixed_call = f"'total', {index})", f"'total', {index}, 1)"
        repo.edit(f"Fix crash number {index}", "cart.py", faulty_call, fixed_call, days=9)
        files = {f"{name}.py": generate_python_source(name, 9 + index) for name in coupled_names}
        repo.commit("Add a field", files, days=9)
    for line_count in (10, 12, 14, 16):
        for name in stable_names:
            repo.commit("Extend", {f"{name}.py": generate_python_source(name, line_count)}, days=9)
    return repo


def read_file(repo, path):
    """Return the text of `path` in the work tree, with its line endings unchanged."""
    return (repo.path / path).read_bytes().decode()


def undo_fix(repo):
    """Revert line 12 of cart.py, which "Fix crash number 1" wrote, in the work tree."""
    repo.write({"cart.py": read_file(repo, "cart.py").replace("'total', 1, 1)", "'total', 1)")})


def get_finding_locations(review):
    """Return the set of (rule id, path, line) of the findings of `review`."""
    return {(finding.rule, finding.path, finding.line) for finding in review.findings}
