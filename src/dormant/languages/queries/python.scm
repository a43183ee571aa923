(function_definition name: (_) @name) @function
(assignment left: (identifier) @name right: (lambda) @function)
(class_definition name: (_) @name) @scope
["if" "elif" "for" "while" "except" "case" "and" "or"] @decision
(block) @block
