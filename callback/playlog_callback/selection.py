"""Records the hosts that each play selects, with their groups, and at the end those that were left behind.

Ansible announces a halt under `max_fail_percentage`, but not under `any_errors_fatal`. That is told by the failed task.
"""

from __future__ import annotations

from typing import Any

from .ansible_api import (
    all_hosts_selected_by,
    future_selection_of,
    group_names_of,
    hosts_selected_by,
    mask_as_ansible_does,
    uuid_of,
)
from .events import Json
from .state import Batch, Run
from .tasks import masked_name_of

# These keep an event below the limit on its size.
MAX_HOSTS_PER_EVENT = 5000
MAX_SETS_PER_EVENT = 50


def begin_batch(run: Run, play: Any, *, is_first: bool) -> None:
    selection = run.selection
    end_batch(run, has_stopped=False)
    try:
        if is_first:
            begin_play(run, play)
        selection.batch = Batch(play, [host.get_name() for host in hosts_selected_by(play)])
    except Exception:
        selection.has_gap = True
        raise
    selection.waiting.difference_update(selection.batch.hosts)


def begin_play(run: Run, play: Any) -> None:
    selection = run.selection
    end_play(run)
    uuids = [uuid_of(remaining) for remaining in selection.remaining_plays]
    if uuid_of(play) in uuids:
        del selection.remaining_plays[: uuids.index(uuid_of(play)) + 1]

    hosts = all_hosts_selected_by(play)
    selection.waiting = {host.get_name() for host in hosts}
    record_groups(run, hosts)


def note_failure(run: Run, task: Any) -> None:
    """Notes a failure that was neither ignored nor rescued. The free strategies halt for none."""
    if not run.play.is_free and (task.any_errors_fatal or task.run_once):
        run.selection.batch.is_halted = True


def end_batch(run: Run, *, has_stopped: bool) -> None:
    """The daemon knows which of a halted batch's hosts have failed themselves."""
    selection = run.selection
    batch = selection.batch
    selection.batch = Batch()
    if batch.is_halted or has_stopped:
        for host in batch.hosts:
            selection.outcome_by_host.setdefault(host, "interrupted" if host in batch.started else "not_started")


def end_play(run: Run) -> None:
    selection = run.selection
    for host in selection.waiting:
        selection.outcome_by_host.setdefault(host, "not_started")
    selection.waiting = set()


def record_unfinished_hosts(run: Run, *, is_aborted: bool) -> None:
    selection = run.selection
    # Only a halt keeps a later play from starting.
    end_batch(run, has_stopped=is_aborted or bool(selection.remaining_plays))
    end_play(run)
    unknown_plays = []
    for play in selection.remaining_plays:
        if not add_unstarted(run, play):
            unknown_plays.append(mask_as_ansible_does(masked_name_of(run, play)))

    hosts_by_outcome: dict[str, list[str]] = {}
    for host, outcome in sorted(selection.outcome_by_host.items()):
        hosts_by_outcome.setdefault(outcome, []).append(host)
    write_host_sets(run, [{"names": hosts, "outcome": outcome} for outcome, hosts in hosts_by_outcome.items()])
    if not selection.has_gap:
        run.write("selection", {"is_final": True, "unknown_plays": unknown_plays or None})


def add_unstarted(run: Run, play: Any) -> bool:
    """Notes the hosts of a play that did not start. Returns whether they are all known."""
    try:
        future = future_selection_of(play)
    except Exception:
        return False
    record_groups(run, future.hosts)
    for host in future.hosts:
        run.selection.outcome_by_host.setdefault(host.get_name(), "not_started")
    return future.is_whole


def record_groups(run: Run, hosts: list[Any]) -> None:
    """Records the hosts that are new to the run. Groups that a task adds later are not the inventory's."""
    seen_hosts = run.selection.seen_hosts
    hosts_by_groups: dict[tuple[str, ...], list[str]] = {}
    for host in hosts:
        name = host.get_name()
        if name not in seen_hosts:
            seen_hosts.add(name)
            hosts_by_groups.setdefault(group_names_of(host), []).append(name)

    host_sets = []
    for groups, names in hosts_by_groups.items():
        host_sets.append({"names": names, "groups": [mask_as_ansible_does(group) for group in groups]})
    write_host_sets(run, host_sets)


def write_host_sets(run: Run, host_sets: list[Json]) -> None:
    """Writes as few `selection` events as will hold the sets. All but their `names` must be masked already."""
    in_event: list[Json] = []
    host_count = 0
    for host_set in host_sets:
        names = [run.shown_host(name) for name in host_set["names"]]
        for start in range(0, len(names), MAX_HOSTS_PER_EVENT):
            part = names[start : start + MAX_HOSTS_PER_EVENT]
            in_event.append({**host_set, "names": part})
            host_count += len(part)
            if host_count >= MAX_HOSTS_PER_EVENT or len(in_event) == MAX_SETS_PER_EVENT:
                run.write("selection", {"host_sets": in_event})
                in_event = []
                host_count = 0
    if in_event:
        run.write("selection", {"host_sets": in_event})
