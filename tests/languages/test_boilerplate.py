"""Classification of lines as boilerplate."""

import pytest

from dormant.languages.boilerplate import BoilerplateClassifier

TRIVIAL_TEXTS = [
    "  });",
    "} else {  // otherwise",
    "end",
    "fi",
    "{% endif %}",
    "{{- end }}",
    "#endif",
    "</div>",
    "@Override",
    "return null;",
    "return None",
    "package org.example;",
    "import static org.example.Util.*;",
    "#include <stdio.h>",
    "using static System.Math;",
    "require 'json'",
    "const fs = require('fs');",
    'import (\n\t"fmt"\n\tlog "example.org/log"\n)',
    "from a import (\n    b,\n    c,\n)",
    "import {\n  a,\n} from 'b';",
    "use std::{\n    fs,\n};",
]
SIGNIFICANT_LINES = [
    "return total",
    "} catch (IOException e) {",
    "endpoint()",
    "required = true",
    "require(amount > 0);",
    "#define LIMIT 5",
    "@retry(times=3)",
    "  - 8080",
]


@pytest.mark.parametrize("text", TRIVIAL_TEXTS)
def test_imports_punctuation_and_keywords_are_trivial(text):
    classifier = BoilerplateClassifier(f"run(a)\n{text}\nrun(b)".encode())
    significant_indexes = [
        index for index in range(len(classifier)) if not classifier.is_trivial(index)
    ]
    assert significant_indexes == [0, len(classifier) - 1]


@pytest.mark.parametrize("line", SIGNIFICANT_LINES)
def test_line_with_identifier_or_value_is_not_trivial(line):
    assert not BoilerplateClassifier(line.encode()).is_trivial(0)
