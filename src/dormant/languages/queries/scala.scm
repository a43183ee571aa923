(function_definition name: (_) @name) @function
(val_definition pattern: (identifier) @name value: (lambda_expression) @function) @binding
(class_definition name: (_) @name) @scope
(object_definition name: (_) @name) @scope
(trait_definition name: (_) @name) @scope
(enum_definition name: (_) @name) @scope
["if" "for" "while" (case_clause)] @decision
((operator_identifier) @decision (#any-of? @decision "&&" "||"))
[(block) (indented_block) (case_block)] @block
