"""The Ansible metrics, and the detection of YAML files that are Ansible's."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.metrics.catalogue import list_metric_ids
from dormant.metrics.product import get_path_cache_key, measure_file

TEXT_METRIC_IDS = list_metric_ids(["text"])
PLAYBOOK = """\
---
# TODO: split
- import_playbook: base.yml

- name: Serve {{ site }}
  hosts: web
  sudo: yes
  vars: {port: "{{ base + 1 }}", home: "{{ lookup('env', 'HOME') | default('a|b') }}"}
  vars_prompt:
    - {name: secret, prompt: Secret}
  roles: [common, {role: nginx, when: web}]
  tasks:
    - name: Look
      stat: path=/a
      register: found
      ignore_errors: true
    - name: Look
      file: {path: /a, mode: "0600"}
      when:
        - not found.stat.exists
        - port > 1 or site in ['a and b']
    - lineinfile: dest=/a regexp='^b c' line={{ item | upper }}
      with_items: [b]
    - block:
        - uri: {url: "http://a/#b"}
        - authorized_key: {user: a}
      always:
        - setup:
    - acme.tools.deploy: {to: a}
    - include: a.yml
    - include_role: {name: a}
    - include_tasks: a.yml
    - include_vars: a.yml
    - import_role: {name: a}
    - import_tasks: a.yml
    - shell: A=1 make chdir=/a
