"""In-memory caching of results that belong to one object, such as a `History`.

`@memoize` stores the result of a method or function on its first argument, the owner, so that the
result is freed with the owner. Use it wherever a dictionary would otherwise hold earlier results:

    @memoize
    def load_tree(self, release): ...

The `functools` decorators remain for two cases. `cached_property` is for a value that is derived
from data in memory, and never runs git. `cache` and `lru_cache` are for pure functions that have
no owner. Results that outlive the process belong in `dormant.history.cache`.
"""

from collections.abc import Callable, Hashable
from functools import wraps
from inspect import signature
from typing import TypeVar, cast

from dormant.common.log_messages import record_messages, replay_messages

Function = TypeVar("Function", bound=Callable[..., object])

_MISSING = object()


def memoize(function: Function) -> Function:
    """Decorate `function` so that it runs once for each owner and combination of other arguments.

    The owner is the first argument, and must have a `__dict__`; it may be a frozen dataclass. The
    other arguments must be hashable. Exceptions are not cached, and nothing is locked.
    """
    attribute_name = _get_attribute_name(function)

    def get_only_result(owner: object) -> object:
        result = owner.__dict__.get(attribute_name, _MISSING)
        if result is _MISSING:
            result = owner.__dict__[attribute_name] = function(owner)
        return result

    def get_result_for_arguments(owner: object, *args: Hashable, **kwargs: Hashable) -> object:
        results = owner.__dict__.get(attribute_name)
        if results is None:
            results = owner.__dict__[attribute_name] = {}
        key = (*args, _MISSING, *kwargs.items()) if kwargs else args
        result = results.get(key, _MISSING)
        if result is _MISSING:
            result = results[key] = function(owner, *args, **kwargs)
        return result

    # Accessors without arguments are called in loops, so they get the cheaper wrapper.
    has_only_owner = len(signature(function).parameters) == 1
    wrapper = get_only_result if has_only_owner else get_result_for_arguments
    return cast(Function, wraps(function)(cast(Function, wrapper)))


def memoize_latest(function: Function) -> Function:
    """Decorate `function` like `memoize`, for a whole stage of an analysis such as the ledger.

    Only the result for the latest arguments is kept, so a long-lived owner does not accumulate
    large results. The arguments are positional, and are compared by equality without hashing. The
    messages that `function` logged are replayed on each call, so that every query reports them.
    """
    attribute_name = _get_attribute_name(function)

    @wraps(function)
    def get_latest_result(owner: object, *args: object) -> object:
        entry = owner.__dict__.get(attribute_name)
        if entry is None or entry[0] != args:
            with record_messages() as messages:
                result = function(owner, *args)
            entry = owner.__dict__[attribute_name] = args, result, messages
        _, result, messages = entry
        replay_messages(messages)
        return result

    return cast(Function, get_latest_result)


def _get_attribute_name(function: Callable[..., object]) -> str:
    """Return a name for the results of `function` that no ordinary attribute can have."""
    return f"memoized {function.__module__}.{function.__qualname__}"
