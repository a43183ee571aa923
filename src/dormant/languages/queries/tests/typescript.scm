; it("name", ...), test.skip("name", ...), Deno.test("name", ...)
((call_expression
  function: [(identifier) (member_expression)] @callee
  arguments: (arguments . (_) @name . (_)))
  (#match? @callee "^((Deno|QUnit|tap|t)\\.)?[xf]?(it|test|specify)(\\.(only|skip|todo|concurrent|sequential|serial|failing|fails|fail|fixme|ignore))*$"))

; it.each(table)("name", ...), test.each`table`("name", ...), it.skipIf(condition)("name", ...)
((call_expression
  function: (call_expression function: (member_expression) @callee)
  arguments: (arguments . (_) @name))
  (#match? @callee "^[xf]?(it|test)(\\.\\w+)*\\s*\\.(each|for|if|runIf|skipIf|prop)$"))
