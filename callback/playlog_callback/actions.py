"""Records what the `ara_record` and `ara_label` actions have described in their results."""

from __future__ import annotations

from .ansible_api import HostResult, module_of
from .state import Run


def record_action(run: Run, result: HostResult) -> None:
    """A result under `no_log` has none of the fields, so nothing is recorded of it."""
    data = result.data
    if "playbook_id" not in data:
        return
    module = module_of(result.task)
    if module == "ara_record":
        record = {"value": data["value"], "type": data["type"]}
        if run.shared.records.get(data["key"]) != record:
            run.shared.records[data["key"]] = record
            run.write("record_update", {"key": data["key"], "value": data["value"], "value_type": data["type"]})
    elif module == "ara_label" and "added" in data:
        run.shared.change_labels(data["added"], data["removed"])
        if data["added"]:
            run.write("run_update", {"labels": data["added"]})
        if data["removed"]:
            run.write("label_removal", {"labels": data["removed"]})
