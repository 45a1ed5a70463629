"""Records the end of a run: its custom stats and its recap if it finished, or its error if it was aborted."""

from __future__ import annotations

from typing import Any

from .ansible_api import INCLUDE_MODULES, mask_as_ansible_does, without_collection
from .events import timestamp
from .notices import INTERRUPTED_MESSAGE, record_notice, record_printed_notices
from .payloads import HIDDEN_BY_NO_LOG
from .selection import record_unfinished_hosts
from .state import Failure, Run
from .usage import record_used_files
from .variables import read_variables, record_variables

MAX_ERROR_LENGTH = 4000
# Ansible files the custom stats that belong to no host under this name.
WHOLE_RUN_HOST = "_run"
# Ansible prints nothing after SIGTERM.
TERMINATED = "Terminated by SIGTERM"
# An error names no more than this many of the hosts that were interrupted.
MAX_NAMED_HOSTS = 5


def record_finish(run: Run, stats: Any) -> None:
    """Records the end of a playbook that reached its recap. Ansible's `stats` add up over a command's playbooks."""
    command = run.command
    command.tasks.executions_by_host_and_uuid.clear()
    record_printed_notices(run)
    record_used_files(run)
    record_state_of_hosts(run, is_aborted=False)

    for host, values in stats.custom.items():
        for key, value in values.items():
            record_custom_stat(run, host, key, value)

    previous_recap = command.previous_recap
    recap = read_recap(stats)
    for host, counters in recap.items():
        rescued_earlier = previous_recap.get(host, {}).get("rescued", 0)
        amend_failures(run, host, rescued_count=counters["rescued"] - rescued_earlier)

    command.previous_recap = recap
    run.write("recap", {"hosts": recap, "carried": previous_recap or None})
    run.write("run_end", {"ending": "finished", "at": timestamp()})


def record_abort(run: Run, reason: str | None) -> None:
    """Records the end of a playbook that never reached its recap. Without a `reason`, Ansible's last error is that."""
    record_printed_notices(run)
    record_used_files(run)
    record_state_of_hosts(run, is_aborted=True)
    error = reason or run.command.notices.latest_error
    if error in (INTERRUPTED_MESSAGE, TERMINATED):
        error = "\n".join([str(error), *describe_interrupted_tasks(run)])
    if error is not None:
        error = error[:MAX_ERROR_LENGTH]
    run.write("run_end", {"ending": "aborted", "at": timestamp(), "error": error})


def record_state_of_hosts(run: Run, *, is_aborted: bool) -> None:
    """A fault here must not cost the run its end. The daemon then says that it does not know who was left behind."""
    try:
        read_variables(run, is_aborted=is_aborted)
        record_variables(run)
        record_unfinished_hosts(run, is_aborted=is_aborted)
    except OSError:
        raise
    except Exception as error:
        record_notice(run, "warning", f"playlog could not record the unfinished hosts: {type(error).__name__}")


def describe_interrupted_tasks(run: Run) -> list[str]:
    """A line for each task that some host has started and not finished. The free strategy can have several."""
    hosts_by_task: dict[str, list[str]] = {}
    for (host, _uuid), execution in run.command.tasks.executions_by_host_and_uuid.items():
        fields = execution.task.fields
        # Includes and meta tasks never get a result that would end them.
        if without_collection(str(fields.get("action"))) not in (*INCLUDE_MODULES, "meta"):
            name = mask_as_ansible_does(fields["name"])
            hosts_by_task.setdefault(name, []).append(run.shown_host(host))

    lines = []
    for name, hosts in hosts_by_task.items():
        named_hosts = ", ".join(hosts[:MAX_NAMED_HOSTS])
        if len(hosts) > MAX_NAMED_HOSTS:
            named_hosts += f" and {len(hosts) - MAX_NAMED_HOSTS} more"
        lines.append(f'The task "{name}" was running on {named_hosts}.')
    return lines


def record_custom_stat(run: Run, host: str, key: str, value: Any) -> None:
    """Writes a `record` event for a value given to `set_stats`, unless an earlier playbook has recorded the same."""
    custom_stats = run.command.custom_stats
    is_no_log = custom_stats.is_all_no_log or key in custom_stats.no_log_keys
    shown_value = HIDDEN_BY_NO_LOG if is_no_log else run.command.masker.masked_json(value)

    recorded = custom_stats.recorded_by_host_and_key
    if (host, key) in recorded and recorded[host, key] == shown_value:
        return
    recorded[host, key] = shown_value

    shown_host = None if host == WHOLE_RUN_HOST else host
    run.write("record", {"key": str(key), "host": shown_host, "value": shown_value})


def read_recap(stats: Any) -> dict[str, dict[str, int]]:
    """Each host's counters, under the names that PLAY RECAP prints."""
    recap = {}
    for host in stats.processed:
        counters = stats.summarize(host)
        counters["failed"] = counters.pop("failures")
        recap[host] = counters
    return recap


def amend_failures(run: Run, host: str, rescued_count: int) -> None:
    """Writes `amend` events so that as many of the host's failures are rescued as Ansible counted."""
    failures = sorted(run.failures_by_host.get(host, []), key=rescue_order)
    for position, failure in enumerate(failures):
        status = "rescued" if position < rescued_count else "failed"
        if status != failure.status:
            run.write("amend", {"result": failure.result_number, "status": status})


def rescue_order(failure: Failure) -> tuple[bool, bool, int]:
    """A sort key that puts first the failures that Ansible is most likely to have counted as rescued.

    Those recorded as rescued come first. Among equals an include comes last, because Ansible counts a file that cannot
    be included as failed even where a rescue follows. After that, the earlier result comes first.
    """
    return (failure.status != "rescued", failure.is_include, failure.result_number)
