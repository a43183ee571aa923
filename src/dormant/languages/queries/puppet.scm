(class_definition "class" . (_) @name) @class
(defined_resource_type "define" . (_) @name) @define
(node_definition (node_name) @name) @node
(function_declaration "function" . (_) @name) @function
(resource_declaration type: (_) @name title: (_) @name) @resource
["if" "elsif" "unless" "case" "and" "or" "?"] @decision
(block) @block
