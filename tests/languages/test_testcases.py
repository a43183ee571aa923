"""The test syntax of each language and framework."""

import pytest

from dormant.languages.testcases import find_test_names

SOURCES_BY_PATH = {
    "test_cart.py": """
import pytest

@pytest.fixture
def test_client(): ...

class TestCart:
    @pytest.mark.parametrize("count", [1, 2])
    async def test_first(self, count):
        def test_helper(): ...

def test_second():
    '''
def test_in_string(): ...
    '''
""",
    "cart.test.ts": """
describe.each([1])("suite", () => {
  test.each([[1, 2]])("test_first", (a, b) => {});
  /*
  it("commented", () => {});
  */
  test.describe("group", () => {});
  pattern.test("text", 1);
  it.skip(
    'test_second', async () => {});
});
""",
    "cart.spec.js": """
it.concurrent.each`
  a | b
`("test_first", () => {});
xit(`test_second`, function () {});
""",
    "cart_test.go": """package cart
func TestMain(m *testing.M) {}
func Testify() {}
func (s *Suite) SetupTest() {}
func (s *Suite) Test_first() {}
var _ = Describe("cart", func() { It("test_second", func() {}) })
""",
    "CartTest.java": """class CartTest {
  @BeforeTest void prepare() {}
  @ParameterizedTest @ValueSource(ints = {1, 2}) void test_first(int count) {}
  @org.junit.Test(timeout = 1) public void test_second() {}
  private void testHelper(int count) {}
}
""",
    "CartTest.kt": """class CartTest {
  @BeforeTest
  fun prepare() {}

  @ParameterizedTest
  @ValueSource(ints = [1])
  fun `test_first`(count: Int) {}
}

class CartSpec : StringSpec({
  "test_second" { check() }
})
""",
    "CartTests.cs": """class CartTests {
  [Theory, InlineData(1)] public async Task test_first(int count) {}
  [TestCase(1)] [TestCase(2)] public int test_second(int count) => count;
  [SetUp] public void Prepare() {}
}
""",
    "CartTest.php": """<?php
class CartTest { #[Test] public function test_first() {} function setUp() {} }
it('test_second', function () {});
""",
    "cart_spec.rb": """
RSpec.describe Cart do
  xit "test_first", :slow do
  end
  it { test_second }
end
""",
    "cart.rs": """#[cfg(test)]
mod tests {
    fn test_helper() {}
    #[tokio::test(flavor = "multi_thread")]
    // It panics.
    #[should_panic(expected = "{}")]
    async fn test_first() {}
    #[rstest]
    #[case(1)]
    fn test_second(#[case] count: u8) {}
    fn other_helper() {}
}
""",
    "CartSpec.scala": """class CartSpec {
  test("test_first") { check() }
  it should "test_second" in { check() }
}
""",
    "CartTests.swift": 'class A { func test_first() {}\n @Test("x") func test_second() {} }\n',
    "cart_test.exs": 'test "test_first", %{a: a} do\n  a\nend\nproperty "test_second" do\nend\n',
    "cart_test.cc": "TEST_P(Cart,\n  test_first) {}\nBOOST_AUTO_TEST_CASE(test_second) {}\n",
    "test_cart.c": "START_TEST(test_first) {}\nstatic int test_second(void) { return 0; }\n",
    "cart_spec.lua": 'it("test_first", function() end)\nfunction Suite:test_second() end\n',
    "Cart.Tests.ps1": "Describe 'a' {\n  It 'test_first' { a }\n  it \"test_second\" { a }\n}\n",
}


@pytest.mark.parametrize("path", SOURCES_BY_PATH)
def test_parser_finds_exactly_the_tests(path):
    # In these languages an annotation must mark the test, and not its name.
    prefix = "" if path.endswith((".java", ".kt", ".cs", ".php", ".rs")) else "test_"
    names = find_test_names(path, SOURCES_BY_PATH[path].replace("test_", prefix).encode())
    assert [name.lower() for name in names.parsed_names] == [f"{prefix}first", f"{prefix}second"]
    assert names.is_exact


def test_language_without_a_query_uses_the_pattern():
    names = find_test_names("cart.bats", b'@test "adds an item" {\n  true\n}\n')
    assert (names.regex_names, names.is_exact) == (["adds an item"], False)


@pytest.mark.parametrize("path", ["tests/test_cart.py.bak", "tests/test_cart.py.disabled"])
def test_file_with_a_disabling_suffix_has_no_tests(path):
    text = b"def test_total():\n    assert get_total() == 1\n"
    assert find_test_names("tests/test_cart.py", text).parsed_names == ["test_total"]
    assert find_test_names(path, text) == ([], [], True)
