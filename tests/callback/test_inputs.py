"""Vars files and templates are kept as they were first read, within limits, and never once `no_log` has used them."""

import os

import pytest

from playlog_callback import inputs
from playlog_callback.inputs import InputFiles
from playlog_callback.usage import MAX_UNRECORDED_FILES, note_result_files, record_used_files

from .fakes import fake_task


def write(folder, content_by_name):
    for name, content in content_by_name.items():
        (folder / name).write_text(content)
    return [str(folder / name) for name in content_by_name]


def test_a_file_is_kept_as_it_was_when_first_used(tmp_path):
    files = InputFiles()
    for content in ("first", "second"):
        [path] = write(tmp_path, {"a.yml": content})
        files.add(path, [])
    assert list(files.recordable()) == [(path, "first")]


def test_templates_that_include_each_other_are_each_kept_once(tmp_path):
    paths = write(tmp_path, {"a.j2": "{%- from 'b.j2' import x %}", "b.j2": '{% extends "a.j2" -%}'})
    files = InputFiles()
    files.add(paths[0], [])
    assert [path for path, _ in files.recordable()] == paths
    assert files.reason_by_path == {}


def test_no_log_hides_a_file_under_each_of_its_names(tmp_path):
    [path] = write(tmp_path, {"a.yml": "planted"})
    (tmp_path / "link.yml").symlink_to(path)
    files = InputFiles()
    files.add(path, [])
    files.hide([str(tmp_path / "link.yml")], "site.yml:3")
    assert list(files.recordable()) == []
    assert files.reason_by_path == {"site.yml:3": "no_log"}


@pytest.mark.parametrize(("limit", "value"), [("MAX_INPUT_FILES", 2), ("MAX_INPUT_CHARACTERS", 9)])
def test_a_file_past_a_limit_is_named(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(inputs, limit, value)
    paths = write(tmp_path, dict.fromkeys("abc", "four"))
    files = InputFiles()
    for path in paths:
        files.add(path, [])
    assert files.reason_by_path == {paths[2]: "too_many"}


def test_a_pipe_is_never_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    files = InputFiles()
    files.add(str(tmp_path / "pipe"), [])
    assert list(files.reason_by_path.values()) == ["unreadable"]


def test_the_list_of_unrecorded_files_keeps_the_most_telling_and_counts_the_rest(run, recorded):
    for number in range(MAX_UNRECORDED_FILES + 2):
        run.inputs.leave_out(f"/copied/{number}", "copied")
    run.inputs.leave_out("/vault.yml", "vaulted")
    record_used_files(run)

    [update] = recorded("run_update")
    assert update["unrecorded_files"]["items"][0] == {"path": "/vault.yml", "reason": "vaulted"}
    assert update["unrecorded_files"]["omitted"] == 3


def test_after_a_fault_no_file_is_recorded_and_the_run_does_not_claim_to_have_them(run, recorded, tmp_path):
    [path] = write(tmp_path, {"a.yml": "planted"})
    run.inputs.add(path, [])
    note_result_files(run, fake_task(action="template", args=None), {})
    record_used_files(run)
    assert recorded("file") == recorded("run_update") == []
