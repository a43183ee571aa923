"""The ids of the units that `explain` lists."""

import dormant


def make_function(name, body_prefix=None):
    """Return a function whose body depends only on `body_prefix`, which defaults to `name`."""
    prefix = body_prefix or name
    body = "".join(
        f"    {prefix}_{index} = compute_something('{prefix}', {index})\n" for index in range(4)
    )
    return f"def {name}():\n{body}\n\n"


def get_ids_by_name(repo, *paths):
    return {unit.name: unit.id for path in paths for unit in dormant.explain(path, repo).units}


def test_unit_id_survives_edits_moves_and_renames(repo):
    one_source, two_source, three_source, new_source, other_source = map(
        make_function, ("one", "two", "three", "new", "other")
    )
    repo.commit("Start", {"a.py": one_source + two_source + three_source, "b.py": other_source})
    initial_ids = get_ids_by_name(repo, "a.py", "b.py")
    assert len(set(initial_ids.values())) == 4

    rewritten_source = make_function("one", "uno")
    repo.commit(
        "Add one above", {"a.py": new_source + "@cached\n" + one_source + two_source + three_source}
    )
    repo.commit("Rewrite", {"a.py": new_source + rewritten_source + two_source + three_source})
    repo.commit("Reorder", {"a.py": three_source + new_source + rewritten_source + two_source})
    repo.edit("Rename", "a.py", "def two():", "def second(\n    a,\n):")
    repo.branch("side")
    repo.edit("Change the signature", "a.py", "def one():", "def one(a):")
    repo.switch("main")
    repo.edit("Work", "a.py", "'new', 0", "'new', 9")
    repo.merge("side")
    remaining_source = (repo.path / "a.py").read_text().replace(three_source, "")
    repo.commit("Move out", {"a.py": remaining_source, "b.py": other_source + three_source})
    repo.rename("a.py", "c.py")

    final_ids = get_ids_by_name(repo, "b.py", "c.py")
    assert final_ids.pop("new") not in initial_ids.values()
    initial_ids["second"] = initial_ids.pop("two")
    assert final_ids == initial_ids


def test_resource_keeps_its_id_when_similar_resource_is_inserted_before_it(repo):
    def commit_services(*names):
        documents = (
            f"apiVersion: v1\nkind: Service\nmetadata:\n  name: {name}\n" for name in names
        )
        repo.commit("Work", {"k.yml": "---\n".join(documents)})

    commit_services("front", "back")
    initial_ids = get_ids_by_name(repo, "k.yml")
    commit_services("cache", "front", "back")
    assert initial_ids.items() < get_ids_by_name(repo, "k.yml").items()


def test_functions_on_one_line_are_both_listed_with_distinct_ids(repo):
    repo.commit("Start", {"a.js": "const a = () => 1, b = () => 2;\n"})
    units = dormant.explain("a.js", repo).units
    assert {unit.name for unit in units} == {"a", "b"}
    assert units[0].id != units[1].id
