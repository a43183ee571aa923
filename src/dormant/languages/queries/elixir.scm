(call
  target: (identifier) @keyword
  (arguments .
    [(identifier) @name
     (call target: (_) @name)
     (binary_operator left: [(identifier) @name (call target: (_) @name)] operator: "when")])
  (#any-of? @keyword "def" "defp" "defmacro" "defmacrop" "defguard" "defguardp")) @function
(call
  target: (identifier) @keyword
  (arguments . (alias) @name)
  (#any-of? @keyword "defmodule" "defimpl" "defprotocol")) @scope
(call target: (identifier) @decision (#any-of? @decision "if" "unless" "for"))
["and" "or" "&&" "||" (stab_clause)] @decision
(do_block) @block
