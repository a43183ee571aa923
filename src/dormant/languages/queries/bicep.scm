(resource_declaration (identifier) @name) @resource
(module_declaration (identifier) @name) @module
(parameter_declaration "param" . (identifier) @name) @parameter
(variable_declaration "var" . (identifier) @name) @variable
(output_declaration "output" . (identifier) @name) @output
(user_defined_function name: (_) @name) @function
["if" "for" "&&" "||" (ternary_expression)] @decision
(object) @block
