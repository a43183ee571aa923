((function_definition name: (_) @name) (#match? @name "^test"))
(function_definition body: (_) @ignored)
((decorated_definition (decorator) @decorator) @ignored (#match? @decorator "^@[\\w.]*fixture\\b"))
