"""Mining tables of commits, functions and lines."""

from datetime import timedelta
from math import log2

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import dormant
from dormant.common.errors import DormantError
from tests.repos import generate_python_source

GRAINS = ("commit", "function", "line")
OTHER_AUTHOR = ("Bo", "bo@example.org")
CART_SOURCE = """def total(items, currency, region):
    amount = sum(item.price for item in items)
    return round(amount, 2)


def ship(order, carrier):
    label = carrier.print_label(order.address)
    return carrier.send(order, label)
"""


def test_commit_has_expected_kamei_metrics(repo):
    repo.commit(
        "Start",
        {
            "app/a.py": generate_python_source("a", 10),
            "app/x/b.py": generate_python_source("b", 20),
        },
    )
    repo.commit("Add", {"lib/c.py": generate_python_source("c", 5)}, days=400)
    repo.commit("Describe", {"README.md": "Hello\n"})
    repo.commit(
        "Extend", {"app/a.py": generate_python_source("a", 12)}, days=9, author=OTHER_AUTHOR
    )
    repo.branch("side")
    repo.commit("Elsewhere", {"lib/c.py": generate_python_source("c", 6)})
    repo.switch("main")
    files = {
        "app/a.py": generate_python_source("a", 15),
        "app/x/b.py": generate_python_source("b", 19),
        "d.py": generate_python_source("d", 4),
    }
    fix = repo.commit("Fix a crash", files, days=19)
    repo.merge("side")
    table = dormant.mine(repo, grain="commit")
    assert table.height == 5 and table["landed_at"][-1] == repo.now
    entropy = 3 / 8 * log2(8 / 3) + 1 / 8 * 3 + 1 / 2
    fix_rows = table.filter(commit=fix).drop("commit", "landed_at", "known_at", "observed_until")
    assert fix_rows.row(0, named=True) == approx(
        {"defective": False, "ns": 2, "nd": 3, "nf": 3, "entropy": entropy, "la": 7, "ld": 1}
        | {"lt": 32, "fix": 1, "ndev": 2, "age": (20 + 430) / 2, "nuc": 2}
        | {"exp": 2, "rexp": 1 / 2 + 1, "sexp": 1}
    )


@pytest.fixture
def cart_repo(repo):
    """Return a repository in which `total` has a bug in v1.1.0 and v1.2.0."""
    repo.commit("Start", {"cart.py": CART_SOURCE})
    repo.tag("v1.0.0")
    repo.origin = repo.edit("Discount", "cart.py", "item.price for", "item.price - item.off for")
    repo.tag("v1.1.0")
    repo.edit("Describe", "cart.py", "def total", "# The sums\n\ndef total", author=OTHER_AUTHOR)
    repo.tag("v1.2.0")
    repo.edit("Fix negative prices", "cart.py", "item.price - item.off", "max(item.net, 0)")
    repo.fixed_at = repo.now
    repo.tag("v1.3.0")
    return repo


def list_defective_rows(repo, grain, *columns):
    table = dormant.mine(repo, grain=grain, releases="tags").filter("defective")
    return table.select(columns).rows()


def test_each_grain_labels_only_rows_that_contained_bug(cart_repo):
    assert list_defective_rows(cart_repo, "commit", "commit", "known_at") == [
        (cart_repo.origin, cart_repo.fixed_at)
    ]
    assert list_defective_rows(
        cart_repo, "function", "release", "function", "start_line", "known_at"
    ) == [
        ("v1.1.0", "total", 1, cart_repo.fixed_at),
        ("v1.2.0", "total", 3, cart_repo.fixed_at),
    ]
    assert list_defective_rows(cart_repo, "line", "release", "line") == [
        ("v1.1.0", 2),
        ("v1.2.0", 4),
    ]


def test_backported_faulty_line_is_labelled(cart_repo):
    cart_repo.branch("1.0.x", "v1.0.0")
    cart_repo.git("cherry-pick", cart_repo.origin)
    cart_repo.tag("v1.0.1")
    cart_repo.switch("main")
    assert ("v1.0.1", 2) in list_defective_rows(cart_repo, "line", "release", "line")


