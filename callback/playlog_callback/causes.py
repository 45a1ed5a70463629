"""Adds to a payload what its message needs and the module did not return. docs/events.md lists these fields."""

from __future__ import annotations

from typing import Any

from .ansible_api import HostResult, module_of
from .events import Json
from .masking import Masker

# From 2.19, Ansible begins each chain of errors with some of these, and ends an empty one with the last.
STOCK_ERRORS = ("Task failed.", "Action failed.", "Module failed.", "Unknown error.")
# A module's `invocation` has this in place of an argument that the module declares as `no_log`.
HIDDEN_ARGUMENT = "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"
# A payload with only one of these fields is taken for a module's, unless it is marked as a printed variable.
MODULE_FIELDS = ("add_host", "ansible_facts", "ansible_stats", "diff", "invocation", "ping", "stat")


def add_causes(masker: Masker, result: HostResult, payload: Json | None, *, has_failed: bool) -> None:
    """Adds nothing if payloads are not recorded, or under `no_log`."""
    if payload is None or "censored" in payload:
        return
    task = result.task
    if module_of(task) == "debug" and task.args.get("var") in MODULE_FIELDS:
        payload["playlog_variable"] = str(task.args["var"])
    if not has_failed:
        return

    error = error_beyond_message(result)
    if error and not has_hidden_argument(payload):
        payload["playlog_error"] = masker.mask(error)
    if payload.get("failed_when_result") is True and task.failed_when:
        payload["playlog_failed_when"] = condition_text(masker, task.failed_when)
    if "attempts" in payload:
        payload["playlog_until"] = condition_text(masker, task.until or "")


def has_hidden_argument(payload: Json) -> bool:
    """Ansible removes such an argument's value from the result, but 2.19 leaves it in the chain of errors."""
    return HIDDEN_ARGUMENT in str(payload.get("invocation"))


def error_beyond_message(result: HostResult) -> str | None:
    """The chain of errors as one text, or None if the result's own message holds all of it."""
    message = result.data.get("msg") or ""
    if not isinstance(message, str):
        # The chain only spells a list or a mapping in Python's way.
        return None
    errors = [error for error in result.errors if error not in STOCK_ERRORS]
    if all(error.rstrip(". ") in message for error in errors):
        return None

    text = errors[0]
    for cause in errors[1:]:
        if cause not in text:
            text = f"{text.rstrip('. ')}: {cause}"
    return text


def condition_text(masker: Masker, condition: Any) -> str:
    """A condition as one expression. Ansible takes a list to mean that all of its entries hold."""
    masked = masker.masked_json(condition)
    parts = [str(part) for part in masked] if isinstance(masked, list) else [str(masked)]
    if len(parts) == 1:
        return parts[0]
    return " and ".join(f"({part})" if " or " in part else part for part in parts)
