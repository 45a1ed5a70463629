"""Turns what a module returned into the payload, the diff and the item label that are recorded."""

from __future__ import annotations

import contextlib
import json
import re
from typing import Any

from .ansible_api import command_arguments, module_of
from .events import Json
from .notices import record_notice
from .state import Command, Run
from .usage import note_result_files

HIDDEN_BY_NO_LOG = "hidden by no_log"
# From 2.19, a failed result has this as its `exception` unless tracebacks are turned on.
TRACEBACK_PLACEHOLDER = "(traceback unavailable)"
# These are the endings of the names of modules that gather facts, such as `setup` and `package_facts`.
FACT_MODULE_SUFFIXES = ("setup", "_facts")

# These arguments may name what a module has changed. `src/model/subjects` reads them.
SUBJECT_ARGUMENTS = "dest destfile name package path pkg port product_id repo service unit user".split()

# Matches a terminal's colour code, such as "\x1b[0;32m".
COLOR_CODE = re.compile(r"\x1b\[[0-9;]*m")


def process_module_output(run: Run, task: Any, data: Json) -> Json:
    """Records the warnings in a module's output, and returns the `payload` and `diff` fields for its result.

    Either field may be absent. Under `no_log` nothing is recorded, and the payload says only that it is censored.
    """
    command = run.command
    # The task may have brought new secrets, which its own output shows.
    command.secrets.learn_result(task, data)
    note_result_files(run, task, data)

    if "censored" in data or task.no_log is True:
        command.notices.follows_no_log = True
        return {"payload": {"censored": HIDDEN_BY_NO_LOG}}

    for warning in data.get("warnings") or ():
        record_notice(run, "warning", str(command.masker.masked_json(warning)))

    if not command.options.record_payloads:
        return {}

    payload = build_payload(command, task, data)
    fields: Json = {"payload": payload}
    if payload.get("diff") and payload.get("changed") and is_diff_mode(task):
        # A module may return a diff of any shape, which Ansible may fail to format.
        with contextlib.suppress(Exception):
            diff = command.output.format_diff(payload["diff"])
            fields["diff"] = COLOR_CODE.sub("", diff) or None
    return fields


def build_payload(command: Command, task: Any, data: Json) -> Json:
    """A masked copy of a module's output, without Ansible's internal keys or the facts that are not to be recorded."""
    public_data = {key: value for key, value in data.items() if not str(key).startswith("_ansible_")}
    payload = command.masker.masked_result(public_data)

    facts = payload.get("ansible_facts")
    if isinstance(facts, dict):
        # A host's environment often holds secrets.
        facts.pop("ansible_env", None)
        if not command.options.record_facts and module_of(task).endswith(FACT_MODULE_SUFFIXES):
            del payload["ansible_facts"]

    if payload.get("exception") == TRACEBACK_PLACEHOLDER:
        del payload["exception"]
    if payload.get("changed"):
        add_subject_arguments(command, task, payload)
    return payload


def add_subject_arguments(command: Command, task: Any, payload: Json) -> None:
    """From 2.21 Ansible leaves a module's arguments out of its result, and some modules return no path or name."""
    invocation = payload.get("invocation")
    if isinstance(invocation, dict) and "module_args" in invocation:
        return
    given = {name: task.args[name] for name in SUBJECT_ARGUMENTS if name in task.args}
    masked = command.masker.masked_json(given)
    rendered = {name: value for name, value in masked.items() if "{{" not in str(value)}
    if rendered:
        payload["playlog_arguments"] = rendered


def is_diff_mode(task: Any) -> bool:
    """Whether the task or the command line asks for diffs. A module may return one even if neither does."""
    return bool(task.diff or command_arguments().get("diff"))


def masked_item_label(command: Command, data: Json) -> str | None:
    """A loop item's label as text. It is None if payloads are not recorded, since a label often holds the item."""
    if not command.options.record_payloads:
        return None
    label = command.masker.masked_json(command.output.item_label(data))
    if label is None or isinstance(label, str):
        return label
    return json.dumps(label, ensure_ascii=False)
