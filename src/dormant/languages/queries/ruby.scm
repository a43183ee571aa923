(method name: (_) @name) @function
(singleton_method name: (_) @name) @function
(assignment left: [(identifier) (constant)] @name right: (lambda) @function) @binding
(class name: (_) @name) @scope
(module name: (_) @name) @scope
["if" "elsif" "unless" "for" "while" "until" "when" "rescue" "and" "or" "&&" "||"] @decision
(conditional) @decision
[(if) (unless) (for) (while) (until) (case) (begin) (do_block)] @block
