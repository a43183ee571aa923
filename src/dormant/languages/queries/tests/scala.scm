((call_expression
  function: (call_expression function: (_) @callee arguments: (arguments . (_) @name)))
  (#match? @callee "^(it|test|ignore|property|[sS]cenario)$"))
((infix_expression
  left: [(string) @name (infix_expression right: (string) @name)] operator: (_) @operator)
  (#match? @operator "^(in|ignore)$"))
((function_definition (annotation name: (_) @annotation) name: (_) @name)
  (#eq? @annotation "Test"))
