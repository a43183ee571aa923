(config_file (body (block . (identifier) @kind [(string_lit) (identifier)]* @name) @unit))
["&&" "||" (conditional) (for_intro) (for_cond)] @decision
(attribute . (identifier) @decision (#eq? @decision "for_each"))
[(block) (object)] @block
