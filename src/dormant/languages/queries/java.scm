(method_declaration name: (_) @name body: (_)) @function
(constructor_declaration name: (_) @name) @function
(compact_constructor_declaration name: (_) @name) @function
(variable_declarator name: (_) @name value: (lambda_expression) @function) @binding
(class_declaration name: (_) @name) @scope
(interface_declaration name: (_) @name) @scope
(enum_declaration name: (_) @name) @scope
(record_declaration name: (_) @name) @scope
["if" "for" "while" "case" "catch" "&&" "||" (ternary_expression)] @decision
[(block) (constructor_body) (switch_block)] @block
