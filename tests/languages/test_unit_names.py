"""No name quotes a value from the source, since a value can be a credential."""

import pytest

import dormant
from dormant.languages.registry import extract_units
from dormant.languages.unit_names import redact_source_line, redact_title

PRIVATE_KEY = "MIIEvQIBADANBgSECRETkiG9w0BAQEFAASC\nSECRETabcdefgh==\n"
FILES_AND_NAMES = [
    ("app/settings.py", 'API_KEY = "SECRET"\nPORT = 3\n', "API_KEY"),
    ("app/keys.py", 'KEYS = [\n    "SECRET",\n]\n', "KEYS"),
    ("app/client.js", "export const client = connect('SECRET');\n", "export const client"),
    ("app/login.sh", "/usr/bin/mysql -pSECRET shop\n", "mysql"),
    ("app/env.sh", "export TOKEN=SECRET\n", "export TOKEN"),
    ("app/Keys.groovy", "def token = '''\nSECRET value\n'''\n", "def token"),
    ("db/user.sql", "GRANT ALL ON shop TO app IDENTIFIED BY 'SECRET';\n", "GRANT"),
    ("a/Dockerfile", "ENV DB_PASSWORD=SECRET\n", "ENV DB_PASSWORD"),
    ("b/Dockerfile", "env DB_PASSWORD SECRET\n", "ENV DB_PASSWORD"),
    ("c/Dockerfile", "RUN --mount=type=cache curl https://me:SECRET@example.org\n", "RUN curl"),
    ("e/Dockerfile", "ENTRYPOINT ./bin/serve SECRET\n", "ENTRYPOINT serve"),
    ("d/Dockerfile", 'CMD ["run", "SECRET"]\n', "CMD"),
    ("templates/redis.conf.j2", "requirepass SECRET\n", "requirepass"),
    ("templates/tokens.csv.j2", "SECRET,admin,1\n", "top-level code"),
    ("templates/key.pem.j2", PRIVATE_KEY, "top-level code"),
    ("manifests/db.pp", "exec { 'htpasswd -b users admin SECRET': }\n", "exec[htpasswd …]"),
    ("recipes/db.rb", "execute 'mysql -pSECRET' do\n  user 'db'\nend\n", "execute[mysql …]"),
    ("recipes/up.rb", "execute 'start db' do\n  command 'db SECRET'\nend\n", "execute[start db]"),
    ("recipes/pw.rb", "execute 'pw SECRET' do\n  command 'pw SECRET'\nend\n", "execute[pw …]"),
    ("app/db.js", 'connect("db://me:SECRET@db/x").onerror = () => {};\n', "connect(…).onerror"),
    ("app/keys.js", 'on["ghp_SECRETabcdefgh1234567890"] = () => {};\n', "on[ghp_…]"),
    ("app/rule.js", 'const rule = { "Program exit": () => {} };\n', "rule.Program exit"),
    ("tasks/a.yml", "- name: Set password=SECRET\n  ping:\n", "Set password=…"),
    ("tasks/b.yml", '- name: " "\n  action: shell login SECRET\n', "shell"),
]


@pytest.fixture
def repo_with_secrets(repo):
    repo.commit("Add files", {path: text for path, text, _ in FILES_AND_NAMES})
    repo.tag("v1.0")
    repo.edit("Fix crash", "app/settings.py", "3", "4")
    repo.tag("v1.1")
    return repo


def test_passage_names_contain_only_keywords_and_identifiers(repo_with_secrets):
    passages = dormant.plan(repo_with_secrets, budget="100%").passages
    assert {passage.path: passage.name for passage in passages} == {
        path: name for path, _, name in FILES_AND_NAMES
    }


@pytest.mark.parametrize(("path", "text"), [case[:2] for case in FILES_AND_NAMES])
def test_unit_names_contain_no_value(path, text):
    assert "SECRET" not in repr(extract_units(path, text.encode()))


@pytest.mark.parametrize(
    ("arguments", "file_name"),
    [
        (("plan", "--budget", "100%"), "plan.sarif"),
        (("scan",), "scan.json"),
        (("report",), "report.html"),
        (("mine", "--grain", "function"), "functions.csv"),
    ],
)
def test_outputs_contain_no_value(arguments, file_name, repo_with_secrets, cli, tmp_path):
    cli(*arguments, "-o", tmp_path / file_name, cwd=repo_with_secrets)
    output = (tmp_path / file_name).read_text()
    assert "Dockerfile" in output
    assert "SECRET" not in output


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Install nginx 1.24 (x86_64)", "Install nginx 1.24 (x86_64)"),
        ("Check that mode == 0644", "Check that mode == 0644"),
        ("Get https://me:SECRET@example.org/a?token=SECRET now", "Get https://example.org/… now"),
        ("Log in with token='a SECRET'", "Log in with token=…"),
        ("Register ghp_a1B2c3D4e5F6g7H8", "Register ghp_…"),
        ("Run mysql --password SECRET -pSECRET now", "Run mysql --password … -p… now"),
        ("Set password: SECRET", "Set password: …"),
        ("Use the password SECRET1", "Use the password …"),
        ("Set the password policy to 90 days", "Set the password policy to 90 days"),
        ("a" * 500, "a" * 199 + "…"),
    ],
)
def test_redact_title_replaces_only_values(title, expected):
    assert redact_title(title) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("connect(user='admin', password='SECRET')", """connect(user='admin', password="…")"""),
        ('{"api_key": "SECRET", "mode": "fast"}', '{"api_key": "…", "mode": "fast"}'),
        ("if token == 'end':", "if token == 'end':"),
        ("password = os.environ['PASSWORD']", "password = os.environ['PASSWORD']"),
    ],
)
def test_redact_source_line_replaces_only_credential_literals(line, expected):
    assert redact_source_line(line) == expected
