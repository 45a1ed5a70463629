"""Everything that the callback reads from Ansible's private attributes, or that differs between Ansible's versions.

It covers Ansible 2.9 to 2.22. No other module may use a private attribute of Ansible's, so when a new version breaks
the callback, the repair belongs here.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ansible import constants, context, release
from ansible.template import Templar

from .events import Json

# Ansible gives this file name to the playbook that it makes up for an ad-hoc command.
AD_HOC_PLAYBOOK = "__adhoc_playbook__"
INCLUDE_MODULES = ("include", "include_tasks", "include_role")
# The class of a `!vault` value has the first name up to 2.18, and the second from 2.19.
VAULTED_CLASS_NAMES = ("AnsibleVaultEncryptedUnicode", "EncryptedString")
# From 2.22, Ansible prints this in place of a secret.
ANSIBLE_MASK = "$REDACTED$"
# Ansible's Display keeps what it has printed in these attributes, so as not to print it twice.
PRINTED_MESSAGE_ATTRIBUTES = {"warning": "_warns", "deprecation": "_deprecations", "error": "_errors"}


def ansible_version() -> str:
    return str(release.__version__)


def command_arguments() -> Mapping[str, Any]:
    """The parsed command line. It holds secrets in clear, such as extra vars."""
    arguments: Mapping[str, Any] = context.CLIARGS
    return arguments


def extra_var_files() -> list[str]:
    """The absolute path of each file that an argument such as `-e @secrets.yml` names."""
    given = command_arguments().get("extra_vars") or ()
    return [os.path.abspath(os.path.expanduser(text[1:])) for text in given if text.startswith("@")]


def is_no_log_the_default() -> bool:
    return bool(constants.DEFAULT_NO_LOG)


def is_stdout_json() -> bool:
    return "json" in str(constants.DEFAULT_STDOUT_CALLBACK)


def playbook_path_of(playbook: Any) -> str | None:
    """The playbook's absolute path, or None for an ad-hoc command."""
    file_name: str = playbook._file_name
    if file_name == AD_HOC_PLAYBOOK:
        return None
    return os.path.abspath(file_name)


def uuid_of(task_or_play: Any) -> str:
    """Ansible's id for a task or a play. It is the same in each `serial` batch and at each flush of a handler."""
    ansible_uuid: str = task_or_play._uuid
    # From the second batch on, ansible-runner appends a count to a play's id, as in `…_2`.
    return ansible_uuid.partition("_")[0]


def mask_as_ansible_does(text: str) -> str:
    """Masks the secrets that Ansible knows. Before 2.22 it knows none."""
    ansible_secrets = sys.modules.get("ansible.module_utils.secrets")
    if ansible_secrets is None:
        return text
    masked: str = ansible_secrets.mask_secrets(text)
    return masked


def count_of_ansible_secrets() -> int:
    """How many secrets Ansible masks, or 0 if it does not say. The number only ever grows."""
    registry = getattr(sys.modules.get("ansible.module_utils.secrets"), "_secret_masker", None)
    return len(getattr(registry, "_secrets", ()))


def is_name_templated(task_or_play: Any) -> bool:
    """Whether the name may hold a variable's value. Ansible has rendered it, but keeps what the playbook says."""
    written = getattr(task_or_play, "_ds", None)
    if not isinstance(written, Mapping):
        return True
    return "{" in str(written.get("name", ""))


def extra_vars_of(playbook: Any) -> Json:
    plays = playbook.get_plays()
    return dict(plays[0].get_variable_manager().extra_vars) if plays else {}


def inventory_variables_of(play: Any) -> list[Json]:
    """What the inventory itself sets for each host and group, including those that the run leaves out."""
    inventory = play.get_variable_manager()._inventory
    return [owner.vars for owner in (*inventory.hosts.values(), *inventory.groups.values())]


def registered_names_of(task: Any) -> list[str]:
    """The variables that the task's result is registered as. From 2.22, `register` is a mapping of several."""
    if isinstance(task.register, str):
        return [task.register]
    return list(task.register or ())


def variables_given_to(task: Any) -> list[Any]:
    """The `vars` and `environment` of the task and of what encloses it, and the parameters of its role."""
    role_parameters = task._role.get_role_params() if task._role else None
    return [task.get_vars(), task.environment, role_parameters]


def inventory_sources_of(play: Any) -> list[str]:
    return list(play.get_variable_manager()._inventory._sources)


