((function_declaration name: (simple_identifier) @name) (#match? @name "^test"))
((function_declaration (modifiers (attribute) @attribute) name: (simple_identifier) @name)
  (#match? @attribute "^@Test\\b"))
