((function_declaration name: (_) @name)
  (#match? @name "^(Test|Fuzz|Example)($|[^a-z])")
  (#not-eq? @name "TestMain"))

; The method of a testify or gocheck suite
((method_declaration name: (_) @name !result) (#match? @name "^Test[^a-z]"))

; Ginkgo
((call_expression function: (_) @callee arguments: (argument_list . (_) @name . (_)))
  (#match? @callee "^(ginkgo\\.)?[FPX]?(It|Specify|Entry)$"))
