"""Convert results to text: terminal tables, Markdown, CSV, JSON, SARIF and LaTeX.

A command's module has its name. `format_RESULT_FORMAT` returns the text for a value of `--format`,
and `list_RESULT_notes` the messages for standard error.
"""
