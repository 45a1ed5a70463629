"""What the callback remembers between hooks. The `record_` functions of the later modules read and change it.

A `Command` is one `ansible-playbook` or `ansible` process, and it has a `Run` for each of its playbooks.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .ansible_api import AnsibleOutput
from .events import Json, Status
from .inputs import InputFiles
from .journal import JournalWriter
from .localhost import LOCALHOST_NAMES, with_localhost_renamed
from .masking import Masker
from .options import Options
from .secrets import SecretFinder
from .sender import Sender


@dataclass
class Play:
    """The play in progress. Each `serial` batch is recorded as a play of its own."""

    uuid: str | None = None
    number: int = 0
    batch: int = 0
    # Under the `free` and `host_pinned` strategies, each host goes through the tasks at its own pace.
    is_free: bool = False


@dataclass
class RecordedTask:
    """A `task_start` event that has been written, and the hosts that have started the task since."""

    number: int
    fields: Json
    hosts: set[str] = field(default_factory=set)
    # If the task's `check_mode` is a template, this holds the task's number for each value that the template has had.
    numbers_by_check_mode: dict[bool, int] = field(default_factory=dict)


@dataclass
class Execution:
    """One host's execution of a task. It gathers loop items and retries until the final result comes."""

    task: RecordedTask
    is_no_log: bool
    started_at: str | None = None
    # This is set only if the task's `check_mode` is a template, once Ansible has rendered it for this host.
    rendered_check_mode: bool | None = None
    items: list[Json] = field(default_factory=list)
    retries: list[Json] = field(default_factory=list)
    earlier_items_retry_count: int = 0


@dataclass
class TaskIndex:
    """The tasks of the play in progress. Ansible's uuid is not enough for a key, since one task can run many times."""

    # A templated name can differ between hosts, and each name is recorded as a task of its own.
    by_uuid_and_name: dict[tuple[str, str], RecordedTask] = field(default_factory=dict)
    latest_by_uuid: dict[str, RecordedTask] = field(default_factory=dict)
    executions_by_host_and_uuid: dict[tuple[str, str], Execution] = field(default_factory=dict)


@dataclass
class NoticeHistory:
    """The warnings, deprecations and errors that have been dealt with."""

    seen_messages: set[str] = field(default_factory=set)
    recorded_keys: set[str] = field(default_factory=set)
    # This is set when a task under `no_log` gives a result, and cleared when Ansible's messages are next read.
    follows_no_log: bool = False
    # If the run is aborted before another task starts, this is given as the reason.
    latest_error: str | None = None


@dataclass
class CustomStats:
    """The values that tasks gave to `set_stats`, which become `record` events."""

    recorded_by_host_and_key: dict[tuple[str, str], Any] = field(default_factory=dict)
    no_log_keys: set[str] = field(default_factory=set)
    # This is set when a task under `no_log` has set keys that cannot be told from its arguments.
    is_all_no_log: bool = False


@dataclass
class Failure:
    """A result that was recorded as failed or rescued, which the recap may yet correct."""

    result_number: int
    status: Status
    is_include: bool


@dataclass
class PlayUsage:
    """What is needed to work out which files the play in progress uses. It lasts through all `serial` batches."""

    play: Any = None
    # This is the folder of the playbook that has the play, which may be an imported one.
    folder: str = ""
    is_no_log: bool = False
    hosts: set[str] = field(default_factory=set)
    role_uuids: set[str] = field(default_factory=set)
    # Each entry is a list of names, of which the first that exists is used.
    templated_vars_files: list[list[str]] = field(default_factory=list)
    # This many of the files that Ansible has parsed have been looked at.
    loaded_file_count: int = 0
    path_by_task_and_name: dict[tuple[str, str], str | None] = field(default_factory=dict)


@dataclass
class Usage:
    """What is needed to work out which files a run uses."""

    play: PlayUsage = field(default_factory=PlayUsage)
    # This has each `group_vars` and `host_vars` folder, under every path by which Ansible may know it.
    folder_by_resolved: dict[str, str] = field(default_factory=dict)
    has_failed: bool = False


@dataclass
class Batch:
    """The hosts that go through the play in progress together."""

    play: Any = None
    hosts: list[str] = field(default_factory=list)
    # These have begun one of its tasks.
    started: set[str] = field(default_factory=set)
    # This is set once a failure has ended the play for all of them.
    is_halted: bool = False


@dataclass
class Selection:
    """Which hosts the run's plays select, and how far they have got."""

    # These are the plays that have not started, in order.
    remaining_plays: list[Any] = field(default_factory=list)
    batch: Batch = field(default_factory=Batch)
    # The play in progress selects these for a later batch.
    waiting: set[str] = field(default_factory=set)
    outcome_by_host: dict[str, str] = field(default_factory=dict)
    # The groups of these have been recorded.
    seen_hosts: set[str] = field(default_factory=set)
    # This is set if a play's hosts could not be read, so that the run cannot tell who was left behind.
    has_gap: bool = False


@dataclass
class Command:
    """What lasts from one playbook to the next, as Ansible's own messages, recap and custom stats do."""

    options: Options
    output: AnsibleOutput
    masker: Masker
    secrets: SecretFinder
    sender: Sender
    # If this is set, `localhost` is recorded under it.
    localhost_name: str | None = None
    tasks: TaskIndex = field(default_factory=TaskIndex)
    notices: NoticeHistory = field(default_factory=NoticeHistory)
    custom_stats: CustomStats = field(default_factory=CustomStats)
    # These are the variables that private prompts have asked for.
    private_variables: set[str] = field(default_factory=set)
    # This has each host's counters at the end of the previous playbook.
    previous_recap: dict[str, dict[str, int]] = field(default_factory=dict)


@dataclass
class SharedRun:
    """What the actions in `action_plugins` know of the run. Each worker gets a copy when Ansible forks it."""

    uuid: str = ""
    labels: list[str] = field(default_factory=list)
    records: dict[str, Json] = field(default_factory=dict)

    def change_labels(self, added: list[str], removed: list[str]) -> None:
        self.labels = [label for label in dict.fromkeys(self.labels + added) if label not in removed]


@dataclass
class Run:
    """The recording of one playbook."""

    command: Command
    writer: JournalWriter
    # An ad-hoc command has no playbook.
    playbook_path: str | None
    shared: SharedRun = field(default_factory=SharedRun)
    play: Play = field(default_factory=Play)
    # The first play that has a value for `playlog_environment` decides it.
    has_environment_variable: bool = False
    seen_source_paths: set[str] = field(default_factory=set)
    inputs: InputFiles = field(default_factory=InputFiles)
    usage: Usage = field(default_factory=Usage)
    failures_by_host: dict[str, list[Failure]] = field(default_factory=dict)
    selection: Selection = field(default_factory=Selection)
    # These are the masked values of the variables that `record_vars` names.
    variables_by_host: dict[str, Json] = field(default_factory=dict)

    def shown_host(self, name: str) -> str:
        """A host's name as the run's events have it."""
        if self.command.localhost_name and name in LOCALHOST_NAMES:
            name = self.command.localhost_name
        return self.command.masker.shown_identifier(name)

    def write(self, event_type: str, fields: Json) -> int:
        """Masks an event and appends it to the journal. Returns its number among the events of its type."""
        if self.command.localhost_name:
            fields = with_localhost_renamed(fields, self.command.localhost_name)
        return self.writer.write(event_type, self.command.masker.masked_fields(fields))
