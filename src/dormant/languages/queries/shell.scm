(function_definition name: (_) @name) @function
["if" "elif" "for" "while" "until" "&&" "||" (case_item)] @decision
[(if_statement) (do_group) (case_statement)] @block