def hosts_selected_by(play: Any) -> list[Any]:
    return list(play.get_variable_manager()._inventory.get_hosts(play.hosts))


def all_hosts_selected_by(play: Any) -> list[Any]:
    """The hosts of all of the play's `serial` batches. `hosts_selected_by` gives those of the one in progress."""
    return list(play.get_variable_manager()._inventory.get_hosts(play.hosts, ignore_restrictions=True))


@dataclass
class FutureSelection:
    hosts: list[Any]
    # This is False if a part of the pattern matches nothing, as when a task that did not run would have made its group.
    is_whole: bool


def future_selection_of(play: Any) -> FutureSelection:
    """The hosts that a play which has not started would select. It raises an error if they cannot be worked out."""
    manager = play.get_variable_manager()
    patterns = play.hosts
    if "{" in str(patterns):
        patterns = Templar(loader=play._loader, variables=manager.get_vars(play=play)).template(patterns)

    # Ansible would print a warning for each part that matches nothing.
    usual_reaction = constants.HOST_PATTERN_MISMATCH
    try:
        constants.HOST_PATTERN_MISMATCH = "error"
        return FutureSelection(manager._inventory.get_hosts(patterns, ignore_restrictions=True), is_whole=True)
    except Exception:
        constants.HOST_PATTERN_MISMATCH = "ignore"
        return FutureSelection(manager._inventory.get_hosts(patterns, ignore_restrictions=True), is_whole=False)
    finally:
        constants.HOST_PATTERN_MISMATCH = usual_reaction


def group_names_of(host: Any) -> tuple[str, ...]:
    """The host's groups and their ancestors, as its variable `group_names` has them."""
    return tuple(sorted(group.name for group in host.get_groups() if group.name != "all"))


def render_variable(play: Any, variables: Json, name: str) -> Any:
    """The value of one of the play's variables, with its templates filled in."""
    templar = Templar(loader=play._loader, variables=variables)
    return templar.template(variables[name])


def share_with_actions(playbook: Any, run: object) -> None:
    """The loader is the one object that both a callback and an action are given."""
    playbook._loader.playlog_run = run


def module_of(task: Any) -> str:
    return without_collection(str(task.action))


def without_collection(action: str) -> str:
    """Gives "copy" for `ansible.builtin.copy`."""
    return action.rpartition(".")[2]


def action_of(task: Any) -> str:
    """The action's full name, or on 2.9, which does not resolve it, the name as the task has it."""
    return str(getattr(task, "resolved_action", None) or task.action)


def role_name_of(task: Any) -> str | None:
    if not task._role:
        return None
    name: str = task._role.get_name()
    return name


def role_of(task: Any) -> Any:
    return task._role or None


def roles_of(play: Any) -> list[Any]:
    """The roles that the play lists. Those that its tasks import or include are left out."""
    return [role for role in play.get_roles() if not getattr(role, "from_include", False)]


def role_folder_of(role: Any) -> str:
    return os.path.abspath(str(role._role_path))


def ancestors_of(task: Any) -> list[Any]:
    """The blocks and the including tasks that the task lies in, from the innermost."""
    ancestors = []
    parent = task._parent
    while parent is not None:
        ancestors.append(parent)
        parent = parent._parent
    return ancestors


def is_role_under_no_log(task: Any) -> bool:
    """Whether the whole of the task's role has `no_log`, as opposed to the task alone."""
    ancestors = ancestors_of(task)
    in_role = [ancestor for ancestor in ancestors if ancestor._role is task._role]
    around_role = [ancestor for ancestor in ancestors if ancestor._role is not task._role]
    return any(owner.no_log for owner in (task._role, *in_role[-1:], *around_role))


def play_path_of(play: Any) -> str | None:
    """The file in which the play is written. Older versions of Ansible tell it only through the parsed YAML."""
    if hasattr(play, "get_path"):
        return str(play.get_path() or "").rpartition(":")[0] or None
    position = getattr(getattr(play, "_ds", None), "ansible_pos", None)
    return str(position[0]) if position else None


def host_variables_of(play: Any, host: str) -> Json:
    manager = play.get_variable_manager()
    return dict(manager.get_vars(play=play, host=manager._inventory.get_host(host)))


def has_rescue(task: Any) -> bool:
    """Whether the task lies, at any depth, in the `block` part of a block that has a `rescue` part."""
    child = task
    while child._parent is not None:
        parent = child._parent
        if getattr(parent, "rescue", None) and any(inner._uuid == child._uuid for inner in parent.block):
            return True
        child = parent
    return False


