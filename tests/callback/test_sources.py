"""A recorded source file shows nothing that is under no_log, and keeps its line numbers."""

import pytest

from playlog_callback.sources import (
    MAX_SOURCE_BYTES,
    read_source,
    recordable_source,
    without_no_log,
    without_rewritten_secrets,
)

from .fakes import encrypted

TASKS = """\
- hosts: all
  tasks:
    - name: Before
      ping:
    - name: Log in
      command: login planted

      # planted comment
      no_log: true
      loop:
        - planted
    - name: After
      ping:
  handlers: []
"""
BLANKED_TASKS = """\
- hosts: all
  tasks:
    - name: Before
      ping:
    - name: Log in
      # hidden by no_log

      # hidden by no_log
      no_log: true
      # hidden by no_log
        - # hidden by no_log
    - name: After
      ping:
  handlers: []
"""


def test_a_task_is_blanked_above_and_below_its_no_log():
    assert without_no_log(TASKS) == BLANKED_TASKS


def test_a_block_is_blanked_with_its_tasks_but_for_their_names():
    source = "- no_log: yes\n  block:\n    - name: Inner\n      command: planted\n- ping:"
    expected = "- no_log: yes\n  # hidden by no_log\n    - name: Inner\n      # hidden by no_log\n- ping:"
    assert without_no_log(source) == expected


def test_a_task_on_one_line_is_blanked():
    assert without_no_log("- {command: planted, no_log: true}\n- ping:") == "- # hidden by no_log\n- ping:"


@pytest.mark.parametrize(("value", "is_shown"), [("false", True), ("No", True), ('"{{ quiet }}"', False)])
def test_only_a_no_log_that_is_plainly_off_leaves_the_task_shown(value, is_shown):
    assert ("planted" in without_no_log(f"- command: planted\n  no_log: {value}\n")) == is_shown


def test_a_file_whose_no_log_comes_from_its_includer_is_not_recorded(tmp_path):
    path = tmp_path / "site.yml"
    path.write_text(TASKS)
    assert recordable_source(str(path), no_log_task_line=5) == BLANKED_TASKS
    assert recordable_source(str(path), no_log_task_line=12) is None


@pytest.mark.parametrize(
    "text", ["", encrypted("- ping:"), "x" * (MAX_SOURCE_BYTES + 1)], ids=["empty", "vault", "large"]
)
def test_some_files_are_never_recorded(tmp_path, text):
    path = tmp_path / "site.yml"
    path.write_text(text)
    assert recordable_source(str(path), no_log_task_line=None) is None


def test_a_missing_file_is_not_recorded(tmp_path):
    assert recordable_source(str(tmp_path / "missing.yml"), no_log_task_line=None) is None


@pytest.mark.parametrize("line_break", ["\n  ", "\\n"])
def test_a_vaulted_value_gives_way_to_a_digest_and_the_lines_keep_their_numbers(tmp_path, line_break):
    def shown(plaintext):
        source = "a: " + encrypted(plaintext).strip().replace("\n", line_break) + "\nface: 1\n"
        (tmp_path / "vars.yml").write_text(source)
        text = read_source(str(tmp_path / "vars.yml"))
        assert plaintext.encode().hex() not in text
        assert text.count("\n") == source.count("\n")
        assert text.endswith("\nface: 1\n")
        return text

    assert shown("first") == shown("first") != shown("second")


def test_a_secret_that_yaml_folds_is_masked_and_its_neighbours_stay(masker):
    masker.add_secret("planted across lines")
    source = "größe: 1\ntoken: >-\n  planted across\n  lines\n\nother: >-\n  left\n  alone\n"
    expected = "größe: 1\ntoken: ********\n\n\n\nother: >-\n  left\n  alone\n"
    assert without_rewritten_secrets(source, masker) == expected
