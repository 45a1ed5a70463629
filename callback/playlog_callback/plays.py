"""Records the start of a play, and the name and labels that its variables give to the run."""

from __future__ import annotations

from typing import Any

from .ansible_api import (
    extra_var_files,
    hosts_selected_by,
    inventory_sources_of,
    inventory_variables_of,
    is_no_log_the_default,
    play_path_of,
    render_variable,
    uuid_of,
)
from .events import Json, timestamp
from .notices import record_printed_notices
from .options import split_labels, trimmed
from .selection import begin_batch
from .state import Command, Play, Run, TaskIndex
from .tasks import masked_name_of, record_source_file
from .usage import note_play_files
from .variables import read_variables

FREE_STRATEGIES = ("free", "host_pinned")
# The first of these that is defined names the run.
NAME_VARIABLES = ("playlog_name", "ara_playbook_name")
LABEL_VARIABLES = ("playlog_labels", "ara_playbook_labels")
ENVIRONMENT_VARIABLE = "playlog_environment"


def record_play_start(run: Run, play: Any) -> None:
    """Records the start of a play, or of one of its `serial` batches."""
    is_first_batch = uuid_of(play) != run.play.uuid
    variables = {}
    try:
        # The secrets must be known before anything that may hold them is recorded. Later batches bring no new ones.
        if is_first_batch:
            variables = play.get_variable_manager().get_vars(play=play)
            learn_play_secrets(run.command, play, variables)
    except Exception:
        run.selection.has_gap = True
        raise
    finally:
        # The play's tasks cannot be recorded without it.
        run.play = write_play_start(run, play, batch=1 if is_first_batch else run.play.batch + 1)

    run.command.tasks = TaskIndex()
    read_variables(run, is_aborted=False)
    begin_batch(run, play, is_first=is_first_batch)
    record_printed_notices(run)

    if run.playbook_path and not is_no_log_the_default():
        record_source_file(run, run.playbook_path)
        # An imported playbook may have no task of its own, but only roles and variables.
        record_source_file(run, play_path_of(play) or run.playbook_path)
    if is_first_batch:
        note_play_files(run, play)
    record_name_and_labels(run, play, variables)
    if is_first_batch and not run.has_environment_variable:
        record_environment(run, play, variables)


def write_play_start(run: Run, play: Any, batch: int) -> Play:
    fields = {
        "name": masked_name_of(run, play),
        "at": timestamp(),
        "host_pattern": host_pattern_of(play),
        "batch": batch if play.serial else None,
    }
    number = run.write("play_start", fields)

    # A strategy's name may have its collection in front.
    is_free = str(play.strategy).endswith(FREE_STRATEGIES)
    return Play(uuid=uuid_of(play), number=number, batch=batch, is_free=is_free)


def host_pattern_of(play: Any) -> str:
    if isinstance(play.hosts, str):
        return play.hosts
    return ",".join(str(pattern) for pattern in play.hosts)


def learn_play_secrets(command: Command, play: Any, variables: Json) -> None:
    for name in command.private_variables & variables.keys():
        if isinstance(variables[name], str):
            command.masker.add_password(variables[name])

    secrets = command.secrets
    secrets.learn_variables(variables)
    secrets.learn_variables({"inventory": inventory_variables_of(play)})
    secrets.learn_loaded_files()
    secrets.learn_folder(secrets.loader.playbook_folder())
    for path in extra_var_files():
        secrets.learn_variable_file(path)
    for source in inventory_sources_of(play):
        secrets.learn_inventory(source)


def record_name_and_labels(run: Run, play: Any, variables: Json) -> None:
    """Writes a `run_update` event if the play's variables name or label the run."""
    name = None
    for variable in NAME_VARIABLES:
        if variable in variables:
            name = masked_variable(run, play, variables, variable)
            break

    labels = []
    for variable in LABEL_VARIABLES:
        if variable in variables:
            labels += split_labels(masked_variable(run, play, variables, variable))

    if name or labels:
        run.shared.change_labels(added=[label.strip() for label in labels], removed=[])
        run.write("run_update", {"name": str(name) if name else None, "labels": labels})


def record_environment(run: Run, play: Any, variables: Json) -> None:
    """Writes a `run_update` event if the play has the variable. It may be an inventory's, which only a host shows."""
    if ENVIRONMENT_VARIABLE not in variables:
        variables = variables_of_first_host(play)
    if ENVIRONMENT_VARIABLE not in variables:
        return

    try:
        environment = trimmed(render_variable(play, variables, ENVIRONMENT_VARIABLE))
    except Exception:
        return
    if environment:
        run.write("run_update", {"environment": environment})
        run.has_environment_variable = True


def variables_of_first_host(play: Any) -> Json:
    """If they cannot be loaded, Ansible is about to report that itself."""
    try:
        manager = play.get_variable_manager()
        variables: Json = manager.get_vars(play=play, host=hosts_selected_by(play)[0], include_hostvars=False)
    except Exception:
        return {}
    return variables


def masked_variable(run: Run, play: Any, variables: Json, name: str) -> Any:
    """The variable's value, or None if it cannot be rendered, as when it refers to a host's variables."""
    try:
        return run.command.masker.masked_json(render_variable(play, variables, name))
    except Exception:
        return None