@pytest.mark.parametrize(
    "inserted_text, expected_names",
    [("  when: port is defined\n", ["Open"]), ("- name: Wait\n  pause:\n", [])],
)
def test_inserted_line_labels_only_the_task_that_it_extends(repo, inserted_text, expected_names):
    first_task, second_task = (
        "- name: Open\n  ufw:\n    port: '{{ port }}'\n",
        "- name: Run\n  command: go\n",
    )
    repo.commit("Start", {"tasks/main.yml": first_task + second_task})
    repo.tag("v1.0.0")
    repo.commit("Fix a crash", {"tasks/main.yml": first_task + inserted_text + second_task})
    assert dormant.mine(repo, releases="tags")["defective"].all()
    assert [name for (name,) in list_defective_rows(repo, "function", "function")] == expected_names
    assert list_defective_rows(repo, "line", "line") == []


def test_moved_function_keeps_id_and_history(cart_repo):
    text = (cart_repo.path / "cart.py").read_text()
    total_source, ship_source = text.split("def ship")
    cart_repo.commit(
        "Split", {"cart.py": f"def ship{ship_source}", "sums.py": total_source}, days=10
    )
    cart_repo.tag("v1.4.0")
    rows = dormant.mine(cart_repo, grain="function", releases="tags").filter(function="total")
    assert rows["function_id"].n_unique() == 1 and rows["path"][-1] == "sums.py"
    assert rows["function_id"][0] in [
        unit.id for unit in dormant.explain("sums.py", cart_repo).units
    ]
    history_metric_ids = (
        "total_commits",
        "total_fixes",
        "total_additions",
        "total_contributors",
        "age",
    )
    assert rows.select(*history_metric_ids, "days_unchanged").rows()[1:] == [
        (2, 0, 4, 1, 1.0, 0.0),
        (2, 0, 4, 1, 2.0, 1.0),
        (3, 1, 5, 1, 3.0, 0.0),
        (3, 1, 5, 1, 13.0, 10.0),
    ]


TOTAL_FUNCTION = """def compute_total(items, discount_rate):
    subtotal = sum(item.price * item.quantity for item in items)
    discount = subtotal * discount_rate / 100
    shipping = estimate_shipping_cost(items, subtotal)
    return subtotal - discount + shipping
"""
TOTAL_SIGNATURE, TOTAL_BODY = TOTAL_FUNCTION.split("\n", 1)
HEADERS_BY_MODULE = {
    name: generate_python_source(name, 12) + "\n\n" for name in ("cart", "pricing", "tax")
}


def commit_functions(repo, message, **functions_by_module):
    files = {
        f"{name}.py": HEADERS_BY_MODULE[name] + text for name, text in functions_by_module.items()
    }
    repo.commit(message, files)


@pytest.fixture
def shop_repo(repo):
    commit_functions(repo, "Start", cart=TOTAL_FUNCTION, pricing="", tax="")
    repo.tag("v1.0.0")
    return repo


def get_function_ids(repo, release):
    table = dormant.mine(repo, grain="function", releases="tags").filter(release=release)
    return dict(table.select("path", "function_id").rows())


@pytest.mark.parametrize(
    ("functions_by_module", "successor_path"),
    [
        ({"cart": "def count(basket):\n    return 1\n", "pricing": TOTAL_FUNCTION}, "pricing.py"),
        (
            {
                "cart": f"{TOTAL_SIGNATURE}\n    return 1\n",
                "pricing": f"def price():\n{TOTAL_BODY}",
            },
            "cart.py",
        ),
        ({"cart": "", "pricing": TOTAL_FUNCTION, "tax": TOTAL_FUNCTION}, "pricing.py"),
    ],
    ids=["moved and replaced", "body extracted", "moved to two files"],
)
def test_only_one_function_inherits_an_id(shop_repo, functions_by_module, successor_path):
    commit_functions(shop_repo, "Restructure", **functions_by_module)
    shop_repo.tag("v1.1.0")
    function_ids = get_function_ids(shop_repo, "v1.1.0")
    assert len(set(function_ids.values())) == 2
    assert function_ids[successor_path] == get_function_ids(shop_repo, "v1.0.0")["cart.py"]
    for path, function_id in function_ids.items():
        assert function_id in [unit.id for unit in dormant.explain(path, shop_repo).units]


def test_function_ids_are_distinct_after_two_branches_move_one_function(shop_repo):
    shop_repo.branch("side")
    commit_functions(shop_repo, "Move to tax", cart="", tax=TOTAL_FUNCTION)
    shop_repo.switch("main")
    commit_functions(shop_repo, "Move to pricing", cart="", pricing=TOTAL_FUNCTION)
    shop_repo.merge("side")
    shop_repo.tag("v1.1.0")
    shop_repo.commit("Add a module", {"other.py": generate_python_source("other")})
    shop_repo.tag("v1.2.0")
    function_ids = get_function_ids(shop_repo, "v1.1.0")
    assert len(set(function_ids.values())) == 2
    assert function_ids == get_function_ids(shop_repo, "v1.2.0")


