"""Regular expressions that are compiled on first use.

Compiling every module's patterns at import takes a tenth of a run after a few new commits, and
such a run uses only some of them.
"""

import re
from typing import Any, AnyStr, cast


class _LazyPattern:
    """A proxy for a compiled pattern. It keeps each attribute, so later lookups are direct."""

    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # pickle and inspect probe for such names.
            raise AttributeError(name)
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value


def compile_lazily(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Return a proxy with the attributes of `re.compile(pattern, flags)`.

    Call its methods. The functions of `re`, such as `re.sub`, do not accept the proxy.
    """
    return cast(re.Pattern[AnyStr], _LazyPattern(pattern, flags))
