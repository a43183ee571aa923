((function_declaration (modifiers (annotation) @annotation) name: (_) @name)
  (#match? @annotation "^@[\\w.]*(Test|TestFactory|TestTemplate)\\b")
  (#not-match? @annotation "(Before|After)Test"))
((function_declaration name: (_) @name (function_value_parameters) @parameters)
  (#match? @name "^test[A-Z_]")
  (#eq? @parameters "()"))

; Kotest and Spek
(call_expression . (string_literal) @name (annotated_lambda))
((call_expression
  (call_expression (identifier) @callee (value_arguments . (value_argument) @name))
  (annotated_lambda))
  (#match? @callee "^x?(it|test|should)$"))