@dataclass
class HostResult:
    """What Ansible reports of one host for a task, for a loop item or for a retry."""

    host: str
    task: Any
    # This is what the module returned.
    data: Json
    is_changed: bool
    # From 2.19, these are the messages of the error and of its causes, the outermost first.
    errors: tuple[str, ...] = ()


def read_result(result: Any) -> HostResult:
    """Takes the public attributes where they exist, which is from 2.19. The private ones are due to be deprecated."""
    if hasattr(result, "result"):
        errors = messages_of_error(getattr(result, "exception", None))
        return HostResult(result.host.get_name(), result.task, result.result, bool(result.is_changed()), errors)
    return HostResult(result._host.get_name(), result._task, result._result, bool(result.is_changed()))


def messages_of_error(error: Any) -> tuple[str, ...]:
    """Follows the chain as far as Ansible does when it prints the error. One of an unknown shape has no messages."""
    messages = []
    event: Any = getattr(error, "event", None)
    while hasattr(event, "msg"):
        messages.append(str(event.msg))
        link = getattr(event, "chain", None)
        event = getattr(link, "event", None) if getattr(link, "follow", False) else None
    return tuple(messages)


@dataclass
class Inclusion:
    """One file that an include task brought in, for one loop item if the task has a loop."""

    task: Any
    file_name: str
    hosts: list[str]
    # In a loop, these hold the item in clear even under `no_log`.
    variables: Json


def read_inclusion(included_file: Any) -> Inclusion:
    return Inclusion(
        task=included_file._task,
        file_name=included_file._filename,
        hosts=[host.get_name() for host in included_file._hosts],
        variables=getattr(included_file, "_vars", None) or {},
    )


def is_vaulted(value: object) -> bool:
    return type(value).__name__ in VAULTED_CLASS_NAMES


def ciphertext_of(vaulted_value: Any) -> bytes:
    """Ansible holds the ciphertext as bytes up to 2.18, and as text from 2.19."""
    ciphertext: bytes | str = vaulted_value._ciphertext
    if isinstance(ciphertext, bytes):
        return ciphertext
    return ciphertext.encode()


class AnsibleLoader:
    """Ansible's reader of files, which holds the vault passwords that the command was given."""

    def __init__(self, playbook: Any) -> None:
        self.loader = playbook._loader
        # This is read at once so that an Ansible without `_vault` records nothing, rather than unmasked secrets.
        self.vault = self.loader._vault

    def decrypt(self, ciphertext: bytes) -> str:
        """Raises one of Ansible's errors if no password fits."""
        plaintext: bytes = self.vault.decrypt(ciphertext)
        return plaintext.decode(errors="replace")

    def vault_passwords(self) -> list[str]:
        return [secret.bytes.decode(errors="replace") for _vault_id, secret in self.vault.secrets or ()]

    def playbook_folder(self) -> str:
        """The folder of the playbook that has the current play, which may be an imported one."""
        return str(self.loader.get_basedir())

    def loaded_paths(self) -> Collection[str]:
        """The files that this process has parsed so far. The collection grows as Ansible parses more."""
        paths: Collection[str] = self.loader._FILE_CACHE
        return paths


@dataclass
class AnsibleOutput:
    """Ansible's terminal output and its ways of formatting it, reached through a callback plugin."""

    plugin: Any

    def show(self, text: str, *, on_stderr: bool) -> None:
        self.plugin._display.display(text, stderr=on_stderr)

    def show_warning(self, text: str) -> None:
        self.plugin._display.display(f"[WARNING]: {text}", color=constants.COLOR_WARN, stderr=True)

    def shows_tracebacks(self) -> bool:
        """Ansible prints its own from `-vvv`."""
        verbosity: int = self.plugin._display.verbosity
        return verbosity >= 3

    def printed_messages(self) -> dict[str, list[str]]:
        """Every warning, deprecation and error that Ansible has printed so far, by level."""
        display = self.plugin._display
        return {level: list(getattr(display, name, ())) for level, name in PRINTED_MESSAGE_ATTRIBUTES.items()}

    def format_diff(self, diff: Any) -> str:
        """A module's diff as `--diff` prints it, in colour if Ansible's output is."""
        text: str = self.plugin._get_diff(diff)
        return text

    def item_label(self, data: Json) -> Any:
        """The label of a loop item, from its result or its variables. It can be a value of any type."""
        return self.plugin._get_item_label(data)
