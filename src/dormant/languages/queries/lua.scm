(function_declaration name: (_) @name) @function
(function_definition) @function
(assignment_statement
  (variable_list . name: (_) @name .)
  (expression_list . value: (function_definition) @function .)) @binding
(field name: (_) @name value: (function_definition) @function) @binding
["if" "elseif" "for" "while" "until" "and" "or"] @decision
[(if_statement) (for_statement) (while_statement) (repeat_statement)] @block
