; xUnit, NUnit and MSTest
((method_declaration (attribute_list (attribute name: (_) @attribute)) name: (_) @name)
  (#match? @attribute "(Fact|Theory|Test|TestCase|TestCaseSource|TestMethod)(Attribute)?$"))
