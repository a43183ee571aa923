(method_declaration (explicit_interface_specifier . (_) @name)? name: (_) @name body: (_)) @function
(constructor_declaration name: (_) @name body: (_)) @function
(destructor_declaration "~" @name name: (_) @name) @function
(local_function_statement name: (_) @name body: (_)) @function
(operator_declaration "operator" @name operator: _ @name body: (_)) @function
(conversion_operator_declaration "operator" @name type: (_) @name body: (_)) @function
(property_declaration name: (_) @name value: (arrow_expression_clause)) @function
(accessor_declaration name: _ @name body: (_)) @function
(variable_declarator name: (_) @name (lambda_expression) @function) @binding
(class_declaration name: (_) @name) @scope
(struct_declaration name: (_) @name) @scope
(record_declaration name: (_) @name) @scope
(interface_declaration name: (_) @name) @scope
(property_declaration name: (_) @name accessors: (_)) @scope
(indexer_declaration "this" @name) @scope
(event_declaration name: (_) @name) @scope
["if" "for" "foreach" "while" "case" "catch" "&&" "||" (conditional_expression)] @decision
[(block) (switch_body)] @block
