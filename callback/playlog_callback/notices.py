"""Records notices: the warnings, deprecations and errors that Ansible printed or that a module returned."""

from __future__ import annotations

import re

from .events import timestamp
from .masking import MASK, Masker
from .state import Run

MAX_NOTICE_LENGTH = 65536
# Ansible prints this after Ctrl-C.
INTERRUPTED_MESSAGE = "User interrupted execution"
# From 2.19, Ansible follows a message with this, and then with the place and the lines that caused it.
ORIGIN_MARKER = "\nOrigin: "

# Matches "[WARNING]: ", "[DEPRECATION WARNING]: " or "ERROR! " at the start of a message.
LEVEL_PREFIX = re.compile(r"^\s*(\[[A-Z ]+\]:|ERROR!)\s*")


def record_printed_notices(run: Run) -> None:
    """Records what Ansible has printed since the last call. No hook reports these messages, but Ansible keeps them.

    From 2.19 Ansible prints them even for a task under `no_log`, so those that such a task may have caused are dropped.
    """
    history = run.command.notices
    executions = run.command.tasks.executions_by_host_and_uuid.values()
    may_be_no_log = history.follows_no_log or any(execution.is_no_log for execution in executions)

    for level, messages in run.command.output.printed_messages().items():
        for message in messages:
            if message in history.seen_messages:
                continue
            history.seen_messages.add(message)

            text = LEVEL_PREFIX.sub("", message).strip()
            repeats_a_result = text.startswith("Task failed")
            is_hidden = may_be_no_log and text != INTERRUPTED_MESSAGE
            if not repeats_a_result and not is_hidden:
                record_notice(run, level, text)

    history.follows_no_log = False


def record_notice(run: Run, level: str, text: str) -> None:
    """Masks a notice and records it, unless the same one has been recorded."""
    # Ansible wraps a warning to the terminal's width, which is undone. Errors and quoted source keep their lines.
    if level != "error" and ORIGIN_MARKER not in text:
        text = unwrapped_and_masked(run.command.masker, text)
    else:
        text = run.command.masker.mask(text)
    text = text[:MAX_NOTICE_LENGTH]

    # A module's warning comes both in its result and as Ansible printed it, perhaps with an origin.
    history = run.command.notices
    text_without_origin = text.partition(ORIGIN_MARKER)[0]
    key = level + on_one_line(text_without_origin)
    if key in history.recorded_keys:
        return
    history.recorded_keys.add(key)

    latest_task = run.writer.count_by_type.get("task_start")
    run.write("notice", {"level": level, "text": text, "at": timestamp(), "task": latest_task})
    if level == "error":
        first_paragraph = text.partition("\n\n")[0]
        history.latest_error = first_paragraph


def unwrapped_and_masked(masker: Masker, text: str) -> str:
    """Wrapping may have broken a secret. If so, the lines are joined without spaces, so that it is masked."""
    spaced = masker.mask(on_one_line(text))
    joined = masker.mask(text.replace("\n", ""))
    if joined.count(MASK) > spaced.count(MASK):
        return masker.mask(on_one_line(joined))
    return spaced


def on_one_line(text: str) -> str:
    return " ".join(text.split())
