(function_definition name: (_) @name) @function
(method_declaration name: (_) @name body: (_)) @function
(anonymous_function) @function
(assignment_expression
  left: (variable_name) @name
  right: [(anonymous_function) (arrow_function)] @function) @binding
(class_declaration name: (_) @name) @scope
(trait_declaration name: (_) @name) @scope
(enum_declaration name: (_) @name) @scope
["if" "elseif" "for" "foreach" "while" "catch" "and" "or" "&&" "||"] @decision
[(case_statement) (conditional_expression)] @decision
[(compound_statement) (switch_block)] @block
