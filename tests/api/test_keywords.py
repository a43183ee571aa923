"""A misspelled keyword argument is rejected, with the name that was probably intended."""

import inspect

import pytest

import dormant


def accepts_arbitrary_keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def list_functions_with_options():
    members = [
        *((name, getattr(dormant, name)) for name in dormant.__all__),
        *((f"Project.{name}", member) for name, member in vars(dormant.Project).items()),
    ]
    return [
        pytest.param(member, id=name)
        for name, member in members
        if inspect.isfunction(member) and accepts_arbitrary_keywords(member)
    ]


@pytest.mark.parametrize("function", list_functions_with_options())
def test_unknown_keyword_is_rejected_before_any_work(function):
    with pytest.raises(dormant.DormantError, match="Unknown option 'no_such_keyword'") as error:
        function(no_such_keyword=1)
    assert (error.value.code, error.value.about) == ("unknown-name", "no_such_keyword")


@pytest.mark.parametrize(
    ("function_name", "keyword", "suggestion"),
    [
        ("plan", "budgt", "budget"),
        ("plan", "exlude", "exclude"),
        ("scan", "ordr", "order"),
        ("review", "failon", "fail_on"),
        ("evaluate", "mature_day", "mature_days"),
        ("train", "drop_lst", "drop_last"),
    ],
)
def test_error_suggests_the_most_similar_keyword(function_name, keyword, suggestion):
    with pytest.raises(dormant.DormantError, match=f"Did you mean '{suggestion}'"):
        getattr(dormant, function_name)(**{keyword: 5})


@pytest.mark.parametrize("value", [0, "5", 2.5])
@pytest.mark.parametrize(("function_name", "keyword"), [("scan", "top"), ("affected", "days")])
def test_count_must_be_a_positive_integer(function_name, keyword, value):
    with pytest.raises(dormant.DormantError, match="must be an integer of 1 or more") as error:
        getattr(dormant, function_name)(**{keyword: value})
    assert error.value.options == (keyword,)
