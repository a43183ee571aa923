"""Reject misspelled keyword arguments of the public functions."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Any, TypeVar, cast, get_args

from dormant.common.errors import create_unknown_name_error

Function = TypeVar("Function", bound=Callable[..., Any])


def validate_keywords(function: Function) -> Function:
    """Make `function` raise an error with a suggestion for an unknown keyword argument.

    Python accepts any name for `**options: Unpack[SomeOptions]`. The valid names are the
    parameters of `function` and the keys of that `TypedDict`.
    """
    valid_names: list[str] = []
    for parameter in signature(function).parameters.values():
        if parameter.kind is Parameter.VAR_KEYWORD:
            [options_type] = get_args(parameter.annotation)
            valid_names += options_type.__annotations__
        elif parameter.name != "self":
            valid_names.append(parameter.name)

    @wraps(function)
    def call_function(*arguments: object, **keywords: object) -> object:
        for name in keywords:
            if name not in valid_names:
                raise create_unknown_name_error("option", name, valid_names)
        return function(*arguments, **keywords)

    return cast(Function, call_function)