"""


def measure_ansible(text, path="tasks/main.yml"):
    return measure_file(path, text.encode(), ["ansible"])


def get_counts(text, names, path="tasks/main.yml"):
    """Return the metric `num_NAME` for each of the space-separated `names`."""
    values = measure_ansible(text, path)
    return [values[f"num_{name}"] for name in names.split()]


def test_playbook_has_expected_value_for_every_metric():
    values = measure_ansible(PLAYBOOK)
    assert list(values) == list_metric_ids(["ansible"])
    assert len(values) == 46
    del values["text_entropy"], values["num_tokens"]
    assert {name.removeprefix("num_"): value for name, value in values.items() if value != 1} == {
        "lines_code": 33,
        "avg_play_size": 32,
        "avg_task_size": pytest.approx(22 / 14),
        "conditions": 2,
        "decisions": 3,
        "distinct_modules": 14,
        "filters": 2,
        "keys": 43,
        "parameters": 12,
        "paths": 3,
        "roles": 2,
        "tasks": 14,
        "vars": 3,
    }


def test_tokens_are_keys_and_words_of_values():
    values = measure_ansible("- name: a b  # c\n  ping:\n")
    assert (values["num_tokens"], values["text_entropy"]) == (4, 2)


@pytest.mark.parametrize("prefix", ["ansible.builtin.", "ansible.legacy."])
def test_fully_qualified_module_name_equals_short_name(prefix):
    task = "- name: copy it\n  {}copy:\n    src: a\n    dest: /b\n    mode: '0644'\n"
    assert measure_ansible(task.format(prefix)) == measure_ansible(task.format(""))
    qualified_playbook = re.sub(
        r"(?m)(?<=[- ] )(file|shell|setup|i[mn]\w+|uri):", rf"{prefix}\1:", PLAYBOOK
    )
    assert measure_ansible(qualified_playbook) == measure_ansible(PLAYBOOK)


@pytest.mark.parametrize(
    "task",
    [
        "copy: src=a dest=/b mode=0644",
        "copy: src='a b=c' dest={{ d | f(e=1) }} mode=u+r",
        "copy: >\n    src=a\n    dest=/b mode=0644",
        "copy: src=a\n  args: {dest: /b, mode: 0644}",
        "action: copy src=a dest=/b mode=0644",
        "action: {module: ansible.builtin.copy, src: a, args: {dest: /b, mode: 0644}}",
        "local_action: copy src=a dest=/b mode=0644",
        "local_action: {module: copy src=a, dest: /b, mode: 0644}",
    ],
)
def test_parameters_are_counted_in_every_syntax(task):
    names = "parameters paths file_mode external_modules deprecated_keywords"
    assert get_counts(f"- {task}\n", names) == [3, 2, 1, 0, 0]


@pytest.mark.parametrize(
    ("text", "task_count"),
    [
        ("a: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  12\n", 0),
        ("- debug: {msg: !unsafe '{{ a'}\n", 1),
        ("- ping:\n---\n- ping:\n", 2),
        ("- ping:\n---\n", 1),
        ("- hosts: all\n  tasks:\n", 0),
        ("# only a comment\n", 0),
        ("", 0),
        ("-\n- a\n- ping:\n", 1),
    ],
)
def test_unusual_yaml_has_every_metric(text, task_count):
    values = measure_ansible(text)
    assert values["num_tasks"] == task_count
    assert None not in values.values()


def test_nested_blocks_are_counted():
    text = "- block:\n  - command: a\n  - block:\n    - shell: b\n    rescue:\n    - raw: c\n"
    assert get_counts(text, "tasks blocks commands block_error_handling") == [3, 2, 3, 1]


def test_tasks_are_counted_in_every_play_section():
    sections = ("pre_tasks", "tasks", "post_tasks", "handlers")
    text = "- hosts: all\n" + "".join(f"  {section}:\n  - copy:\n" for section in sections)
    assert get_counts(text, "tasks distinct_modules") == [4, 1]


def test_text_that_resembles_a_construct_is_not_counted():
    assert measure_ansible("- get_url: url=http://a/#TODO\n")["lines_comment"] == 0
    assert get_counts("with_ssl: true\ninclude: a\n", "loops include tasks vars") == [0, 0, 0, 2]
    assert get_counts("- set_fact: {with_ssl: 1, loop: 2}\n", "loops") == [0]
    meta = "galaxy_info: {author: a}\ndependencies: [{role: b}]\n"
    assert get_counts(meta, "tasks vars roles", "meta/main.yml") == [0, 0, 1]
    assert get_counts("- shell: a | b - c\n  ignore_errors: no\n", "filters ignore_errors") == [
        0,
        0,
    ]
    assert get_counts("- aws_s3: mode={{ a }}\n- copy: mode={{ a }}\n", "file_mode") == [1]
    assert get_counts("a: '{{- b if c else -1 -}}'\n", "math_operations") == [0]


@pytest.mark.parametrize(
    ("module", "external_count"),
    [("ufw", 0), ("community.general.ufw", 0), ("yum", 0), ("mine", 1), ("acme.tools.copy", 1)],
)
def test_external_modules_exclude_core_and_community_modules(module, external_count):
    assert get_counts(f"- {module}: a=b\n", "external_modules parameters") == [external_count, 1]


@pytest.mark.parametrize(
    "text",
    [
        "on: push\njobs:\n  a:\n    runs-on: x\n",
        "services:\n  web:\n    image: a\n",
        "apiVersion: v1\nkind: Pod\n",
    ],
)
def test_yaml_of_other_tools_has_only_text_metrics(text):
    assert list(measure_ansible(text, "a.yml")) == TEXT_METRIC_IDS
    assert measure_ansible(text, "group_vars/a.yml")["num_vars"] > 0
    assert get_path_cache_key("a.yml") != get_path_cache_key("group_vars/a.yml")


TOSCA = "tosca_definitions_version: tosca_simple_yaml_1_3\nnode_types:\n  a:\n    b: c\n"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("service.yaml", TOSCA),
        ("vars/service.yaml", TOSCA),
        ("playbooks/service.yml", TOSCA),
        ("chart/values.yaml", "replicas: 2\n"),
        ("chart/templates/map.yaml", "data:\n  a: '{{ .Values.a }}'\n"),
        ("kustomization.yaml", "resources:\n  - a.yaml\n"),
        ("stack.yml", "Resources:\n  Queue:\n    Type: AWS::SQS::Queue\n"),
        ("mkdocs.yml", "site_name: Shop\n"),
        ("hooks.yaml", "- id: lint\n  name: Lint\n  entry: ruff\n"),
        ("roles/web/.travis.yml", "language: python\n"),
        ("roles/web/files/prometheus.yml", "global:\n  scrape_interval: 5s\n"),
        ("roles/web/molecule/default/molecule.yml", "driver:\n  name: docker\n"),
    ],
)
def test_yaml_without_evidence_of_ansible_has_only_text_metrics(path, text):
    assert list(measure_file(path, text.encode(), ["ansible", "source"])) == TEXT_METRIC_IDS


@pytest.mark.parametrize(
    ("path", "text", "metric"),
    [
        ("site.yml", "- hosts: all\n", "num_plays"),
        ("steps.yml", "- name: Build\n  command: make\n", "num_tasks"),
        ("playbooks/ports.yml", "port: 80\n", "num_vars"),
        ("roles/web/defaults/ports.yml", "port: 80\n", "num_vars"),
    ],
)
def test_ansible_is_recognized_by_content_or_directory(path, text, metric):
    assert measure_ansible(text, path)[metric] == 1


# Each level refers to the previous one 9 times, so the expanded document has 9**30 values.
ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{level + 1}: &a{level + 1} [{f'*a{level},' * 9}]\n" for level in range(30)
)


@pytest.mark.parametrize(
    "text", ["- name: [a\n  b: c\n", ALIAS_BOMB], ids=["syntax error", "alias bomb"]
)
def test_invalid_yaml_has_text_metrics_and_missing_ansible_metrics(text):
    values = measure_ansible(text)
    assert len(values) == 46
    assert [name for name, value in values.items() if value is not None] == TEXT_METRIC_IDS
    assert values["lines_code"] == text.count("\n")


KEYWORDS = (
    "hosts tasks block rescue name action args module when vars roles role copy assert that mode"
)
YAML_VALUES = st.recursive(
    st.sampled_from(["~", "a", "'a=b'", "'{{ a'", "''"]),
    lambda children: (
        st.lists(children, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(st.sampled_from(KEYWORDS.split()), children, max_size=4).map(
            lambda items: "{" + ",\n ".join(f"{key}: {value}" for key, value in items.items()) + "}"
        )
    ),
)


@given(YAML_VALUES)
def test_keywords_accept_values_of_any_structure(yaml_value):
    values = measure_file("a.yml", f"[{yaml_value}]".encode(), ["ansible", "source"])
    assert all(value >= 0 for value in values.values())
