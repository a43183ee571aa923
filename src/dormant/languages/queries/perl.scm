(subroutine_declaration_statement name: (_) @name body: (_)) @function
(method_declaration_statement name: (_) @name body: (_)) @function
(anonymous_subroutine_expression) @function
(assignment_expression
  left: (variable_declaration variable: (_) @name)
  right: (anonymous_subroutine_expression) @function) @binding
["if" "elsif" "unless" "for" "foreach" "while" "until" "and" "or" "&&" "||"] @decision
(conditional_expression) @decision
(block) @block
