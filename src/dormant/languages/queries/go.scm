(function_declaration name: (_) @name body: (_)) @function
(method_declaration
  receiver: (parameter_list (parameter_declaration type: (_) @name))
  name: (_) @name
  body: (_)) @function
(func_literal) @function
(short_var_declaration
  left: (expression_list . (identifier) @name .)
  right: (expression_list . (func_literal) @function .))
(var_spec name: (_) @name value: (expression_list . (func_literal) @function .))
["if" "for" "case" "&&" "||"] @decision
[(block) (expression_switch_statement) (type_switch_statement) (select_statement)] @block
