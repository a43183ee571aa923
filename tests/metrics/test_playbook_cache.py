"""Parsing a playbook item by item gives the same metrics as parsing it at once."""

import random

from dormant.metrics import playbook_cache
from dormant.metrics.product import measure_file

HEADERS = ("", "---\n# A comment\n", "\ufeff", "tasks:\n", "%YAML 1.1\n---\n")
ITEMS = (
    "- name: a\n  copy: src=a dest={{ b | c }}\n  when: a and b\n",
    "- shell: |\n    a\n\n    b\n\n",
    "- block:\n  - ping:\n\n  - name: a\n    file:\n      mode: 644\n  rescue: []\n# End\n",
    "- hosts: all\n  roles: [a, b]\n  tasks:\n  - debug:\n      msg: a\n",
    "- import_playbook: a.yml\n",
    "- {ping: a}\r\n",
    "- a\n",
)
CONTEXT_DEPENDENT_FRAGMENTS = (
    '- debug: "a\n- b"\n',
    "- [a,\n- b]\n",
    "- &a {ping: b}\n",
    "- *a\n",
    "---\n",
    "...\n",
    "a: b\n",
    "  - a\n",
)


def generate_playbook(generator):
    fragments = generator.choices(ITEMS, k=generator.randint(1, 5))
    for fragment in generator.choices(CONTEXT_DEPENDENT_FRAGMENTS, k=generator.randint(0, 2)):
        fragments.insert(generator.randint(0, len(fragments)), fragment)
    text = generator.choice(HEADERS) + "".join(fragments)
    return text.removesuffix(generator.choice(("", "\n"))).encode()


def measure_playbooks(texts):
    return [measure_file("roles/a/tasks/main.yml", text, ["ansible", "source"]) for text in texts]


def test_item_cache_does_not_change_the_metrics(monkeypatch):
    generator = random.Random(0)
    texts = [generate_playbook(generator) for _ in range(600)]
    assert sum(playbook_cache._parse_items_separately(text) is not None for text in texts) > 30
    cached_values = measure_playbooks(texts)

    monkeypatch.setattr(playbook_cache, "_parse_items_separately", lambda _text: None)
    assert cached_values == measure_playbooks(texts)
