"""The plugin that Ansible loads. Its hooks pass each event on to be recorded, and let no exception reach Ansible."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import threading
import traceback
from typing import Any, Callable

from ansible.plugins.callback import CallbackBase

from .ansible_api import (
    AnsibleLoader,
    AnsibleOutput,
    command_arguments,
    extra_vars_of,
    is_stdout_json,
    playbook_path_of,
    read_inclusion,
    read_result,
)
from .ending import TERMINATED, record_abort, record_finish
from .masking import Masker
from .metadata import record_run_start
from .options import empty_variables_unset, read_options
from .plays import record_play_start
from .pull import name_for_localhost
from .results import (
    add_loop_item,
    add_retry,
    record_failed,
    record_inclusion,
    record_ok,
    record_result,
    record_unreachable,
)
from .secrets import SecretFinder
from .sender import Sender
from .spool import create_journal
from .state import Command, Run
from .tasks import record_task_start, start_execution
from .termination import TerminationHandler

# Whoever cancels a job soon follows up with SIGKILL, so the sender gets no longer than this.
MAX_WAIT_AFTER_SIGTERM_SECONDS = 3


def guarded(method: Callable[..., None]) -> Callable[..., None]:
    """Runs a method of the plugin under its lock, since hooks come on two threads, and turns exceptions into a warning.

    An OSError means that the journal cannot be written, so it also ends the recording of the run.
    """

    @functools.wraps(method)
    def guarded_method(plugin: CallbackModule, *args: Any, **kwargs: Any) -> None:
        with plugin.termination.deferred(), plugin.lock:
            try:
                method(plugin, *args, **kwargs)
            except OSError as error:
                plugin.warn_once(f"recording stopped: {error}", kind="stopped", error=error)
                plugin.close_run()
            except Exception as error:
                # The exception's text is left out, because it may quote a secret.
                text = f"part of the run was not recorded: {type(error).__name__} in {method.__name__}"
                plugin.warn_once(text, kind=text, error=error)

    return guarded_method


class CallbackModule(CallbackBase):  # type: ignore[misc]
    """Ansible makes one of these for a command, and it serves all of the command's playbooks."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "playlog"
    CALLBACK_NEEDS_ENABLED = True
    # This is the name that Ansible 2.9 has for the setting above.
    CALLBACK_NEEDS_WHITELIST = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.lock = threading.RLock()
        self.output = AnsibleOutput(self)
        self.warned_kinds: set[str] = set()
        self.termination = TerminationHandler(self.finish_terminated)
        # This is made when the first playbook starts, because Ansible has not yet set the options.
        self.command: Command | None = None
        # This is None between playbooks, and after the recording of one has stopped.
        self.run: Run | None = None

    def set_options(self, *args: Any, **kwargs: Any) -> None:
        with empty_variables_unset():
            super().set_options(*args, **kwargs)

    @guarded
    def v2_playbook_on_start(self, playbook: Any) -> None:
        self.abort()
        if self.command is None:
            self.command = self.create_command(playbook)

        sender = self.command.sender
        writer = create_journal(self.command.options, sender.is_failing)
        self.run = Run(self.command, writer, playbook_path_of(playbook))
        self.run.selection.remaining_plays = list(playbook.get_plays())
        record_run_start(self.run, playbook)

        sender.own_journals.append(writer.journal)
        has_sender_started = sender.ident is not None
        if not has_sender_started:
            sender.start()
            atexit.register(self.finish, os.getpid())
            self.termination.install()
        self.show_run_address(self.run)
        self.write_run_file(self.run)

    @guarded
    def v2_playbook_on_vars_prompt(self, varname: str, private: bool = True, *_args: Any, **_kwargs: Any) -> None:
        if self.command and private:
            self.command.private_variables.add(varname)

    @guarded
    def set_play_context(self, play_context: Any) -> None:
        """Ansible calls this before each play, with the passwords that it has asked for or read from files."""
        if self.command:
            self.command.masker.add_password(os.fsdecode(play_context.password or ""))
            self.command.masker.add_password(os.fsdecode(play_context.become_pass or ""))

    @guarded
    def v2_playbook_on_play_start(self, play: Any) -> None:
        if self.run:
            record_play_start(self.run, play)

    @guarded
    def v2_playbook_on_no_hosts_remaining(self) -> None:
        if self.run:
            self.run.selection.batch.is_halted = True

    @guarded
    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool = False, is_handler: bool = False) -> None:
        if self.run:
            record_task_start(self.run, task, is_handler=is_handler)

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self.v2_playbook_on_task_start(task, is_handler=True)

    @guarded
    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        if self.run:
            start_execution(self.run, host.get_name(), task)

    @guarded
    def v2_runner_on_ok(self, result: Any) -> None:
        if self.run:
            record_ok(self.run, read_result(result))

    @guarded
    def v2_runner_on_skipped(self, result: Any) -> None:
        if self.run:
            record_result(self.run, read_result(result), "skipped")

    @guarded
    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        if self.run:
            record_failed(self.run, read_result(result), is_ignored=ignore_errors)

    @guarded
    def v2_runner_on_unreachable(self, result: Any) -> None:
        if self.run:
            record_unreachable(self.run, read_result(result))

    @guarded
    def v2_runner_item_on_ok(self, result: Any) -> None:
        if self.run:
            add_loop_item(self.run, read_result(result), "ok")

    @guarded
    def v2_runner_item_on_failed(self, result: Any) -> None:
        if self.run:
            add_loop_item(self.run, read_result(result), "failed")

    @guarded
    def v2_runner_item_on_skipped(self, result: Any) -> None:
        if self.run:
            add_loop_item(self.run, read_result(result), "skipped")

    @guarded
    def v2_runner_retry(self, result: Any) -> None:
        if self.run:
            add_retry(self.run, read_result(result))

    @guarded
    def v2_playbook_on_include(self, included_file: Any) -> None:
        if self.run:
            record_inclusion(self.run, read_inclusion(included_file))

    @guarded
    def v2_playbook_on_stats(self, stats: Any) -> None:
        if self.run:
            record_finish(self.run, stats)
            self.close_run()

    @guarded
    def abort(self, reason: str | None = None) -> None:
        """Ends a run that is still open. No hook says that a playbook has stopped before its recap."""
        if self.run:
            record_abort(self.run, reason)
            self.close_run()

    def finish(self, controller_pid: int) -> None:
        """Runs as Python exits: ends an open run, waits briefly for the sender, and warns if a run was not sent."""
        # A forked worker inherits the exit handlers, but must leave the journal alone.
        if os.getpid() != controller_pid or self.command is None:
            return
        self.abort()
        self.wait_for_sender(self.command.sender, self.command.options.final_wait)

    def finish_terminated(self) -> None:
        if self.command is None:
            return
        self.abort(TERMINATED)
        seconds = min(self.command.options.final_wait, MAX_WAIT_AFTER_SIGTERM_SECONDS)
        self.wait_for_sender(self.command.sender, seconds)

    def wait_for_sender(self, sender: Sender, seconds: float) -> None:
        # Ctrl-C only cuts the wait short.
        with contextlib.suppress(KeyboardInterrupt):
            sender.finish(seconds)
        warning = sender.final_warning()
        if warning:
            self.warn_once(warning, kind="unsent")

    def create_command(self, playbook: Any) -> Command:
        masker = Masker()
        loader = AnsibleLoader(playbook)
        options = read_options(self.get_option)

        # These secrets are known from the start, and the run's first event may hold them.
        secrets = SecretFinder(loader, masker)
        secrets.learn_variables(os.environ)
        secrets.learn_variables(extra_vars_of(playbook))
        for password in (options.token or "", *loader.vault_passwords()):
            masker.add_secret(password)

        localhost_name = name_for_localhost(options, command_arguments().get("subset"))
        return Command(options, self.output, masker, secrets, Sender(options), localhost_name)

    def show_run_address(self, run: Run) -> None:
        """Prints where the run can be seen. Programs read ad-hoc and JSON output, so then it goes to stderr."""
        address = f"{run.command.options.url}/runs/{run.writer.journal.run_uuid}"
        is_ad_hoc = run.playbook_path is None
        self.output.show(f"playlog: recording {address}", on_stderr=is_ad_hoc or is_stdout_json())

    def write_run_file(self, run: Run) -> None:
        path = run.command.options.run_file
        if not path:
            return
        try:
            os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
            with open(path, "a", encoding="utf-8") as file:
                file.write(f"{run.writer.journal.run_uuid}\n")
        except OSError as error:
            self.warn_once(f"the run's uuid was not added to run_file: {error}", kind="run_file")

    def close_run(self) -> None:
        run = self.run
        self.run = None
        if run:
            run.writer.close()

    def warn_once(self, text: str, kind: str, error: Exception | None = None) -> None:
        """Prints the first warning of each kind, so that one fault neither floods the output nor hides another."""
        if kind in self.warned_kinds:
            return
        self.warned_kinds.add(kind)
        with contextlib.suppress(Exception):
            self.output.show_warning(f"playlog: {text}")
            if error and self.output.shows_tracebacks():
                self.output.show("".join(traceback.format_tb(error.__traceback__)), on_stderr=True)
