; GoogleTest, Boost.Test, Check and Criterion. The last macro argument is the test's name.
((function_definition
  declarator: (function_declarator
    declarator: (_) @macro parameters: (parameter_list (_) @name .)))
  (#match? @macro "^(Test|(\\w+_)?TEST(_[FP]|_CASE)?)$"))

; Catch2 and doctest
((call_expression function: (_) @macro arguments: (argument_list . (string_literal) @name))
  (#match? @macro "^(\\w*TEST_CASE|SCENARIO)$"))
((function_definition declarator: (function_declarator declarator: (identifier) @name))
  (#match? @name "^test"))
