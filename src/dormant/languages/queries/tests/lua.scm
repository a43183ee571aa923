((function_call name: (_) @callee arguments: (arguments . (_) @name . (_)))
  (#match? @callee "^(it|test|spec|pending)$"))
((function_declaration
  name: [
    (identifier) @name
    (dot_index_expression field: (_) @name)
    (method_index_expression method: (_) @name)
  ])
  (#match? @name "^[tT]est"))
