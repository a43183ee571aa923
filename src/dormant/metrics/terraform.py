"""The product metrics of Terraform files: counts of blocks and of dynamic expressions."""

import re
from collections import Counter

from dormant.languages.lexer import LexedText
from dormant.languages.outline import Outline
from dormant.metrics.base import DORMANT_SOURCE, Metric, MetricFamily

# The header of a block: its type, which is captured, any labels, and an opening brace.
_BLOCK_HEADER_PATTERN = rb'(?m)^[ \t]*+([a-zA-Z_][\w-]*+)(?:[ \t]++[\w"-]++)*+[ \t]*+\{'
_DYNAMIC_EXPRESSION_PATTERN = (
    rb"(?m)^[ \t]*+(?:count|for_each)[ \t]*+=(?!=)"  # A meta-argument that repeats a block.
    rb"|[\[{]\s*+for\b"  # A `for` expression.
    rb"|\?"  # A conditional expression.
    rb"|\[\*\]|\.\*"  # A splat.
    rb"|\b(?!(?:if|in)\b)[a-z]\w*+\("  # A function call.
)
_INTERPOLATION_PATTERN = rb"(?<![$%])[$%]\{"  # `$${` and `%%{` are escapes.


class TerraformInputs:
    """The blocks, strings and code of a Terraform file."""

    def __init__(self, outline: Outline, lexed: LexedText) -> None:
        self.masked_code = lexed.mask_tokens()  # No pattern can match in its strings or comments.
        self.top_level_counts_by_type = Counter(unit.kind for unit in outline.units)
        self.block_counts_by_type = Counter(re.findall(_BLOCK_HEADER_PATTERN, self.masked_code))
        self.strings = [
            token
            for token, is_comment in zip(lexed.tokens, lexed.is_comment, strict=True)
            if not is_comment
        ]


def _define_block_metric(metric_id: str, block_type: str) -> Metric[TerraformInputs]:
    """Return a metric that counts the top-level blocks of `block_type`."""
    return Metric(
        metric_id,
        f"The number of `{block_type}` blocks.",
        lambda inputs: inputs.top_level_counts_by_type[block_type],
    )


def _count_dynamic_expressions(inputs: TerraformInputs) -> int:
    interpolations = re.findall(_INTERPOLATION_PATTERN, b" ".join(inputs.strings))
    return len(interpolations) + len(re.findall(_DYNAMIC_EXPRESSION_PATTERN, inputs.masked_code))


TERRAFORM_FAMILY: MetricFamily[TerraformInputs] = MetricFamily(
    title="Terraform",
    description="These metrics apply to Terraform files.",
    source=DORMANT_SOURCE,
    sets=("source", "terraform"),
    metrics=(
        Metric(
            "num_hcl_blocks",
            "The number of blocks, at any depth.",
            lambda inputs: inputs.block_counts_by_type.total(),
        ),
        _define_block_metric("num_resources", "resource"),
        _define_block_metric("num_data_sources", "data"),
        _define_block_metric("num_module_calls", "module"),
        _define_block_metric("num_variables", "variable"),
        _define_block_metric("num_outputs", "output"),
        Metric(
            "num_dynamic_blocks",
            "The number of `dynamic` blocks.",
            lambda inputs: inputs.block_counts_by_type[b"dynamic"],
        ),
        Metric(
            "num_dynamic_expressions",
            "The total number of `count` and `for_each` arguments, `for` expressions, conditional "
            "expressions, splats, function calls, and `${}` or `%{}` sequences in strings.",
            _count_dynamic_expressions,
        ),
    ),
)
