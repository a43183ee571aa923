((attribute_item) @attribute
  .
  [(attribute_item) (line_comment) (block_comment)]*
  .
  (function_item name: (_) @name)
  (#match? @attribute "^#\\[(\\w+::)*(\\w+_test|test|test_case|rstest|proptest|quickcheck)[\\](]"))
