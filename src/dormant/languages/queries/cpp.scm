(function_definition declarator: (_) @name [(compound_statement) (try_statement)]) @function
(init_declarator declarator: (identifier) @name value: (lambda_expression) @function) @binding
(class_specifier name: (_) @name body: (_)) @scope
(struct_specifier name: (_) @name body: (_)) @scope
["if" "for" "while" "case" "catch" (conditional_expression)] @decision
(binary_expression operator: ["&&" "||"]) @decision
(compound_statement) @block
