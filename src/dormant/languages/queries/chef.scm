; This extends ruby.scm. A resource is a call with one argument, which is its title. The call
; either has a block, or is a top-level statement with a string argument.
(call !receiver
  method: (identifier) @name
  arguments: (argument_list . (_) @name .)
  block: (do_block !parameters)) @resource
(program
  (call !receiver !block method: (identifier) @name arguments: (argument_list . (string) @name .)) @resource
  (#not-match? @name "^(require|include_recipe|raise|puts)|pass|secret|token|key"))
