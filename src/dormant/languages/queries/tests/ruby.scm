((method name: (_) @name) (#match? @name "^test_"))
((call !receiver method: (_) @callee arguments: (argument_list . (_) @name) block: (_))
  (#match? @callee "^([xf]?(it|specify|example|scenario)|its|test|should)$"))

; An RSpec example without a description is named after its body.
((call !receiver method: (_) @callee !arguments block: (_ body: (_) @name))
  (#match? @callee "^[xf]?(it|specify|example)$"))
