"""Exports from other products, and in other languages."""

import json
from datetime import UTC, datetime

import pytest

import dormant
from dormant.common.dates import parse_dates


def load_keys(tmp_path, text, **options):
    (tmp_path / "export").write_text(text)
    return [bug.key for bug in dormant.bugs(tmp_path / "export", **options)]


@pytest.mark.parametrize(
    "text",
    [
        "ID,Work Item Type,State,Resolved Reason\n1,Bug,Closed,Fixed\n2,User Story,Closed,\n"
        "3,Bug,Closed,As Designed\n4,Bug,Active,",
        "ID,Work Item Type,State\n1,Bug,Done\n2,Product Backlog Item,Done\n3,Bug,Removed",
        "Vorgangsschlüssel;Vorgangstyp;Lösung\nA-1;Fehler;Behoben\nA-2;Aufgabe;Fertig\nA-3;Fehler;Duplikat",
        "Clé de ticket,Type de ticket,État\nA-1,Bogue,Fermé\nA-2,Récit,Fermé\nA-3,Bogue,Ouvert",
        "課題キー,課題タイプ,解決状況\nA-1,バグ,完了\nA-2,タスク,完了\nA-3,バグ,重複",
        "Key,Laji,Ratkaisu\nA-1,Bugi,Fixed\nA-2,Story,Fixed\nA-3,Bugi,Duplicate",
        "Key,Summary,Kind\nA-1,Bug,Defect\nA-2,Export,Feature\nA-3,Tidy,Task",
    ],
)
def test_only_fixed_bug_is_selected_in_other_products_and_languages(tmp_path, text):
    assert [key[-1] for key in load_keys(tmp_path, text)] == ["1"]


def test_unrecognized_type_column_logs_warning(tmp_path, caplog):
    assert len(load_keys(tmp_path, "Key,Laji\nA-1,Ötökkä\nA-2,Tarina\nA-3,Tarina")) == 3
    assert "If the column 'Laji' contains the issue types" in caplog.text


def test_jira_untranslated_names_are_recognized(tmp_path):
    def make_issue(key, name, english_name):
        status = {"name": "Suljettu", "untranslatedName": "Closed"}
        issue_type = {"name": name, "untranslatedName": english_name}
        return {"key": key, "fields": {"issuetype": issue_type, "status": status}}

    text = json.dumps([make_issue("A-1", "Ötökkä", "Bug"), make_issue("A-2", "Tarina", "Story")])
    assert load_keys(tmp_path, text) == ["A-1"]
    assert load_keys(tmp_path, text, labels=["Tarina"]) == ["A-1", "A-2"]


@pytest.mark.parametrize(
    "cell",
    [
        "Di, 8 Mrz 2022 11:00:00 +0200",
        "08/Mär/22 9:00 AM",
        "8. März 2022 09:00 Uhr",
        "mar., 8 mars 2022 10:00:00 +0100",
        "8 de marzo de 2022 9:00",
        "08/мар/22 09:00",
        "8 marca 2022 09:00",
    ],
)
def test_localized_month_names_are_parsed(cell):
    assert parse_dates([cell], "created") == [datetime(2022, 3, 8, 9, tzinfo=UTC)]
