"""Records the start of tasks and their source files, and follows each host's execution of a task."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .ansible_api import action_of, ancestors_of, is_name_templated, role_name_of, uuid_of, variables_given_to
from .events import Json, timestamp
from .notices import record_printed_notices
from .sources import obstacle_to_reading, recordable_source
from .state import Execution, RecordedTask, Run
from .usage import note_host_files, note_task_files


@dataclass
class TaskLocation:
    """Where a task is written. A task that Ansible made up, such as an ad-hoc one, has neither part."""

    path: str | None
    line: int | None


def record_task_start(run: Run, task: Any, *, is_handler: bool = False) -> None:
    """Records that Ansible has announced a task, unless it is only announcing it again for another host."""
    record_printed_notices(run)
    run.command.notices.latest_error = None

    tasks = run.command.tasks
    task_uuid = uuid_of(task)
    if task_uuid not in tasks.latest_by_uuid:
        learn_task_secrets(run, task)
        note_task_files(run, task)

    name = masked_name_of(run, task)
    recorded = tasks.by_uuid_and_name.get((task_uuid, name))
    if recorded is not None and is_same_occurrence(run, recorded):
        tasks.latest_by_uuid[task_uuid] = recorded
        return

    record_files_of_task(run, task)
    location = location_of(task)
    fields = {
        "play": run.play.number,
        "name": name,
        "action": action_of(task),
        "role": role_name_of(task),
        "tags": sorted({str(tag) for tag in task.tags}),
        "path": location.path,
        "line": location.line,
        "handler": is_handler,
        "check_mode": task.check_mode if isinstance(task.check_mode, bool) else None,
    }
    write_task_start(run, task_uuid, fields)


def learn_task_secrets(run: Run, task: Any) -> None:
    secrets = run.command.secrets
    secrets.learn_loaded_files()
    for folder in task.get_search_path():
        secrets.learn_folder(folder)
    given = variables_given_to(task)
    if any(given):
        secrets.learn_variables({"given": given})


def masked_name_of(run: Run, task_or_play: Any) -> str:
    """A name as it was typed is left, so that a vaulted word such as `postgres` does not spoil "Install postgresql"."""
    name = str(task_or_play.get_name()).strip()
    return run.command.masker.mask(name) if is_name_templated(task_or_play) else name


def is_same_occurrence(run: Run, recorded: RecordedTask) -> bool:
    """Whether a task that is announced again is still the one that was recorded, and not a later run of it.

    Under the free strategies Ansible announces every task for each host, with other tasks in between. Under the others
    it does so only for a meta task, and with none in between.
    """
    is_latest_task = recorded.number == run.writer.count_by_type.get("task_start")
    return run.play.is_free or is_latest_task


def location_of(task: Any) -> TaskLocation:
    """Splits the "path:line" that Ansible gives."""
    path, _, line = (task.get_path() or "").rpartition(":")
    if not path:
        return TaskLocation(path=None, line=None)
    return TaskLocation(path=path, line=int(line) if line.isdigit() else None)


def write_task_start(run: Run, task_uuid: str, fields: Json) -> RecordedTask:
    """Writes a `task_start` event, to which the hosts that start this task from here on will belong."""
    number = run.write("task_start", {"at": timestamp(), **fields})
    recorded = RecordedTask(number, fields)
    run.command.tasks.by_uuid_and_name[task_uuid, fields["name"]] = recorded
    run.command.tasks.latest_by_uuid[task_uuid] = recorded
    return recorded


def record_files_of_task(run: Run, task: Any) -> None:
    """Records the task's file, and those that import it. An import is not announced, but it may set variables."""
    importers = [ancestor for ancestor in ancestors_of(task) if getattr(ancestor, "statically_loaded", False)]
    for owner in (task, *importers):
        location = location_of(owner)
        if location.path:
            record_source_file(run, location.path, no_log_task_line=location.line if owner.no_log else None)


def record_source_file(run: Run, path: str, no_log_task_line: int | None = None) -> None:
    """Records a playbook or a task file, once in a run. `no_log_task_line` is as for `recordable_source`."""
    if path in run.seen_source_paths or not run.command.options.record_files:
        return
    run.seen_source_paths.add(path)

    source = recordable_source(path, no_log_task_line)
    if source is None:
        run.inputs.leave_out(path, obstacle_to_reading(path) or "no_log")
    else:
        run.write("file", {"path": path, "content": source})


def start_execution(run: Run, host: str, task: Any) -> None:
    """Notes that a host has started a task, and when. No result says when it started."""
    run.command.secrets.learn_loaded_files()
    note_host_files(run, host)

    # An earlier execution is still there if it had no final result of its own, as with an include.
    task_uuid = uuid_of(task)
    run.command.tasks.executions_by_host_and_uuid.pop((host, task_uuid), None)

    execution = execution_of(run, host, task)
    if host in execution.task.hosts:
        # The host is running the task a second time, as a handler can, so that is recorded as a new task.
        execution.task = write_task_start(run, task_uuid, execution.task.fields)
    execution.task.hosts.add(host)
    run.selection.batch.started.add(host)
    execution.started_at = timestamp()


def execution_of(run: Run, host: str, task: Any) -> Execution:
    """The host's execution of the task. If Ansible has announced neither, they are started here."""
    tasks = run.command.tasks
    task_uuid = uuid_of(task)
    if task_uuid not in tasks.latest_by_uuid:
        record_task_start(run, task)

    execution = tasks.executions_by_host_and_uuid.get((host, task_uuid))
    if execution is None:
        execution = Execution(tasks.latest_by_uuid[task_uuid], is_no_log=bool(task.no_log))
        tasks.executions_by_host_and_uuid[host, task_uuid] = execution
    return execution


def note_rendered_check_mode(execution: Execution, task: Any) -> None:
    """Takes the mode from the task of a result or a loop item. A loop is in check mode only if all its items were."""
    was_unknown = execution.task.fields["check_mode"] is None
    if was_unknown and isinstance(task.check_mode, bool) and execution.rendered_check_mode is not False:
        execution.rendered_check_mode = task.check_mode


def task_number_of(run: Run, execution: Execution) -> int:
    """The number of the result's task. Hosts that ran it in another check mode get a task of their own."""
    recorded = execution.task
    check_mode = execution.rendered_check_mode
    if check_mode is None:
        return recorded.number

    numbers = recorded.numbers_by_check_mode
    if not numbers:
        numbers[check_mode] = recorded.number
    elif check_mode not in numbers:
        fields = {**recorded.fields, "at": execution.started_at, "check_mode": check_mode}
        numbers[check_mode] = run.write("task_start", fields)
    return numbers[check_mode]
