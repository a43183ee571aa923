(function_definition declarator: (_) @name) @function
["if" "for" "while" "case" "&&" "||" (conditional_expression)] @decision
(compound_statement) @block
