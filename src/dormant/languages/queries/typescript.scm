(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @function
(function_expression name: (_)? @name) @function
(generator_function name: (_)? @name) @function
(arrow_function body: (statement_block)) @function

; An anonymous function takes the name of the variable, field or key that it is assigned to.
(variable_declarator
  name: (identifier) @name
  value: [(arrow_function) (function_expression !name) (generator_function !name)] @function) @binding
(public_field_definition
  name: (_) @name
  value: [(arrow_function) (function_expression !name) (generator_function !name)] @function) @binding
(pair
  key: (_) @name
  value: [(arrow_function) (function_expression !name) (generator_function !name)] @function) @binding
(assignment_expression
  left: [(identifier) (member_expression) (subscript_expression)] @name
  right: [(arrow_function) (function_expression !name) (generator_function !name)] @function) @binding
(variable_declarator
  name: (identifier) @name
  value: (call_expression
    function: (_) @wrapper
    arguments: (arguments .
      [(arrow_function) @function
       (function_expression !name) @function
       (call_expression arguments: (arguments . (arrow_function) @function))]))
  (#match? @wrapper "^(\\w+\\.)?(memo|forwardRef|useCallback|observer|computed|debounce|throttle)$")) @binding
(export_statement "default" @name value: [(arrow_function) (function_expression !name)] @function)

(class_declaration name: (_) @name) @scope
(abstract_class_declaration name: (_) @name) @scope
(class name: (_) @name) @scope
(variable_declarator name: (identifier) @name value: [(object) (class !name)]) @scope

["if" "for" "while" "case" "catch" "&&" "||" "??" (ternary_expression)] @decision
[(statement_block) (switch_body)] @block
