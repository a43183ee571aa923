((method_declaration name: (_) @name) (#match? @name "^(test|its?_)"))
((method_declaration attributes: (_) @attributes name: (_) @name)
  (#match? @attributes "\\bTest\\s*[\\](,]"))
((comment) @comment . (method_declaration name: (_) @name) (#match? @comment "@test\\b"))

; Pest
((function_call_expression function: (_) @callee arguments: (arguments . (argument) @name))
  (#match? @callee "^(it|test)$"))
