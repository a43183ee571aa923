(function_item name: (_) @name) @function
(let_declaration pattern: (identifier) @name value: (closure_expression) @function) @binding
(impl_item type: (_) @name) @scope
(trait_item name: (_) @name) @scope
((attribute_item) @attribute . (attribute_item)* . [(function_item) (mod_item) (impl_item)] @test
  (#match? @attribute "^#\\[(cfg\\((all\\()?test|(\\w+::)?test|bench)[\\](),]"))
["if" "while" (for_expression) (match_arm)] @decision
(binary_expression operator: ["&&" "||"]) @decision
[(block) (match_block)] @block