@pytest.mark.parametrize("grain", GRAINS)
def test_rows_do_not_depend_on_later_history(demo, grain):
    past_table = dormant.mine(demo, grain=grain, rev="v1.8.0")
    assert past_table["defective"].any()
    assert_frame_equal(
        dormant.as_of(dormant.mine(demo, grain=grain), past_table["observed_until"][0]), past_table
    )
    assert_frame_equal(dormant.mine(demo, grain=grain, as_of="v1.8.0"), past_table)


@pytest.mark.parametrize("grain", GRAINS)
@pytest.mark.parametrize("extension", ["parquet", "csv.gz", "arff"])
def test_streamed_table_round_trips_and_is_reproducible(cart_repo, tmp_path, grain, extension):
    path, second_path = tmp_path / f"a.{extension}", tmp_path / f"b.{extension}"
    summary = dormant.mine_to(cart_repo, path, grain=grain)
    table = dormant.mine(cart_repo, grain=grain)
    assert (summary.rows, summary.defective) == (table.height, table["defective"].sum())
    assert_frame_equal(dormant.read_table(path), dormant.read_table(table), check_dtypes=False)
    provenance = dormant.read_provenance(path)
    assert (provenance["rows"]["grain"], provenance["format_version"]) == (grain, 2)
    dormant.mine_to(cart_repo, second_path, grain=grain)
    assert path.read_bytes() == second_path.read_bytes()


@pytest.mark.parametrize(
    "grain, baseline, identity_column",
    [
        ("commit", "lines-added", "commit"),
        ("function", "hotspot", "function"),
        ("line", "youngest-first", "line"),
    ],
)
def test_each_grain_trains_predicts_and_evaluates(demo, tmp_path, grain, baseline, identity_column):
    result = dormant.evaluate(demo, grain=grain, last=3)
    assert baseline in result.summary and (result.labels, result.order) == ("known", "effort")
    dormant.train(demo, grain=grain).save(tmp_path / "model")
    model = dormant.load_model(tmp_path / "model")
    assert {"start_line", "end_line", "line", "landed_at"}.isdisjoint(model.columns)
    risks = dormant.predict(model, demo)
    assert identity_column in risks.columns and risks["risk"].is_sorted(descending=True)


def test_commit_counts_as_clean_only_after_observation_period(demo):
    table = dormant.mine(demo, grain="commit")
    [fold] = dormant.evaluate(table, last=1, months=12).folds.filter(ranking="default").to_dicts()
    test_dates = table.filter(pl.col("landed_at").dt.year() == int(fold["fold"][:4]))["landed_at"]
    assert test_dates.max() <= table["observed_until"][0] - timedelta(730)
    assert fold["test_rows"] == len(test_dates)
    known_table = dormant.as_of(
        table.filter(pl.col("landed_at") < test_dates.min()), test_dates.min()
    )
    is_mature = pl.col("landed_at") <= test_dates.min() - timedelta(90)
    assert (
        fold["train_rows"]
        == known_table.filter(is_mature | pl.col("defective")).height
        < known_table.height
    )
    assert fold["train_defective"] == known_table["defective"].sum()
    unfiltered_result = dormant.evaluate(table, last=1, months=12, clean_after=0)
    assert unfiltered_result.scores[0].train_rows == known_table.height


def test_corpus_is_mined_at_requested_grain(cart_repo, tmp_path):
    for grain in "commit", "function":
        dormant.build_corpus(
            [cart_repo.path], tmp_path / "c", filter=False, offline=True, grain=grain
        )
        [(_, table)] = dormant.read_corpus(tmp_path / "c")
        assert_frame_equal(table, dormant.mine(cart_repo, grain=grain))


def test_grain_and_its_metric_names_are_validated(cart_repo):
    assert dormant.mine(cart_repo, grain="commit", metrics="exp").columns[-3:] == [
        "la",
        "ld",
        "exp",
    ]
    with pytest.raises(DormantError, match="Did you mean 'commit'"):
        dormant.mine(cart_repo, grain="commits")
    with pytest.raises(DormantError, match="Unknown metric of a commit 'ansible'"):
        dormant.mine(cart_repo, grain="commit", metrics="ansible")
    with pytest.raises(DormantError, match="No commit is left"):
        dormant.mine(cart_repo, grain="commit", preset="snoring")
