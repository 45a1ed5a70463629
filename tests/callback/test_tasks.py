"""Each occurrence of a task is recorded once, however often Ansible announces it."""

import pytest

from playlog_callback.tasks import execution_of, record_task_start, start_execution

from .fakes import fake_task


def test_a_task_is_recorded_with_its_place_and_its_file_once(run, recorded, tmp_path):
    path = tmp_path / "a:b.yml"
    path.write_text("- ping:\n- ping:\n")
    record_task_start(run, fake_task(location=f"{path}:1", tags=["web", "all", "web"]), is_handler=True)
    record_task_start(run, fake_task(location=f"{path}:2"))

    first = recorded("task_start")[0]
    assert (first["path"], first["line"], first["tags"], first["handler"]) == (str(path), 1, ["all", "web"], True)
    assert [file["content"] for file in recorded("file")] == ["- ping:\n- ping:\n"]


def test_no_file_is_recorded_when_files_are_turned_off(run, options, recorded):
    options.record_files = False
    record_task_start(run, fake_task(location=f"{__file__}:1"))
    assert recorded("file") == []


@pytest.mark.parametrize(("is_free", "names"), [(True, ["A", "B"]), (False, ["A", "B", "A"])])
def test_a_task_that_is_announced_after_another_is_new_unless_the_strategy_is_free(run, recorded, is_free, names):
    run.play.is_free = is_free
    first = fake_task("A")
    for task in (first, first, fake_task("B"), first):
        record_task_start(run, task)
    assert [task["name"] for task in recorded("task_start")] == names


def test_a_host_that_runs_a_task_again_starts_a_new_one(run):
    task = fake_task()
    start_execution(run, "web1", task)
    start_execution(run, "web2", task)
    start_execution(run, "web1", task)
    assert execution_of(run, "web1", task).task.number == 2
    assert execution_of(run, "web2", task).task.number == 1
