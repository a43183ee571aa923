((method_declaration
  (modifiers [(marker_annotation name: (_) @annotation) (annotation name: (_) @annotation)])
  name: (_) @name)
  (#match? @annotation "(Test|TestFactory|TestTemplate|Theory|Property)$")
  (#not-match? @annotation "(Before|After|PrepareFor)Test$"))

; JUnit 3
((method_declaration
  (modifiers "public") type: (void_type) name: (_) @name parameters: (_) @parameters)
  (#match? @name "^test")
  (#eq? @parameters "()"))
