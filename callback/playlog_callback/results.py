"""Records each host's result for a task, with the loop items and the retries that led to it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .actions import record_action
from .ansible_api import INCLUDE_MODULES, HostResult, Inclusion, has_rescue, module_of, uuid_of
from .causes import add_causes
from .events import Json, Status, timestamp
from .payloads import masked_item_label, process_module_output
from .selection import note_failure
from .state import CustomStats, Execution, Failure, Run
from .tasks import execution_of, note_rendered_check_mode, task_number_of

FAILURE_STATUSES = ("failed", "rescued", "ignored", "unreachable")
GATHERING_MODULES = ("setup", "gather_facts")


def record_ok(run: Run, result: HostResult) -> None:
    record_action(run, result)
    if module_of(result.task) not in INCLUDE_MODULES:
        record_result(run, result, "changed" if result.is_changed else "ok")
        return

    # Ansible's recap does not count this result, but each included file, which `record_inclusion` records. The
    # execution is kept for that function, but its `no_log` flag is cleared so that later notices are recorded.
    execution = execution_of(run, result.host, result.task)
    if execution.is_no_log:
        run.command.notices.follows_no_log = True
        execution.is_no_log = False


def record_failed(run: Run, result: HostResult, *, is_ignored: bool) -> None:
    """No hook says whether a failure is rescued, so that is judged from the blocks until the recap settles it."""
    if is_ignored:
        record_result(run, result, "ignored")
        return

    status: Status = "rescued" if has_rescue(result.task) else "failed"
    number = record_result(run, result, status)
    failure = Failure(number, status, is_include=module_of(result.task) in INCLUDE_MODULES)
    run.failures_by_host.setdefault(result.host, []).append(failure)
    if status == "failed":
        note_failure(run, result.task)


def record_unreachable(run: Run, result: HostResult) -> None:
    status: Status = "ignored" if result.task.ignore_unreachable else "unreachable"
    record_result(run, result, status, is_unreachable=True)
    if status == "unreachable":
        note_failure(run, result.task)


def record_result(run: Run, result: HostResult, status: Status, *, is_unreachable: bool = False) -> int:
    """Writes the `result` event that ends a host's execution of a task, and returns the result's number."""
    execution = execution_of(run, result.host, result.task)
    del run.command.tasks.executions_by_host_and_uuid[result.host, uuid_of(result.task)]

    note_rendered_check_mode(execution, result.task)

    data = result.data
    if execution.items:
        # A loop's final result repeats its items, which have been gathered one by one.
        data = {key: value for key, value in data.items() if key != "results"}
    output_fields = process_module_output(run, result.task, data)
    add_causes(run.command.masker, result, output_fields.get("payload"), has_failed=status in FAILURE_STATUSES)

    module = module_of(result.task)
    if execution.is_no_log:
        run.command.notices.follows_no_log = True
    if module == "set_stats" and run.command.notices.follows_no_log:
        hide_custom_stats(run.command.custom_stats, result.task, execution)

    has_gathered_facts = module in GATHERING_MODULES and "ansible_facts" in output_fields.get("payload", {})
    fields = {
        "task": task_number_of(run, execution),
        "check_mode": execution.rendered_check_mode,
        "host": result.host,
        "status": status,
        "changed": result.is_changed,
        "unreachable": is_unreachable or None,
        "delegated_to": delegates_of_items(execution.items) if execution.items else delegate_of(result.task, status),
        "started_at": execution.started_at,
        "at": timestamp(),
        "facts": has_gathered_facts or None,
        "item_count": len(execution.items) or None,
        "items": execution.items or None,
        "retries": execution.retries or None,
        **output_fields,
    }
    return run.write("result", fields)


def hide_custom_stats(custom_stats: CustomStats, task: Any, execution: Execution) -> None:
    """Notes the keys that a `set_stats` task set under `no_log`, since Ansible later hands their values over in clear.

    If the task has a loop, or its `data` is still a template, the keys are unknown and so all are hidden.
    """
    data = task.args.get("data")
    if execution.items or not isinstance(data, Mapping):
        custom_stats.is_all_no_log = True
    else:
        custom_stats.no_log_keys.update(data)


def delegate_of(task: Any, status: Status) -> str | None:
    """The host that the task was delegated to, if the task ran and Ansible has rendered the host's name."""
    if status == "skipped" or not task.delegate_to:
        return None
    delegate = str(task.delegate_to)
    is_template = "{{" in delegate
    return None if is_template else delegate


def delegates_of_items(items: list[Json]) -> str | None:
    """The hosts that a loop's items were delegated to, each named once and in the order of first use."""
    delegates = [item["delegated_to"] for item in items if item.get("delegated_to")]
    return ", ".join(dict.fromkeys(delegates)) or None


def add_loop_item(run: Run, result: HostResult, status: Status) -> None:
    """Keeps a loop item's outcome, to be written with the task's final result."""
    if status == "ok":
        record_action(run, result)

    # Ansible reports an unreachable item as failed, and a changed one as ok.
    if result.data.get("unreachable"):
        status = "unreachable"
    elif status == "ok" and result.is_changed:
        status = "changed"

    output_fields = process_module_output(run, result.task, result.data)
    add_causes(run.command.masker, result, output_fields.get("payload"), has_failed=status in FAILURE_STATUSES)
    item = {"status": status, "changed": result.is_changed, **output_fields}

    is_censored = "censored" in output_fields.get("payload", {})
    if not is_censored:
        item["label"] = masked_item_label(run.command, result.data)
        item["delegated_to"] = run.command.masker.masked_json(delegate_of(result.task, status))

    execution = execution_of(run, result.host, result.task)
    execution.items.append(item)
    # Ansible does not say which item it is retrying, but reports that item next.
    for retry in execution.retries[execution.earlier_items_retry_count :]:
        retry["label"] = item.get("label")
    execution.earlier_items_retry_count = len(execution.retries)
    note_rendered_check_mode(execution, result.task)


def add_retry(run: Run, result: HostResult) -> None:
    """Keeps a failed attempt of an `until` loop, to be written with the task's final result."""
    execution = execution_of(run, result.host, result.task)
    attempt = len(execution.retries) - execution.earlier_items_retry_count + 1
    failed_at = timestamp()
    output_fields = process_module_output(run, result.task, result.data)
    execution.retries.append({"attempt": attempt, "at": failed_at, "payload": output_fields.get("payload")})


def record_inclusion(run: Run, inclusion: Inclusion) -> None:
    """Writes an ok result for each host that includes a file, which is how Ansible's recap counts an include."""
    payload = None
    items = None
    if run.command.options.record_payloads and not inclusion.task.no_log:
        payload = {"include": run.command.masker.masked_json(inclusion.file_name)}
        items = loop_items_of_inclusion(run, inclusion)

    for host in inclusion.hosts:
        execution = execution_of(run, host, inclusion.task)
        fields = {
            "task": execution.task.number,
            "host": host,
            "status": "ok",
            "changed": False,
            "started_at": execution.started_at,
            "at": timestamp(),
            "payload": payload,
            "items": items,
        }
        run.write("result", fields)
        # The execution stays, since a loop may include more files. It must not hide the notices of later tasks.
        execution.is_no_log = False


def loop_items_of_inclusion(run: Run, inclusion: Inclusion) -> list[Json] | None:
    """A list of the one loop item that the file was included for, or None if there is no such item."""
    if "ansible_loop_var" not in inclusion.variables:
        return None
    label = masked_item_label(run.command, inclusion.variables)
    if label is None:
        return None
    return [{"label": label, "status": "ok", "changed": False}]
