(function_declaration (user_type) @name . name: (_) @name (function_body)) @function
(function_declaration name: (_) @name (function_body)) @function
(secondary_constructor "constructor" @name (block)) @function
(anonymous_initializer "init" @name) @function
(getter "get" @name (function_body)) @function
(setter "set" @name (function_body)) @function
(property_declaration
  (variable_declaration . (identifier) @name)
  [(lambda_literal) (anonymous_function)] @function) @binding
(class_declaration name: (_) @name) @scope
(object_declaration name: (_) @name) @scope
(property_declaration (variable_declaration . (identifier) @name) [(getter) (setter)]) @scope
["if" "for" "while" "catch" "&&" "||" (when_entry)] @decision
[(block) (when_expression)] @block
