"""Build the subset of SARIF 2.1.0 that GitHub's code scanning reads."""

import re
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from dormant.common.escaping import escape_for_terminal
from dormant.formats.markdown import escape_markdown
from dormant.git.process import encode_path

SCHEMA_URL = "https://json.schemastore.org/sarif-2.1.0.json"

RuleId = TypeVar("RuleId", bound=str)


class RuleDescriptor(NamedTuple):
    """The severity and the documentation of a rule."""

    is_warning: bool
    title: str
    description: str
    help: str  # What the reader should do about a result.

    @property
    def level(self) -> str:
        """Return the SARIF level of the rule's results."""
        return "warning" if self.is_warning else "note"


def build_sarif_log(
    rules: Mapping[RuleId, RuleDescriptor], results: Iterable[dict[str, Any]]
) -> dict[str, Any]:
    """Return a log with one run. Each of `results` gets the level of its rule in `rules`."""
    rule_objects = [
        {
            "id": rule_id,
            "shortDescription": {"text": rule.title},
            "fullDescription": {"text": rule.description},
            "help": {"text": rule.help},
            "defaultConfiguration": {"level": rule.level},
        }
        for rule_id, rule in rules.items()
    ]
    driver = {"name": "Dormant", "version": version("dormant"), "rules": rule_objects}
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "results": [{**result, "level": rules[result["ruleId"]].level} for result in results],
    }
    return {"$schema": SCHEMA_URL, "version": "2.1.0", "runs": [run]}


def build_sarif_result(
    rule_id: str, message: str, path: str, **region: int | None
) -> dict[str, Any]:
    """Return a result at `path`. `region` has SARIF's own keys, such as `startLine`."""
    # In a SARIF message, braces are placeholders, and square brackets in plain text are links.
    message = message.replace("{", "{{").replace("}", "}}")
    text = re.sub(r"[\[\]\\]", r"\\\g<0>", escape_for_terminal(message))
    location = {"artifactLocation": {"uri": quote(encode_path(path))}, "region": region}
    return {
        "ruleId": rule_id,
        "message": {"text": text, "markdown": escape_markdown(message)},
        "locations": [{"physicalLocation": location}],
    }
