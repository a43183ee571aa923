((call target: (identifier) @callee (arguments . (string) @name))
  (#match? @callee "^(test|property)$"))
