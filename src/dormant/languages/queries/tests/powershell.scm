; Pester
((command
  command_name: (_) @command
  command_elements: (command_elements . (command_argument_sep) . (_) @name))
  (#match? @command "^[Ii]t$"))
