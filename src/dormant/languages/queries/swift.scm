(function_declaration "func" . _ @name body: (_)) @function
(init_declaration "init" @name body: (_)) @function
(deinit_declaration "deinit" @name) @function
(subscript_declaration "subscript" @name) @function
(property_declaration name: (_) @name computed_value: (_)) @function
(willset_clause "willSet" @name) @function
(didset_clause "didSet" @name) @function
(property_declaration name: (_) @name (willset_didset_block)) @scope
(class_declaration name: (_) @name) @scope
["if" "guard" "for" "while" "&&" "||" (switch_entry) (catch_block) (ternary_expression)] @decision
[(if_statement) (for_statement) (while_statement) (switch_statement) (do_statement)] @block
