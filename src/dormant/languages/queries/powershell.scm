(function_statement (function_name) @name) @function
(class_method_definition (simple_name) @name) @function
(class_statement . (simple_name) @name) @scope
[(if_statement) (elseif_clause) (for_statement) (foreach_statement) (while_statement)] @decision
[(catch_clause) (switch_clause) "-and" "-or"] @decision
(statement_block) @block
